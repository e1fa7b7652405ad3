import random
import shutil

import pytest

import synth
from synth.errors import InputError, Stopped
from synth.gates.scoring.scorer import Scorer
from tests import taught
from tests.taught import written

MODEL = "openai/gpt-4o-mini"


def trained(rows, folder):
    synth.distill(files=rows, embed=False, output=folder, quiet=True).wait()
    return f"scorer/{folder}"


@pytest.fixture(scope="module")
def of_rows(tmp_path_factory):
    return trained(taught.rows(100), tmp_path_factory.mktemp("rows") / "quick")


@pytest.fixture(scope="module")
def of_pairs(tmp_path_factory):
    return trained(taught.pairs(60), tmp_path_factory.mktemp("pairs") / "quick")


def test_it_judges_in_batches_with_no_call_and_no_cost(of_rows, out, monkeypatch):
    sizes, log_odds = [], Scorer.log_odds
    monkeypatch.setattr(
        Scorer, "log_odds", lambda self, items: sizes.append(len(items)) or log_odds(self, items)
    )
    rows = taught.rows(60, seed=1)
    given = [*taught.unlabelled(rows), {"prompt": "Which river is the longest of them all?"}]
    result = synth.judge(files=given, judge=of_rows, output=out).wait()
    assert [row["id"] for row in written(out)] == [row["id"] for row in rows if row["label"]]
    assert written(out)[0]["synth"]["judge"] == {"model": "scorer/quick", "scoring": "scorer", "reason": ""}
    assert (result.summary["calls"], result.summary["failed"]) == (0, 1)
    assert sum(sizes) == 60
    assert len(sizes) < 30


def test_first_in_a_cascade_it_spares_the_model_many_rows(of_rows, provider, out):
    provider.likes = taught.is_good
    rows = taught.rows(400, seed=2)
    result = synth.judge(
        files=taught.unlabelled(rows), judge=[of_rows, MODEL], cascade=True, gold=rows[::4], output=out
    ).wait()
    assert result.summary["calibration"]["certified"]
    good = {row["id"] for row in rows if row["label"]}
    kept = {row["id"] for row in written(out)}
    assert len(kept & good) >= 0.9 * max(len(kept), len(good))
    assert len(provider.requests) < 100 + 200  # All the gold, and under two thirds of the rest.


def test_gold_that_it_was_trained_on_does_not_flatter_it(tmp_path, out):
    rng = random.Random(1)
    gold = [row | {"label": rng.random() < 0.5} for row in taught.rows(200)]
    judge = trained(gold, tmp_path / "memorised")
    with pytest.raises(Stopped) as stop:
        synth.judge(files=taught.unlabelled(gold), judge=judge, gold=gold, precision=0.7, output=out).wait()
    assert stop.value.status == "uncertified"
    assert "trained on prompts that are in the gold" in " ".join(stop.value.result.summary["notes"])


def test_a_calibration_follows_a_moved_scorer_and_refuses_a_retrained_one(of_rows, tmp_path, out):
    gold = taught.rows(80, seed=3)
    measured = synth.calibrate(files=gold, judge=of_rows, output=tmp_path / "cal").wait()
    assert "trained on prompts" not in " ".join(measured.summary["notes"])
    moved = shutil.copytree(of_rows.removeprefix("scorer/"), tmp_path / "quick")
    settings = {"files": taught.unlabelled(gold), "judge": f"scorer/{moved}", "calibration": measured.folder}
    assert synth.judge(**settings, output=out).kept
    trained(taught.rows(90), moved)
    with pytest.raises(InputError, match="stale: the scorer's digest was"):
        synth.judge(**settings, output=out).wait()


@pytest.mark.parametrize("scorer", ["of_rows", "of_pairs"])
def test_swapping_a_pairs_sides_only_turns_its_margin(scorer, request, tmp_path):
    rows = taught.pairs(20, seed=4)
    swapped = [row | {"response_a": row["response_b"], "response_b": row["response_a"]} for row in rows]
    found = []
    for name, given in (("a", rows), ("b", swapped)):
        judge = request.getfixturevalue(scorer)
        synth.pairs(files=taught.unlabelled(given), judge=judge, output=tmp_path / name).wait()
        found.append(
            [(row["chosen"][0]["content"], row["synth"]["margin"]) for row in written(tmp_path / name)]
        )
    assert found[0] == found[1]
    assert [text for text, _ in found[0]] == [row[f"response_{row['label'].lower()}"] for row in rows]


