"""The near-duplicate stage beside rensa and datasketch, scored against exact Jaccard.

python -m benchmarks.near_duplicates DATA [--rows 100000] [--threshold 0.8] [--scale 1000000]

The rows are sentences of Dolly and Chinese Alpaca, recombined; 15% are edited copies of earlier rows.
Every tool starts from text, on one thread, and is timed in CPU seconds.
"""

import argparse
import math
import random
import re
import resource
import time
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from benchmarks.peers.minhash_job import LIBRARIES, Copies, shingles
from synth.formats import read
from synth.gates.duplicates import Duplicates
from synth.gates.shingles import sentences
from synth.gates.spool import batches
from synth.records import Record, assistant, user
from synth.text import CJK

TOKEN = re.compile(f"[{CJK}]|\\d+|[^\\W\\d{CJK}]+")
"""The tools' common idea of a token. The rows hold no symbols, which only ours would count."""
SYMBOL = re.compile(r"[^\w\s.,!?;:'\"。，！？；：、]|[Ａ-ｚ０-９]")
DOLLY = "taxonomy/dolly_15k.jsonl"


def sentence_pool(file: Path) -> list[str]:
    texts = (SYMBOL.sub(" ", f"{record.prompt}\n{record.answer}") for record in read([str(file)]))
    parts = {part for text in texts for part in sentences(text) if 5 <= len(TOKEN.findall(part)) <= 40}
    # Ours reads "x²" as two tokens and the regex as one.
    return sorted(part for part in parts if not {"No", "Nl"} & set(map(unicodedata.category, part)))


def make_texts(data: Path, count: int) -> list[str]:
    english, chinese = sentence_pool(data / DOLLY), sentence_pool(data / "sft/alpaca_zh_0-3252.json")
    rng = random.Random(0)
    texts: list[str] = []
    while len(texts) < count:
        if texts and rng.random() < 0.15:
            text = rng.choice(texts)
            tokens = TOKEN.findall(text)
            for _ in range(rng.randrange(5)):
                text = text.replace(rng.choice(tokens), rng.choice(tokens), 1)
            texts.append(text)
        else:
            texts.append(" ".join(rng.sample(rng.choice([english, chinese]), rng.randint(3, 7))))
    return texts


def exact(texts: list[str], threshold: float) -> set[int]:
    """The true copies. Two sets that reach the threshold share one of their rarest few shingles."""
    rows = [tuple(set(map(hash, shingles(text, TOKEN)))) for text in texts]
    frequency = Counter(shingle for row in rows for shingle in row)
    holders: dict[int, list[int]] = defaultdict(list)
    copies = set()
    for at, row in enumerate(rows):
        rarest = sorted(row, key=lambda shingle: (frequency[shingle], shingle))
        del rarest[len(row) - math.ceil(threshold * len(row) - 1e-9) + 1 :]
        own = set(row)
        others = (rows[other] for other in {other for shingle in rarest for other in holders[shingle]})
        if any((n := len(own.intersection(o))) / (len(own) + len(o) - n) >= threshold for o in others):
            copies.add(at)
        else:
            for shingle in rarest:
                holders[shingle].append(at)
    return copies


def ours(records: Iterable[Record], threshold: float, prompt_only: bool = False) -> tuple[Copies, float]:
    """The rows dropped, and the seconds spent on them, not counting the time to make them."""
    duplicates, seconds = Duplicates(threshold, prompt_only), 0.0
    copies: Copies = {}
    for batch in batches(records):
        start = time.process_time()
        duplicates.check(batch)
        seconds += time.process_time() - start
        copies |= {record.seq: int(record.drop.duplicate_of or 0) for record in batch if record.drop}
    return copies, seconds


def jaccard(text: str, other: str) -> float:
    these, those = set(shingles(text, TOKEN)), set(shingles(other, TOKEN))
    return len(these & those) / len(these | those)


