"""Every command, through each interface, on inputs of several sizes and shapes.

    python -m benchmarks.scaling DATA [--rows 100 10000] [--shapes mixed] [--jobs clean] [--via http]

The provider is simulated and answers at once, so this is the time that synthjudge takes. Embeddings are
off: they are a model's work. Rows are recombined from the sentences of Dolly and Chinese Alpaca.
"""

import argparse
import json
import random
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import orjson
import psutil

from benchmarks.harness import MODEL, SYNTH, Server, Timing, server, timed
from benchmarks.near_duplicates import DOLLY, sentence_pool
from benchmarks.service import serving

M = f"openai/{MODEL}"
SHAPES = ("mixed", "chinese", "long", "turns", "copies")
_SLICES = [f"topic_{number}" for number in range(8)]


def rows_of(shape: str, count: int, data: Path) -> Iterator[dict]:
    """long: 20 kB a row. turns: 20 exchanges. copies: nine in ten are edited copies of one of 50 rows."""
    english, chinese = sentence_pool(data / DOLLY), sentence_pool(data / "sft/alpaca_zh_0-3252.json")
    draw, originals = random.Random(count), []
    for _ in range(count):
        pool = chinese if shape == "chinese" or (shape == "mixed" and draw.random() < 0.3) else english
        texts = [
            " ".join(draw.sample(pool, draw.randint(*size)))
            for _ in range(20 if shape == "turns" else 1)
            for size in ((1, 3), (150, 200) if shape == "long" else (2, 6))
        ]
        if shape == "copies" and len(originals) < 50:
            originals.append(texts)
        elif shape == "copies" and draw.random() < 0.9:
            question, answer = draw.choice(originals)
            texts = [question, f"{answer} {draw.choice(pool).split()[0]}."]
        messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
        yield {"messages": messages, "category": draw.choice(_SLICES), "score": round(draw.random(), 3)}


def settings_of(job: str, count: int, rows: Path) -> dict:
    """`generate` makes as many rows as the others read, and `fill` and `select` a tenth."""
    tenth, files = max(count // 10, 8), {"files": [str(rows)]}
    return {
        "clean": files,
        "judge": files | {"judge": M},
        "pairs": files | {"model": M, "samples": 1, "judge": M},
        "generate": {"n": count, "model": M},
        "fill": files | {"taxonomy": str(rows.with_name("taxonomy.yaml")), "model": M},
        "calibrate": files | {"sample": min(count // 2, 300)},
        "analyze": files | {"embed": False},
        "select": files | {"n": tenth, "embed": False},
        "export": files | {"format": "trl"},
        "distill": files | {"embed": False},
    }[job]


def by_cli(job: str, settings: dict, folder: Path, provider: Server) -> Timing:
    flags = [f"--no-{name}" if value is False else f"--{name}={value}" for name, value in settings.items()]
    flags = [flag for flag in flags if not flag.startswith("--files")]
    return timed([*SYNTH, job, *settings.get("files", ()), *flags, "-o", folder], provider.environment, 7200)


def by_python(job: str, settings: dict, folder: Path, provider: Server) -> Timing:
    code = f"import synth; synth.{job}(**{settings | {'output': str(folder)}!r})"
    return timed([sys.executable, "-c", code], provider.environment, 7200)


def by_http(job: str, settings: dict, folder: Path, provider: Server) -> Timing:
    """From the start of the upload to the end of the event stream, on a service that has just started."""
    with serving(folder, provider) as service:
        process, began = psutil.Process(service.process.pid), time.monotonic()
        before = sum(process.cpu_times()[:2])
        for name in settings.keys() & {"files", "taxonomy"}:
            path = Path(settings[name][0] if name == "files" else settings[name])
            with path.open("rb") as file:
                settings[name] = service.upload(file, path.name)
        events = service.client.get(f"/jobs/{service.submit(job=job, **settings)}/events").text
        done = json.loads(events.rpartition("data: ")[2])["state"] == "done"
        peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]
        cpu = sum(process.cpu_times()[:2]) - before
        return Timing(time.monotonic() - began, cpu, int(peak) / 1024, int(not done))


INTERFACES = {"cli": by_cli, "python": by_python, "http": by_http}
JOBS = ("clean", "judge", "pairs", "generate", "fill", "calibrate", "analyze", "select", "export", "distill")


def measure(arguments: argparse.Namespace, scratch: Path, provider: Server) -> Iterator[list[object]]:
    rows, folder = scratch / "rows.jsonl", scratch / "run"
    for shape in arguments.shapes:
        for count in arguments.rows:
            with rows.open("wb") as file:
                file.writelines(orjson.dumps(row) + b"\n" for row in rows_of(shape, count, arguments.data))
            wanted = {"name": "new", "description": "Advice", "target": max(count // 10, 8)}
            had = [{"name": name, "description": name, "target": 1} for name in _SLICES]
            rows.with_name("taxonomy.yaml").write_text(json.dumps({"slices": [wanted, *had]}))
            for job in arguments.jobs:
                if job == "diff":
                    yield [shape, count, job, "cli", timed([*SYNTH, job, rows, rows], limit=7200)]
                    continue
                for via in arguments.via:
                    shutil.rmtree(folder, ignore_errors=True)
                    timing = INTERFACES[via](job, settings_of(job, count, rows), folder, provider)
                    yield [shape, count, job, via, timing]
                    if (job, via) == ("clean", "cli"):
                        yield [shape, count, "status", "cli", timed([*SYNTH, "status", folder])]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 10_000])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=["mixed"])
    parser.add_argument("--jobs", nargs="+", choices=[*JOBS, "diff"], default=[*JOBS, "diff"])
    parser.add_argument("--via", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    arguments = parser.parse_args()
    print("| shape | rows | job | via | seconds | CPU seconds | peak MB | exit |\n" + "|---" * 8 + "|")
    with (
        tempfile.TemporaryDirectory() as scratch,
        server("--latency", 0, "--compares", "--seconds", 86_400) as provider,
    ):
        for *case, t in measure(arguments, Path(scratch), provider):
            figures = f"{t.wall:.1f}", f"{t.cpu:.1f}", f"{t.megabytes:.0f}", t.exit_code
            print("| " + " | ".join(map(str, [*case, *figures])) + " |", flush=True)
