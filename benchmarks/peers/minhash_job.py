"""Deduplicate with a MinHash library in bulk, and nothing else.

python -m benchmarks.peers.minhash_job rensa|datasketch IN.jsonl OUT.jsonl
"""

import re
import sys
from collections.abc import Iterable
from pathlib import Path

import orjson

TOKEN = re.compile(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+")
Copies = dict[int, int]
"""From each dropped row to the row that it is said to repeat."""


def shingles(text: str, token: re.Pattern[str] = TOKEN) -> list[str]:
    tokens = token.findall(text.casefold())
    return list(map(" ".join, zip(tokens, tokens[1:], tokens[2:], strict=False)))


def with_rensa(rows: Iterable[list[str]], threshold: float) -> Copies:
    from rensa import RMinHash, RMinHashLSH  # type: ignore[import-untyped, unused-ignore]

    index, copies = RMinHashLSH(threshold, 128, 16), {}
    for at, minhash in enumerate(hashes := RMinHash.from_token_sets(rows, 128, 1)):
        if close := [other for other in index.query(minhash) if minhash.jaccard(hashes[other]) >= threshold]:
            copies[at] = close[0]
        else:
            index.insert(at, minhash)
    return copies


def with_datasketch(rows: Iterable[list[str]], threshold: float) -> Copies:
    from datasketch import MinHash, MinHashLSH

    index, copies = MinHashLSH(threshold, 128), {}
    for at, minhash in enumerate(MinHash.generator(map(str.encode, row) for row in rows)):
        if close := index.query(minhash):
            copies[at] = close[0]
        else:
            index.insert(at, minhash)
    return copies


LIBRARIES = {"rensa": with_rensa, "datasketch": with_datasketch}

if __name__ == "__main__":
    library, source, target = sys.argv[1:]
    with Path(source).open("rb") as lines:
        copies = LIBRARIES[library]((shingles(" ".join(orjson.loads(line).values())) for line in lines), 0.8)
    with Path(source).open("rb") as lines, Path(target).open("wb") as kept:
        kept.writelines(line for at, line in enumerate(lines) if at not in copies)
