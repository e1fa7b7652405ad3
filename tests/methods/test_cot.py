"""Reasoning is added to an answer only if the model reaches that answer without having seen it."""

import pytest

from tests.methods.made import generate, origins, reasons, said
from tests.provider import schema_of

SUM = "A crate holds 6 rows of 7 apples. How many apples is that?"
STEPS = "Each row of the crate has the same count of apples.\nSo multiply the rows by the apples in one row."


def solving(provider, ending, steps=STEPS):
    replies = {
        "reasoning_steps": {"reasoning_steps": steps.split("\n"), "final_answer": ending},
        "same_conclusion": {"same_conclusion": False},
    }
    provider.script = lambda body: replies.get(next(iter(schema_of(body))))


def one(out, prompt=SUM, answer="42", **options):
    return generate(out, "cot", from_=[{"prompt": prompt, "answer": answer}], **options)


def test_the_model_never_sees_the_answer_and_the_row_ends_on_it(provider, out, jsonl):
    solving(provider, "42.0 apples")
    rows = jsonl([{"id": 5, "prompt": SUM, "answer": "42", "source": "quiz", "slice": "sums"}])
    (row,) = generate(out, "cot", from_=rows).rows()
    assert "42" not in str(provider.asked("reasoning_steps")[0]["messages"])
    assert [turn["content"] for turn in row["messages"]] == [SUM, f"{STEPS}\n\nAnswer: 42"]
    assert (row["synth"]["origin"]["lineage"], row["source"], row["slice"]) == (["5"], "quiz", "sums")


def test_the_steps_can_go_in_a_field_of_their_own(provider, out):
    solving(provider, "42")
    (row,) = one(out, reasoning="field").rows()
    assert row["messages"][-1] == {"role": "assistant", "content": "42", "reasoning_content": STEPS}


@pytest.mark.parametrize(
    ("prompt", "answer", "ending", "kept"),
    [
        (SUM, "42", "41", False),
        (SUM, "6 * 7 = 42 apples.\n#### 42", "42", True),
        (SUM, "42", "That makes 6 * 7 = 42 apples.", True),
        ("How many legs has a spider?", "8", "6 legs", False),
        ("Which is a fruit? A leek, B plum", "B", "(B)", True),
        ("Which is a fruit? A leek, B plum", "B", "A.", False),
        ("Is the sun a planet?", "No.", "yes", False),
        ("What is the capital of Peru?", "Lima", "lima.", True),
    ],
)
def test_numbers_letters_and_equal_texts_are_compared_for_free(provider, out, prompt, answer, ending, kept):
    solving(provider, ending)
    assert reasons(one(out, prompt, answer)) == ([] if kept else ["another answer"])
    assert not provider.asked("same_conclusion")


def test_a_name_that_ends_in_a_number_goes_to_the_model_without_the_steps(provider, out):
    solving(provider, "Gemini 11")
    assert reasons(one(out, "Which mission first landed on the moon?", "Apollo 11")) == ["another answer"]
    (check,) = map(said, provider.asked("same_conclusion"))
    assert "Apollo 11" in check and "Gemini 11" in check and STEPS not in check


def test_a_number_that_both_take_from_the_request_proves_no_agreement(provider, out):
    solving(provider, "Brazil won in 1998.")
    assert reasons(one(out, "Who won the World Cup in 1998?", "France won in 1998.")) == ["another answer"]


def test_a_bare_answer_is_no_reasoning(provider, out):
    solving(provider, "42", steps="Easy.")
    assert reasons(one(out)) == ["no reasoning"]


def test_latex_survives_a_backslash_that_was_not_escaped(provider, out):
    solving(provider, "42", steps=f"{STEPS}\nThat is 6 \times 7, or \frac{{84}}{{2}}.")
    (row,) = one(out).rows()
    assert r"6 \times 7, or \frac{84}{2}." in row["messages"][-1]["content"]


def test_chinese(provider, out):
    steps = "每排的苹果数量相同。\n所以用排数乘以每排的数量即可。"
    solving(provider, "42 个", steps)
    (row,) = one(out, "一箱苹果有 6 排，每排 7 个，一共有多少个？").rows()
    assert row["messages"][-1]["content"] == f"{steps}\n\n答案：42"
    assert "一步一步" in provider.asked("reasoning_steps")[0]["messages"][0]["content"]


def test_every_input_row_is_accounted_for_and_paid_for_once(provider, out, jsonl):
    solving(provider, "42")
    good = {"prompt": SUM, "answer": "42"}
    thought = {"prompt": "What is 40 + 2?", "answer": "<think>Add.</think>42"}
    path = jsonl(
        [good, good, {"prompt": "Unanswered?"}, thought, good | {"label": False}, {"text": "Prose."}]
    )
    for _ in range(2):
        result = generate(out, "cot", from_=path)
        assert (result.summary["read"], [origin["compared"] for origin in origins(result)]) == (6, ["text"])
        assert {"exact_duplicate", "no answer", "has reasoning", "labelled bad"} < set(reasons(result))
    assert len(provider.asked("reasoning_steps")) == 1
