"""The engine on a simulated provider. benchmarks.side_by_side sets other tools beside it.

python -m benchmarks.engine [ideal] [cpu] [memory] [kill] [faults]
"""

import argparse
import itertools
import json
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.harness import HEAVY_TAIL, SLOTS, server, start, synth_command, table, timed, write_rows
from tests.provider import FAULT_MARK


class Bench:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self._numbers = itertools.count()

    def command(self, work: str, rows: int, *options: object) -> list:
        """`work` is judge, or a method."""
        folder = self.scratch / f"run-{next(self._numbers)}"
        if work == "judge":
            return synth_command(write_rows(self.scratch / f"{rows}.jsonl", rows), folder, *options)
        return synth_command(rows, folder, "--method", work, *options)

    def ideal(self) -> None:
        """Wall time over the ideal, which is all service time divided by the provider's slots."""
        results = []
        for method, seeds in (("self-instruct", 5), ("persona", 3)):
            ratios = [over_ideal(self.command(method, 2000), "--seed", seed) for seed in range(seeds)]
            results.append([method, spread(ratios)])
        table(["2,000 rows of", "over ideal: median (each run)"], results)

    def cpu(self) -> None:
        """CPU a call: the difference between a long run and a short one, so that start-up cancels."""
        results = []
        for concurrency, work in itertools.product((64, 512), ("judge", "self-instruct")):
            measured = []
            for rows in (100, 5100) if work == "judge" else (50, 2550):
                with server("--latency", concurrency / 1500, "--sigma", 0.3) as provider:
                    command = self.command(work, rows, "--concurrency", concurrency)
                    timing = timed(command, provider.environment)
                    measured.append((timing.cpu, provider.stats()["served"], timing.exit_code))
            (short, few, _), (long, many, exit_code) = measured
            assert exit_code == 0, "it failed; set VERBOSE=1 to see why"
            each, whole = 1000 * (long - short) / (many - few), 1000 * long / many
            work = "judge" if work == "judge" else "generate"
            results.append([concurrency, work, f"{each:.2f}", f"{whole:.2f}", f"{timing.megabytes:.0f}"])
        table(["at once", "job", "CPU ms a call", "with start-up", "peak MB"], results)

    def memory(self) -> None:
        results = []
        for work in ("judge", "self-instruct"):
            with server("--latency", 0.2) as provider:
                timing = timed(self.command(work, 10_000), provider.environment)
                results.append([work, provider.stats()["peak"], f"{timing.megabytes:.0f}"])
        table(["10,000 rows of", "most calls in flight", "peak MB"], results)

    def kill(self) -> None:
        """kill -9 at call 2,000, then the same command again."""
        command = self.command("self-instruct", 2000)
        with server(*HEAVY_TAIL) as provider:
            process = start(command, provider.environment)
            while provider.stats().get("served", 0) < 2000:
                time.sleep(0.01)
            before = _lines(command[-1])
            process.kill()
            process.wait()
            timed(command, provider.environment)
            stats = provider.stats()
        after, calls = _lines(command[-1]), _summary(command[-1])["calls"]
        lost = len(set(before[:-1]) - set(after))  # The last line may have been half read.
        doubled = len(after) - len({json.loads(line)["id"] for line in after})
        row = [len(after), lost, doubled, stats["requests"] - calls, stats["peak"]]
        table(["rows", "lost", "doubled", "calls paid again", "most calls in flight"], [row])

    def faults(self) -> None:
        command = self.command("self-instruct", 2000)
        with server(*HEAVY_TAIL, "--fault-rate", 0.2) as provider:
            timing = timed(command, provider.environment)
            ideal = provider.stats()["service_seconds"] / SLOTS
        rows = _lines(command[-1])
        faulty = sum(FAULT_MARK in line for line in rows)
        table(
            ["rows asked for", "written", "faulty", "over ideal"],
            [[2000, len(rows), faulty, f"{timing.wall / ideal:.2f}x"]],
        )


def over_ideal(command: list, *options: object) -> float:
    """One slow call near the end moves this by a tenth or more, so take the median of several runs."""
    with server(*HEAVY_TAIL, *options) as provider:
        timing = timed(command, provider.environment)
        assert timing.exit_code == 0, "it failed; set VERBOSE=1 to see why"
        return timing.wall / (provider.stats()["service_seconds"] / SLOTS)


def spread(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f}x ({', '.join(f'{ratio:.2f}' for ratio in ratios)})"


def _lines(folder: Path) -> list[str]:
    return (folder / "data.jsonl").read_text().splitlines()


def _summary(folder: Path) -> dict:
    return json.loads((folder / "summary.json").read_text())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=["ideal", "cpu", "memory", "kill", "faults"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))
        for part in arguments.parts:
            getattr(bench, part)()
