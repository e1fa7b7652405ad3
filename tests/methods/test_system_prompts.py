"""A set share of rows is answered under a varied system prompt, which is then in the row."""

import pytest

import synth
from synth.errors import InputError
from synth.text import language_of
from tests.methods.made import generate
from tests.provider import schema_of

PIRATE = "Speak as a sailor would."


def system_turns(result):
    return [row["messages"][0]["content"] for row in result.rows() if row["messages"][0]["role"] == "system"]


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_share_is_met_with_varied_prompts_in_the_rows_language(provider, out, language):
    result = generate(out, "persona", 30, system_share=0.3, language=language)
    turns = system_turns(result)
    assert abs(len(turns) - 9) <= 1 and len(set(turns)) > 5
    assert set(map(language_of, turns)) == {language}
    assert f"Rows with a varied system prompt: {len(turns)} of 30" in " ".join(result.summary["notes"])


@pytest.mark.parametrize("method", ["self-instruct", "evol", "reverse", "conversation", "cot"])
def test_every_answer_in_the_row_was_written_under_it(provider, out, jsonl, method):
    def script(body):
        if not body["messages"][0]["content"].startswith(PIRATE):
            return None
        text = f"Ahoy. {provider.text(30)}"
        return {"reasoning_steps": [text], "final_answer": "Ahoy there."} if schema_of(body) else text

    provider.script = script
    own = jsonl([{"System Prompt": PIRATE}], "system.jsonl")
    result = generate(out, method, 2, system_share=1, system_prompts=own, system="Be right.")
    assert system_turns(result) == [PIRATE] * 2
    answers = [turn for row in result.rows() for turn in row["messages"] if turn["role"] == "assistant"]
    assert all(turn["content"].startswith("Ahoy") for turn in answers)


def test_fill_takes_them_too(provider, out):
    taxonomy = {"slices": [{"name": "cooking", "target": 3}]}
    result = synth.fill(taxonomy=taxonomy, system_share=1, model="openai/m", output=out, quiet=True)
    assert len(system_turns(result)) == 3


def test_an_answer_that_a_method_brings_gets_none(provider, out):
    async def canned(draft):
        await draft.set_prompt("Name the largest planet.")
        draft.set_answer("Jupiter.")

    assert system_turns(generate(out, canned, 1, system_share=1)) == []


def test_a_folder_refuses_other_prompts(provider, out, tmp_path):
    (path := tmp_path / "system.txt").write_text(f"{PIRATE}\n\n")
    generate(out, "persona", 1, system_share=1, system_prompts=path)
    path.write_text("Be brief.")
    with pytest.raises(InputError, match="system_prompts"):
        generate(out, "persona", 2, system_share=1, system_prompts=path)


@pytest.mark.parametrize(
    ("rows", "share", "message"),
    [
        ([{"system": PIRATE}], 0, "--system-share"),
        ([{"voice": PIRATE}], 1, 'line 1: no column is named "system"'),
        ([{"system": ["a"]}], 1, "must be text"),
        ([{"system": " "}], 1, "has no system prompt"),
    ],
)
def test_bad_settings_cost_nothing(provider, out, jsonl, rows, share, message):
    with pytest.raises(InputError, match=message):
        generate(out, "persona", 1, system_share=share, system_prompts=jsonl(rows))
    assert not provider.requests
