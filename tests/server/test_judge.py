from concurrent.futures import ThreadPoolExecutor

import orjson
import pytest
import yaml

from synth.assets import Assets
from tests.jobs.judged import JUDGE, grade_of, grading, labelled, make_rows, said, verdict


@pytest.fixture
def ask(common, request):
    """Asks with a calibration of the test's own, whose id is `ask.job`."""
    common.provider.script = grading
    settings = getattr(request, "param", {})
    gold = labelled(make_rows(120))
    job = common.run(job="calibrate", files=gold, judge=JUDGE, precision=0.8, **settings)["id"]
    common.provider.requests.clear()

    def post(rows, **more):
        return common.client.post("/judge", json={"rows": rows, "calibration": job, **more})

    post.job = job
    return post


def test_rows_fare_as_they_do_in_a_judge_job(common, ask):
    rows = make_rows(20, seed=5)
    rows[0]["prompt"] += " Write to jane.roe@gmail.com."
    rows[1]["response"] = "Grade 5. " + "again and " * 200
    found = ask(rows).json()
    assert not any("jane.roe" in said(body) for body in common.provider.requests)
    assert "not drawn from these rows" in found["promise"][0] and found["precision"] == 0.8

    job = common.run(job="judge", files=rows, judge=JUDGE, calibration=ask.job)["id"]
    written = [
        orjson.loads(line)
        for name in ("data", "dropped")
        for line in common.client.get(f"/jobs/{job}/files/{name}.jsonl").content.splitlines()
    ]
    expected = {row["id"]: ("drop" not in row, row.get("synth", {}).get("score")) for row in written}
    assert [(row["passed"], row["score"]) for row in found["rows"]] == [expected[row["id"]] for row in rows]
    assert {row["passed"] for row in found["rows"]} == {True, False}
    assert found["rows"][1]["drop"].startswith("clean") and found["rows"][2]["reasons"] == ["So it is."]


def test_concurrent_and_repeated_requests_pay_once_and_on_record(common, ask):
    rows = make_rows(12, seed=6)
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda at: ask(rows[at : at + 5]).json(), range(8)))
    assert [[row["id"] for row in reply["rows"]] for reply in replies] == [
        [row["id"] for row in rows[at : at + 5]] for at in range(8)
    ]
    asked = list(map(said, common.provider.requests))
    assert all(sum(row["response"] in text for text in asked) == 1 for row in rows)
    spent = ask(rows).json()["spent"]
    assert spent["calls"] == len(common.provider.requests) == len(asked)
    assert common.client.get("/judge").json()[ask.job] == spent


OWN_RUBRIC = yaml.safe_load(Assets().text("prompts/rubrics/quality.yaml")) | {"name": "own"}


@pytest.mark.parametrize("ask", [{"rubric": OWN_RUBRIC}], indirect=True)
def test_a_calibration_holds_only_for_its_own_rubric_and_judge(common, ask):
    rows = make_rows(2, seed=7)
    upload = common.upload(common.client.get(f"/jobs/{ask.job}/files/calibration.json").content, "c.json")
    rubric = common.client.get(f"/jobs/{ask.job}").json()["recipe"]["rubric"]
    assert ask(rows, calibration=upload, rubric=rubric).json()["rows"] == ask(rows).json()["rows"]
    for more, cause in [
        ({"calibration": upload}, '"rubric"'),
        ({"rubric": "quality"}, "stale"),
        ({"judge": ["openai/writer"]}, "stale"),
        ({"judge": ["openai/other"]}, "does not offer"),
        ({"calibration": rubric}, "not a calibration"),
    ]:
        reply = ask(rows, **more)
        assert reply.status_code == 422 and cause in reply.json()["detail"]
    assert ask(rows * 51).status_code == 413
    odd = ask([rows[0], {}, {"messages": 7}, rows[1]]).json()["rows"]
    assert [row["score"] is None for row in odd] == [False, True, True, False]


def test_a_judge_that_has_drifted_gives_no_verdicts_until_it_is_sound_again(common, ask):
    rows = make_rows(5, seed=8)
    common.provider.script = lambda _: verdict(5)
    refused = ask(rows)
    assert refused.status_code == 503 and JUDGE in refused.json()["detail"]
    common.provider.script = grading
    scores = [row["scores"]["correctness"] for row in ask(rows).json()["rows"]]
    assert sorted(range(5), key=scores.__getitem__) == sorted(
        range(5), key=lambda at: grade_of(rows[at]["response"])
    )
