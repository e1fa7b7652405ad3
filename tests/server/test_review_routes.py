import orjson

from tests.jobs.reviewing.reviewed import chat


def test_rows_are_checked_labelled_and_decided_anew_over_http(service, provider):
    upload = service.upload([chat(at, "BAD." * (at % 4 == 0), id=at) for at in range(60)])
    job = f"/jobs/{service.run(job='judge', files=[upload], judge='openai/judge')['id']}"
    get, post, calls = service.client.get, service.client.post, provider.counts["requests"]

    first = get(f"{job}/rows", params={"q": "bad.", "state": "dropped", "limit": 10, "slice": ""}).json()
    rest = get(f"{job}/rows", params={"q": "bad.", "state": "dropped", "after": first["after"]}).json()
    assert (len(first["rows"]), len(rest["rows"]), rest["after"]) == (10, 5, None)
    assert get(f"{job}/facets").json()["states"] == {"kept": 45, "dropped": 15}
    assert get(f"{job}/rows/{first['rows'][0]['ref']}").json()["opinions"][0]["reason"]
    assert get(f"{job}/rows/1-{'0' * 24}").status_code == get("/jobs/none/rows").status_code == 404
    for odd in ({"q": "\x00"}, {"min_score": "1e308", "source": "\x00'"}, {"after": 2**52}):
        assert get(f"{job}/rows", params=odd).status_code == 200

    row = get(f"{job}/review", params={"queue": "kept"}).json()["rows"][0]
    verdict = f"{job}/rows/{row['ref']}/verdict"
    assert post(verdict, json={"keep": False, "who": " "}).status_code == 422
    assert post(verdict, json={"keep": False, "who": "model", "queue": "kept"}).status_code == 200
    assert [(rate["checked"], rate["wrong"]) for rate in get(f"{job}/review/rates").json()] == [(1, 1)]

    assert get(f"{job}/gold").json()["stage"] == "new"
    assert post(f"{job}/recalibrate").status_code == 422
    assert post(f"{job}/gold", json={"size": 40, "precision": 0.85}).json()["wanted"] == 40
    while item := post(f"{job}/gold/next", json={"who": "model"}).json():
        label = "bad" if "BAD" in str(item["answers"]) else "good"
        assert post(f"{job}/gold/items/{item['item']}", json={"who": "model", "label": label}).is_success
    assert len([orjson.loads(line)["label"] for line in get(f"{job}/gold/file").text.splitlines()]) == 40
    outcome = post(f"{job}/recalibrate").json()
    assert (outcome["applied"], outcome["kept"]) == (True, 44)
    assert get(job).json()["summary"]["calibration"]["certified"]
    assert provider.counts["requests"] == calls
