"""The recipe that synth init writes, run as a scheduler would run it."""

import pytest
import yaml

import synth
from tests.jobs.judged import make_rows


@pytest.fixture
def starter(provider, tmp_path):
    provider.compares = True
    recipe = yaml.safe_load(synth.init(output=tmp_path / "recipe.yaml").read_text())
    recipe["steps"][0]["from"] = tmp_path / "documents"
    recipe["steps"][3]["embed"] = False
    return recipe


def test_the_recipe_runs_as_it_is_written_and_is_never_overwritten(provider, cli, tmp_path):
    provider.compares = True
    assert cli("init").returncode == 0
    done = cli("run", "recipe.yaml")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "runs/starter/steps/export/export/train.jsonl").read_text().count("\n") > 5
    again = cli("init", "demo")
    assert again.returncode == 2 and "recipe.yaml: File exists" in again.stderr
    assert 'Did you mean "demo"' in cli("init", "demos", "-o", "other.yaml").stderr


def test_new_documents_alone_are_paid_for_through_every_step(provider, starter, tmp_path, out):
    def add(names):
        texts = [provider.text(80) for _ in names]
        for name, text in zip(names, texts, strict=True):
            (tmp_path / "documents" / f"{name}.md").write_text(text)
        return texts

    (tmp_path / "documents").mkdir()
    old = add(range(40))
    first = synth.run(starter, output=out)
    assert first.kept > 10 and first.summary["steps"]["judge"]["calls"] == 0, "generate has its verdicts"

    provider.requests.clear()
    new = add(["a", "b", "c", "d"])
    result = synth.run(starter, output=out)
    sent = str(provider.requests)
    assert all(text in sent for text in new) and not any(text in sent for text in old)
    assert result.summary["steps"]["select"]["kept"] == 22

    provider.requests.clear()
    assert list(synth.run(starter, output=out).rows()) == list(result.rows()) and not provider.requests


def test_rows_follow_their_documents_out_and_back_in_for_free(provider, starter, tmp_path, out):
    def write(name, text):
        (tmp_path / "documents" / f"{name}.md").write_text(text)

    def run(**settings):
        provider.requests.clear()
        result = synth.run(starter | settings, output=out)
        assert result.summary["read"] == len(texts) + 1, "each passage is accounted for once"
        answers = [row["messages"][-1]["content"] for row in result.rows()]
        assert (out / "steps/export/export/train.jsonl").read_text().count("\n") == len(answers)
        return sorted(answers)

    starter["steps"] = [step for step in starter["steps"] if step["job"] not in ("select", "pairs")]
    (tmp_path / "documents").mkdir()
    texts = [provider.text(80) for _ in range(6)]
    for name, text in enumerate(texts):
        write(name, text)
    assert synth.run(starter, output=out).kept == 6

    write(0, edited := texts[0].replace(".", " after all."))
    (tmp_path / "documents/1.md").unlink()
    now = sorted([edited, *texts[2:]])
    assert run() == now and len(provider.asked("question")) == 1
    assert run() == now and not provider.requests
    assert run(threshold=0.5) == now, "nor do they return when every row is decided anew"
    assert synth.status(out).summary["reasons"] == {"source: withdrawn": 2}

    write(1, texts[1])
    assert run(threshold=0.5) == sorted([edited, *texts[1:]]) and not provider.asked("question")


@pytest.mark.parametrize("size", [{"n": 30}, {"top": 0.3, "validation": 10}])
def test_a_selection_with_more_rows_brings_in_no_row_that_it_passed_over(jsonl, out, size):
    def select(rows, **settings):
        result = synth.select(jsonl(rows), embed=False, output=out, **size | settings)
        held = {row["id"] for row in result.rows(dropped=True) if row["drop"]["reason"] == "validation"}
        return {row["id"] for row in result.rows()}, held

    rows = make_rows(130)
    (first, held), (second, held_later) = select(rows[30:]), select(rows)
    new = {row["id"] for row in rows[:30]}
    assert second <= first | new and second & new and held_later == held
    assert select(rows) == (second, held)
    assert select(rows, weights={"spread": 3})[0] - first - new, "other settings select afresh"
    assert len(select([row for row in rows if row["id"] not in second], weights={"spread": 3})[0]) > 25
