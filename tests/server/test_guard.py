import http.client

import httpx2
import pytest

from synth.server import limits, uploads
from synth.server.limits import TooLarge


@pytest.fixture
def stranger(common):
    with httpx2.Client(base_url=common.url, trust_env=False) as client:
        yield client


def test_only_health_answers_without_the_token(common, stranger):
    assert stranger.get("/health").json() == {"status": "ok"}
    paths = common.client.get("/openapi.json").json()["paths"]
    calls = [(method, path) for path in paths.keys() - {"/health"} for method in paths[path]]
    for method, path in [*calls, *(("get", path) for path in ("/", "/docs", "/openapi.json", "/static/x"))]:
        assert stranger.request(method, path).status_code == 401, path
    for wrong in (common.token[:-1], common.token + "x", "é"):
        assert stranger.get("/jobs", headers={"Authorization": f"Bearer {wrong}".encode()}).status_code == 401
        assert stranger.get("/jobs", params={"token": wrong}).status_code == 401


def test_the_link_swaps_the_token_for_a_cookie(common, stranger):
    reply = stranger.get(f"{common.url}//docs?a=1&token={common.token}")
    root = reply.headers["location"].removesuffix("/docs?a=1")
    cookie = reply.headers["set-cookie"]
    assert "HttpOnly" in cookie and f"Path={root};" in cookie and common.token not in cookie + root
    assert stranger.get(f"{root}/jobs").status_code == 200
    assert httpx2.get(f"{common.url}{root}/jobs", trust_env=False).status_code == 401
    earlier = f"/s/{'0' * 24}"
    for path in ("/jobs", f"{earlier}/jobs"):
        assert stranger.get(path, headers={"Cookie": cookie.partition(";")[0]}).status_code == 401
    assert stranger.get(f"{earlier}/new?token={common.token}").headers["location"] == f"{root}/new"
    as_token = {"Authorization": f"Bearer {next(iter(stranger.cookies.values()))}"}
    assert stranger.get(f"{root}/jobs", headers=as_token).status_code == 401
    assert common.token not in common.log.read_text()


def test_a_browser_without_the_cookie_is_told_what_to_do(stranger):
    reply = stranger.get("/", headers={"Accept": "text/html,*/*"})
    assert reply.status_code == 401 and "<h1>Open this page by its link" in reply.text
    assert "/s/" not in reply.text


def test_a_form_is_taken_neither_for_a_file_nor_for_a_recipe(common):
    reply = common.client.post("/uploads?name=a.csv", files={"file": b"prompt\nWhy?\n"})
    assert reply.status_code == 422 and "--data-binary" in reply.text
    reply = common.client.post("/jobs", data={"job": "clean"})
    assert reply.status_code == 422 and "Content-Type" in reply.text


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.example"},
        {"Host": "localhost.example:80"},
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"},
    ],
)
def test_foreign_hosts_and_origins_are_refused_even_with_the_token(common, headers):
    assert common.client.get("/jobs", headers=headers).status_code == 403
    assert common.client.get("/jobs", headers={"Origin": common.url}).status_code == 200


def test_the_reference_page_loads_nothing_and_every_reply_forbids_foreign_scripts(common, stranger):
    page = common.client.get("/docs")
    assert "POST /judge" in page.text and 'href="#Findings"' in page.text
    assert "<script" not in page.text and "://" not in page.text
    for reply in (page, stranger.get("/jobs"), common.client.get("/jobs/none")):
        assert "script-src 'self';" in reply.headers["content-security-policy"]
        assert reply.headers["x-content-type-options"] == "nosniff"


@pytest.mark.parametrize(
    ("path", "most"), [("/jobs", limits.BODY_BYTES), ("/uploads?name=a", limits.UPLOAD_BYTES)]
)
def test_a_stated_length_over_the_limit_is_refused_before_the_body_is_sent(common, path, most):
    connection = http.client.HTTPConnection(common.url.removeprefix("http://"), timeout=60)
    headers = {"Authorization": f"Bearer {common.token}", "Content-Length": str(most + 1)}
    connection.request("POST", path, headers=headers)
    assert connection.getresponse().status == 413
    connection.close()


def test_chunked_deep_and_broken_bodies_are_refused(common):
    def post(content):
        return common.client.post("/jobs", content=content, headers={"Content-Type": "application/json"})

    assert post(b" " * 2**20 for _ in range((limits.BODY_BYTES >> 20) + 1)).status_code == 413
    assert "levels deep" in post(b'{"map": ' + b"[" * 64 + b"]" * 64 + b"}").json()["detail"]
    for body in (b"[" * 100_000, b'{"job": "\\ud800"}', b'{"n": NaN}', b"\xff", b"[]"):
        assert post(body).status_code == 422


def test_an_upload_stops_at_the_limit_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(uploads, "UPLOAD_BYTES", 10)
    store = uploads.Uploads(tmp_path)
    with pytest.raises(TooLarge), store.receive("a.jsonl") as incoming:
        incoming.write(b"123456")
        incoming.write(b"123456")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_uploads_take_plain_names_and_are_stored_once(common):
    for name in ("../a.jsonl", "a/b.jsonl", "a\\b", ".hidden", "", "a\n.csv", "run.db", "长" * 100):
        assert common.client.post("/uploads", params={"name": name}, content=b"{}").status_code == 422
    first = common.upload(iter([b"prompt\n", b"Why?\n"]), "数据 1.csv")
    assert common.upload(b"prompt\nWhy?\n", "数据 1.csv") == first
    listed = [each for each in common.client.get("/uploads").json() if each["name"] == "数据 1.csv"]
    assert [(each["id"], each["bytes"]) for each in listed] == [(first, 12)]
