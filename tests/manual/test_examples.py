"""Every example in the manual runs, page by page, against the simulated provider.

A block is passed over only if a comment before it says why: <!-- Not run: it needs a GPU. -->
"""

import csv
import os
import random
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from pydantic import TypeAdapter

from synth.analysis.taxonomy import load_taxonomy
from synth.backends.settings import ModelSettings
from tests.jobs.judged import gold_of, grade_of, make_pairs, make_rows
from tests.released.commands import script

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^(<!-- Not run: .+ -->\n)?```(sh|bash|python|yaml)\n((?s:.*?))^```", re.M)
BY_HAND = re.compile(r"^# Write true or false .* in (\S+)\.\n", re.M)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)")


def examples(page):
    return [(kind, code) for skipped, kind, code in BLOCK.findall(page.read_text()) if not skipped]


@pytest.fixture
def user(provider, jsonl, tmp_path):
    """A folder with the files that the manual takes a reader to have."""
    provider.script, provider.compares, provider.keep_requests = _script, True, False
    rows = [
        row | {"category": random.Random(row["id"]).choice(["debugging", "testing", "advice"])}
        for row in make_rows(500)
    ]
    for name in ("train", "rows", "data"):
        jsonl(rows, f"{name}.jsonl")
    jsonl(gold_of(rows, 300), "gold.jsonl")
    jsonl([{"prompt": row["prompt"]} for row in rows[:12]], "prompts.jsonl")
    for name in ("failed", "test"):
        jsonl([{"question": provider.text(20)} for _ in range(5)], f"{name}.jsonl")
    pairs = [
        {"prompt": pair["prompt"], "chosen": pair["response_a"], "rejected": pair["response_b"]}
        for pair in make_pairs(20)
    ]
    jsonl(pairs, "dpo.jsonl")
    answers = make_pairs(120)
    jsonl([{key: pair[key] for key in pair if key != "label"} for pair in answers], "answers.jsonl")
    jsonl(answers[:100], "gold-pairs.jsonl")
    slices = [{"name": name, "description": name, "target": 170} for name in ("debugging", "testing", "advice")]
    (tmp_path / "taxonomy.yaml").write_text(yaml.safe_dump({"slices": slices}))
    (tmp_path / "scores.yaml").write_text("{debugging: 0.6, testing: 0.7, advice: 0.8}")
    (tmp_path / "handbook").mkdir()
    for number in range(4):
        (tmp_path / "handbook" / f"{number}.md").write_text(provider.text(80))
    return tmp_path


def _script(body):
    return script(body) if grade_of(body["messages"][-1]["content"]) else None


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, user):
    for kind, code in examples(page):
        if kind == "python":
            run([sys.executable, "-c", code], user)
        elif kind == "yaml":
            use_yaml(code, user)
        else:
            for at, part in enumerate(BY_HAND.split(on_a_free_port(code))):
                label(user / part) if at % 2 else run(["bash", "-euo", "pipefail", "-c", part], user)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in LINK.findall(page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def run(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, f"{command[-1]}\n{done.stdout}\n{done.stderr}"


def use_yaml(code, folder):
    """A block that opens with a file's name is saved for later ones. Any other must be valid as it is."""
    content, named = yaml.safe_load(code), re.match(r"# (\S+\.yaml)\n", code)
    path = folder / (named[1] if named else "example.yaml")
    path.write_text(code)
    if content.keys() & {"job", "steps"}:
        run(["synth", "run", path.name, "-o", f"runs/{path.stem}"], folder)
    elif "slices" in content:
        assert load_taxonomy(path).leaves
    elif not named:
        assert TypeAdapter(dict[str, ModelSettings]).validate_python(content["models"])


def label(sheet):
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = [row | {"label": grade_of(str(row)) >= 4} for row in csv.DictReader(file)]
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def on_a_free_port(code):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    return code.replace("synth serve", f"synth serve --port {port}").replace(":8321", f":{port}")
