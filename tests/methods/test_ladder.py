"""Each rung of a ladder is checked to be harder than the one below."""

import re

import pytest

import synth
from synth.errors import Stopped
from tests.methods.made import generate, origins, said
from tests.provider import schema_of

SEED = (
    "Plan the meals of a week for a family of four who live far from any shop and who like to cook with the "
    "vegetables from their own garden and with the eggs of their own hens and the bread of their own oven"
)


def climbing(body):
    """Adds two words, which leaves a near duplicate, and takes the longer request for the harder."""
    if "harder_version" in schema_of(body):
        return {"harder_version": re.search("<user_turn>\n(.*)\n", said(body))[1] + " very cheaply"}
    if "harder_request" in schema_of(body):
        a, b = re.findall("<user_turn>\n(.*)\n", said(body))
        return {"share_a_topic": True, "harder_request": "A" if len(a) > len(b) else "B"}
    return None


def test_rungs_rise_from_their_parents_however_much_they_resemble_them(provider, out):
    provider.script = climbing
    seeds = [{"id": "seed", "prompt": SEED}]
    generate(out / "made", "ladder", 2, from_=seeds, rounds=2)
    result = generate(out / "made", "ladder", 2, from_=seeds, rounds=2, threshold=0.7)  # Decided anew.
    assert [(origin["level"], origin["parent"], origin["lineage"]) for origin in origins(result)] == [
        (1, "seed", ["seed"]),
        (2, "ladder-1", ["seed", "ladder-1"]),
    ]
    assert {origin["ladder"] for origin in origins(result)} == {"ladder-1"}
    assert len(provider.asked("harder_request")) == 4
    assert synth.clean(out / "made", dedup_on="prompt", output=out / "clean", quiet=True).kept == 2


def test_a_rung_that_repeats_another_ladder_is_still_dropped(provider, out):
    provider.script = climbing
    with pytest.raises(Stopped) as stop:
        generate(out, "ladder", 2, from_=[{"prompt": SEED}], rounds=1)
    assert stop.value.result.kept == 1
    assert list(stop.value.result.summary["reasons"]) == ["duplicate: exact_duplicate"]


@pytest.mark.parametrize(
    ("same", "harder", "reason", "checks"),
    [(True, "A", "not harder", 2), (True, "equal", "not harder", 1), (False, "A", "another task", 1)],
)
def test_a_rung_has_to_win_in_both_orders_before_it_is_answered(provider, out, same, harder, reason, checks):
    verdict = {"share_a_topic": same, "harder_request": harder}
    provider.script = lambda body: verdict if "harder_request" in schema_of(body) else climbing(body)
    with pytest.raises(Stopped, match=f"ladder: {reason}"):
        generate(out, "ladder", 1, from_=[{"prompt": SEED}])
    assert (len(provider.asked("harder_request")), len(provider.asked(None))) == (checks, 0)
