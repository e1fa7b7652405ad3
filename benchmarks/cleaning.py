"""The whole of `synth clean`, file to run folder. benchmarks.side_by_side sets other tools beside it.

    python -m benchmarks.cleaning DATA [--rows 100000]

The rows are questions and answers recombined from Dolly and Chinese Alpaca; 15% are edited copies.
"""

import argparse
import json
import random
import tempfile
from pathlib import Path

import orjson

from benchmarks.harness import SYNTH, table, timed
from benchmarks.near_duplicates import DOLLY, sentence_pool

HEADER = ["tool", "seconds", "CPU seconds", "rows a CPU second", "peak MB", "rows dropped"]


def write_rows(path: Path, data: Path, count: int) -> None:
    pools = sentence_pool(data / DOLLY), sentence_pool(data / "sft/alpaca_zh_0-3252.json")
    draw, recent = random.Random(0), []
    with path.open("wb") as file:
        for _ in range(count):
            if recent and draw.random() < 0.15:
                question, answer = draw.choice(recent)
                answer = answer[:-6] + answer[-1:]
            else:
                pool = draw.choice(pools)
                question, answer = (" ".join(draw.sample(pool, draw.randint(*n))) for n in ((1, 4), (2, 7)))
                recent = [*recent[-50:], (question, answer)]
            file.write(orjson.dumps({"instruction": question, "output": answer}) + b"\n")


def measure(name: str, command: list, kept: Path, rows: int) -> list[object]:
    """A line under HEADER, for a command that reads that many rows and writes the file `kept`."""
    timing = timed(command)
    assert timing.exit_code == 0, f"{name} failed; set VERBOSE=1 to see why"
    with kept.open("rb") as lines:
        dropped = rows - sum(1 for _ in lines)
    seconds = [f"{timing.wall:.1f}", f"{timing.cpu:.1f}"]
    return [name, *seconds, f"{rows / timing.cpu:,.0f}", f"{timing.megabytes:,.0f}", f"{dropped:,}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=100_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows, folder = Path(scratch, "rows.jsonl"), Path(scratch, "run")
        write_rows(rows, arguments.data, arguments.rows)
        command = [*SYNTH, "clean", rows, "-o", folder]
        table(HEADER, [measure("`synth clean`", command, folder / "data.jsonl", arguments.rows)])
        print(
            f"{rows.stat().st_size >> 20} MB;", json.loads((folder / "summary.json").read_text())["reasons"]
        )
