"""Each shipped recipe of a method needs only a model and a folder, and its dry run keeps every row."""

import pytest

import synth


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize(
    ("recipe", "calls"),
    [
        ("cot", {"answer": 1, "check": 1}),
        ("conversation", {"propose": 3, "answer": 3}),
        ("ladder", {"propose": 1, "check": 2, "answer": 1}),
        ("auto-evol", {"propose": 1, "check": 1, "answer": 1}),
        ("system-prompts", {"propose": 1, "answer": 1}),
    ],
)
def test_a_dry_run_counts_the_calls_of_a_row(out, recipe, calls, language):
    result = synth.run(recipe, model="openai/m", output=out, n=6, language=language, dry_run=True)
    usage = {line["stage"]: round(line["calls"] / 6) for line in result.summary["estimate"]["usage"]}
    assert usage == calls | {"judge": 1, "probe": 1}


def test_agreement_in_a_step_that_writes_no_answers_is_refused_before_any_call(provider, out):
    steps = [{"job": "generate", "model": "openai/m", "n": 2}, {"job": "clean"}]
    with pytest.raises(synth.InputError, match="step 2: --verify agreement needs several answers"):
        synth.run({"steps": steps, "verify": "agreement"}, output=out)
    assert not provider.requests
