"""What a released version saved opens whole, and is not paid for again."""

import tarfile
from pathlib import Path

import pytest

import synth
from tests.released.commands import JOBS, JUDGE, script


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
def saved(request, tmp_path, monkeypatch, provider):
    with tarfile.open(request.param) as tar:
        tar.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    provider.script = script


def contents(name):
    return [Path(name, file).read_bytes() for file in ("data.jsonl", "dropped.jsonl")]


@pytest.mark.parametrize("name", JOBS)
def test_a_folder_is_rebuilt_and_resumed_with_no_call(saved, provider, name):
    before = contents(name)
    Path(name, "data.jsonl").unlink()
    opened = synth.status(name, rebuild=True)
    assert opened.status == "done" and contents(name) == before and Path(name, "report.html").exists()

    ids = [row["id"] for row in opened.rows()]
    resumed = JOBS[name](name)
    assert [row["id"] for row in resumed.rows()] == ids and not provider.requests
    assert resumed.summary["calls"] == opened.summary["calls"]


def test_a_calibration_still_gives_its_promise(saved):
    again = synth.judge("rows.jsonl", judge=JUDGE, calibration="judge/calibration.json", output="again")
    assert again.kept == synth.status("judge").kept > 0
    assert any("At least 80%" in note for note in again.summary["notes"])
