"""The verifiers on GSM8K, HumanEval and IFEval: what they accept, what they contain, and how fast.

    python -m benchmarks.verifiers DATA [--only maths|code|sandbox|constraints|others]

CPU time includes that of child processes.
"""

import argparse
import os
import re
import socket
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import orjson

from benchmarks.harness import table
from synth.gates.settings import GateSettings
from synth.gates.verifiers.base import Case
from synth.gates.verifiers.following import IFEVAL, in_columns
from synth.gates.verifiers.sandbox import Sandbox
from synth.gates.verifiers.verification import Verification
from synth.gates.verifiers.wording import constraints_in
from synth.records import Record, assistant, user

HEADER = ["replies", "rows", "passed", "failed", "other", "rows a CPU second", "rows a second"]


def read(data: Path, name: str) -> list[dict]:
    return list(map(orjson.loads, (data / "benchmarks" / f"{name}.jsonl").read_bytes().splitlines()))


def record(prompt: str, reply: str, **columns: object) -> Record:
    return Record(0, [user(prompt), assistant(reply)], columns=columns)


def measure(label: str, records: list[Record], verifier: str, **settings: object) -> list[object]:
    verification = Verification(GateSettings(verify=[verifier], **settings))
    verification.check([replace(records[0], meta={})])  # Libraries load on first use.
    cpu, wall = time.process_time() + sum(os.times()[2:4]), time.perf_counter()
    verification.check(records)
    cpu, wall = time.process_time() + sum(os.times()[2:4]) - cpu, time.perf_counter() - wall
    counts = Counter(row.meta["verified"][verifier] for row in records)
    outcomes = [counts.pop("passed", 0), counts.pop("failed", 0), counts.total()]
    return [label, len(records), *outcomes, round(len(records) / cpu), round(len(records) / wall)]


def maths(data: Path) -> None:
    rows = read(data, "gsm8k_test")

    def replies(ending) -> list[Record]:
        parts = [(row, *row["answer"].split("\n#### ")) for row in rows]
        return [
            record(
                row["question"],
                re.sub("<<.*?>>", "", working) + ending(int(answer.replace(",", ""))),
                reference=row["answer"],
            )
            for row, working, answer in parts
        ]

    endings = {
        "GSM8K references": lambda n: f"\n#### {n}",
        "with the answer changed": lambda n: f"\n#### {n + 1}",
        "ending in a sentence": lambda n: f"\nSo the answer is ${n:,}.00 in all.",
        "ending in a changed sentence": lambda n: f"\nSo the answer is ${10 * n + 1:,}.00 in all.",
        "with no stated answer, only the working": lambda n: "",
    }
    lines = [measure(label, replies(ending), "math") for label, ending in endings.items()]
    formulas = replies(lambda n: f"\n\\boxed{{{n} \\cdot \\sqrt{{4}} / 2}}")[:200]
    table(HEADER, [*lines, [*measure("as a formula, by math-verify", formulas, "math")[:5], "", ""]])


def code(data: Path) -> None:
    rows = read(data, "humaneval")
    replies = {
        "HumanEval solutions": lambda row: row["canonical_solution"],
        "as chat replies": lambda row: f"Here:\n```python\n{row['prompt']}{row['canonical_solution']}```",
        "returning None": lambda row: "    return None\n",
        "exiting with status 0": lambda row: "    import os; os._exit(0)\n",
    }

    def records(reply) -> list[Record]:
        return [record(r["prompt"], reply(r), test=r["test"], entry_point=r["entry_point"]) for r in rows]

    lines = [measure(label, records(reply), "code", run_tests=True) for label, reply in replies.items()]
    table(HEADER, [*lines, measure("only parsed", records(replies["as chat replies"]), "code")])


def sandbox(_: Path) -> None:
    box = Sandbox()
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        outside = Path(folder, "written")
        programs = {
            "an endless loop": "while True: pass",
            "a memory hog": "hog = [bytearray(1 << 26) for _ in range(1000)]",
            "a write outside its folder": f"open({str(outside)!r}, 'w').write('x')",
            "filling its folder": "[open(f'{n}', 'wb').write(bytes(1 << 24)) for n in range(100)]",
            "a new process": "import os; os.fork()",
            "a connection": f"import socket; socket.create_connection({listener.getsockname()})",
        }
        findings = {label: box.run([program], "assert True") for label, program in programs.items()}
        table(["program", "outcome", "detail"], [[k, f.status, f.detail] for k, f in findings.items()])
        print(f"The file outside exists: {outside.exists()}")


def constraints(data: Path) -> None:
    rows = read(data, "ifeval_en")
    kinds = {name.rpartition(":")[2] for row in rows for name in row["instruction_id_list"]}
    print(f"IFEval's kinds of instruction: {len(kinds & IFEVAL.keys())} of {len(kinds)}")
    right = found = listed = 0
    for row in rows:
        true, read_off = _bounds(in_columns(Case("", "", None, row))), _bounds(constraints_in(row["prompt"]))
        right, found, listed = right + len(true & read_off), found + len(read_off), listed + len(true)
    figures = [listed, found, f"{right / found:.1%}", f"{right / listed:.1%}"]
    table(["in the columns", "read from the words", "precision", "recall"], [figures])
    reply = "\n\n".join(row["prompt"] for row in rows[:6])
    from_columns = [_with_columns(row, reply) for row in rows]
    from_words = [record(row["prompt"], reply) for row in rows]
    table(
        HEADER,
        [
            measure("one text, against the columns", from_columns, "constraints"),
            measure("one text, against the words", from_words, "constraints"),
        ],
    )


def _with_columns(row: dict, reply: str) -> Record:
    return record(row["prompt"], reply, instruction_id_list=row["instruction_id_list"], kwargs=row["kwargs"])


def _bounds(found: list) -> set[tuple]:
    """Each bound and each keyword by itself, since IFEval lists a range as two instructions."""
    parts = set()
    for each in found:
        terms = [term.lower().rstrip(".") for term in each.terms] or [""]
        if (each.kind, terms) != ("language", ["en"]):  # The columns only imply it.
            sides = [side for side in (("least", each.least), ("most", each.most)) if side[1] is not None]
            parts |= {(each.kind, term, side) for term in terms for side in sides or [None]}
    return parts


def others(data: Path) -> None:
    rows = read(data, "gsm8k_test")
    schema = {"type": "object", "required": ["question"], "properties": {"answer": {"type": "string"}}}
    prompt = f"Reply in JSON that fits this schema: {orjson.dumps(schema).decode()}"
    lines = [measure("json", [record(prompt, orjson.dumps(row).decode()) for row in rows], "json")]
    for name in ("rouge", "bleu", "chrf"):
        records = [record("", re.sub("<<.*?>>", "", row["answer"]), reference=row["answer"]) for row in rows]
        lines.append(measure(name, records, name))
    table(HEADER, lines)


def main() -> None:
    parts = {part.__name__: part for part in (maths, code, sandbox, constraints, others)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=parts, action="append")
    options = parser.parse_args()
    for name in options.only or parts:
        parts[name](options.data)


if __name__ == "__main__":
    main()