def test_it_picks_the_best_of_several_answers(of_pairs, out):
    rng = random.Random(5)
    rows = [
        {"prompt": row["prompt"], "responses": [taught.answer(rng, at == 2) for at in range(4)]}
        for row in taught.rows(5, seed=5)
    ]
    synth.pairs(files=rows, judge=of_pairs, output=out).wait()
    assert [row["chosen"][0]["content"] for row in written(out)] == [row["responses"][2] for row in rows]
    with pytest.raises(InputError, match="only compares"):
        synth.pairs(files=rows, judge=of_pairs, task="kto", output=out).wait()


def test_a_scorer_of_pairs_has_no_threshold_for_rows(of_pairs, out):
    with pytest.raises(InputError, match="no threshold of its own"):
        synth.judge(files=taught.rows(5), judge=of_pairs, output=out).wait()


@pytest.mark.parametrize("role", ["judge", "filter"])
def test_it_decides_on_rows_that_are_being_made(role, of_rows, provider, out):
    rng = random.Random(6)
    provider.script = lambda body: (
        None if "response_format" in body else taught.answer(rng, rng.random() < 0.5)
    )
    settings = {role: of_rows if role == "judge" else of_rows.removeprefix("scorer/")}
    settings |= {"method": "self-instruct", "n": 8, "model": MODEL, "output": out}
    assert "stopped early" not in " ".join(synth.generate(**settings, dry_run=True).summary["notes"])
    result = synth.generate(**settings).wait()
    assert [taught.is_good(row["messages"][-1]["content"]) for row in written(out)] == [True] * 8
    assert result.summary["reasons"]["judge: low score" if role == "judge" else "filter: low_score"]


def test_a_filter_that_is_trained_again_in_place_decides_made_rows_anew(provider, out, tmp_path):
    rng, folder = random.Random(6), tmp_path / "scorer"
    provider.script = lambda body: (
        None if "response_format" in body else taught.answer(rng, rng.random() < 0.5)
    )
    for wanted in (True, False):
        trained([row | {"label": row["label"] == wanted} for row in taught.rows(100)], folder)
        synth.generate(n=4, model=MODEL, filter=folder, output=out).wait()
        assert [taught.is_good(row["messages"][-1]["content"]) for row in written(out)] == [wanted] * 4


def test_it_judges_a_fill_under_a_budget(of_rows, provider, out):
    rng = random.Random(7)
    provider.script = lambda body: None if "response_format" in body else taught.answer(rng, True)
    taxonomy = {"slices": [{"name": "rivers", "description": "About rivers", "target": 3}]}
    synth.fill(taxonomy=taxonomy, model=MODEL, judge=of_rows, budget=5, output=out).wait()
    assert [row["synth"]["judge"]["scoring"] for row in written(out)] == ["scorer"] * 3


def test_the_shipped_recipe_trains_a_scorer_on_what_its_judge_made_of_new_rows(provider, out):
    rng = random.Random(8)
    provider.likes = taught.is_good
    provider.script = lambda body: (
        None if "response_format" in body else taught.answer(rng, rng.random() < 0.5)
    )
    result = synth.run("distill", model=MODEL, n=30, probes=False, output=out).wait()
    assert result.kept == 30
    assert Scorer(str(out / "steps" / "distill")).weights.beats_chance


def test_a_recipe_finds_the_scorer_that_lies_beside_it(of_rows, jsonl, tmp_path, out):
    shutil.copytree(of_rows.removeprefix("scorer/"), tmp_path / "mine")
    jsonl(taught.unlabelled(taught.rows(20, seed=1)))
    (recipe := tmp_path / "recipe.yaml").write_text("{job: judge, files: rows.jsonl, judge: scorer/mine}")
    assert 0 < synth.run(recipe, output=out).kept < 20