def compare(texts: list[str], threshold: float) -> None:
    truth = exact(texts, threshold)
    print(
        f"{len(texts):,} rows of {sum(map(len, texts)) // len(texts)} characters; {len(truth):,} true copies"
    )

    def report(name: str, copies: Copies, seconds: float) -> None:
        right = sum(jaccard(texts[copy], texts[kept]) >= threshold for copy, kept in copies.items())
        speed, recall, precision = (
            len(texts) / seconds,
            len(truth & set(copies)) / len(truth),
            right / len(copies),
        )
        print(f"{name:32} {speed:9,.0f} rows/s  recall {recall:.4f}  precision {precision:.4f}")

    documents = (Record(at, kind="document", text=text, seq=at) for at, text in enumerate(texts))
    report("synthjudge", *ours(documents, threshold))
    start = time.process_time()
    rows = [shingles(text, TOKEN) for text in texts]
    shingling = time.process_time() - start
    for name, peer in LIBRARIES.items():
        start = time.process_time()
        copies = peer(rows, threshold)
        seconds = time.process_time() - start
        report(name, copies, shingling + seconds)
        report(f"{name}, handed its shingles", copies, seconds)


def chats(count: int, turns: Callable[[int], tuple[str, str]]) -> Iterator[Record]:
    for at in range(count):
        question, answer = turns(at)
        yield Record(at, [user(question), assistant(answer)], seq=at)


def shared_text(texts: list[str], threshold: float) -> None:
    """Rows that share most of their words. No more of them should go than without the shared text."""
    questions = [" ".join(TOKEN.findall(text)[:8] + TOKEN.findall(text)[-8:]) + "?" for text in texts]

    def after_passage(start: int, at: int) -> tuple[str, str]:
        return "\n".join([*texts[start : start + 3], questions[at]]), "Yes."

    cases: dict[str, Callable[[int], tuple[str, str]]] = {
        "questions alone": lambda at: (questions[at], "Yes."),
        "a passage each": lambda at: after_passage(at, at),
        "a passage for every five": lambda at: after_passage(at - at % 5, at),
        "one preamble for all": lambda at: after_passage(0, at),
    }
    for name, turns in cases.items():
        for prompt_only in (False, True):
            copies, seconds = ours(chats(len(texts), turns), threshold, prompt_only)
            label = f"{name}, on {'prompt' if prompt_only else 'row'}"
            print(f"{label:40} {1e6 * seconds / len(texts):6.1f} µs a row  {len(copies):,} dropped")


def at_scale(data: Path, count: int, threshold: float) -> None:
    """Rows of Dolly's size: all different, then with one short answer, then nearly all copies."""
    pool, rng = sentence_pool(data / DOLLY), random.Random(0)

    def text(parts: int) -> str:
        return " ".join(rng.choices(pool, k=parts))

    few = [(text(4), text(4)) for _ in range(1000)]
    cases: dict[str, Callable[[int], tuple[str, str]]] = {
        "distinct": lambda at: (text(4), text(4)),
        "equal short answers": lambda at: (f"Is {at} odd?", "Yes."),
        "exact copies": lambda at: few[at % len(few)],
        "near copies": lambda at: (few[at % len(few)][0], f"{few[at % len(few)][1]} {at}"),
    }
    for name, turns in cases.items():
        copies, seconds = ours(chats(count, turns), threshold)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        print(f"{name:20} {1e6 * seconds / count:6.1f} µs a row  {len(copies):9,} dropped  peak {peak} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--threshold", type=float, default=0.8)
    parser.add_argument("--scale", type=int, help="instead, measure time and memory on this many rows")
    args = parser.parse_args()
    if args.scale:
        at_scale(args.data, args.scale, args.threshold)
    else:
        texts = make_texts(args.data, args.rows)
        compare(texts, args.threshold)
        shared_text(texts[: args.rows // 5], args.threshold)


if __name__ == "__main__":
    main()
