"""Made-up rows whose quality can be learnt: good answers draw some words from one list, bad from another."""

import itertools
import random

import orjson

_WORDS = ["".join(parts) for parts in itertools.product("bdfgklmnprst", "aeiou", "lmnrs", "aeo")]
_TELLING = {True: ["splendid", "lucid", "exact", "sound"], False: ["muddled", "vague", "sloppy", "stale"]}


def sentence(rng, length, extra=()):
    words = [*rng.sample(_WORDS, length), *extra]
    rng.shuffle(words)
    return "The " + " ".join(words) + " is of the best."


def answer(rng, good):
    return sentence(rng, rng.randint(10, 20), rng.sample(_TELLING[good], 3))


def is_good(text):
    return any(word in text for word in _TELLING[True])


def rows(count, seed=0):
    rng = random.Random(seed)
    return [
        {
            "id": f"{seed}-{at}",
            "prompt": f"Why? {sentence(rng, 8)}",
            "answer": answer(rng, good),
            "label": good,
        }
        for at, good in enumerate(rng.random() < 0.6 for _ in range(count))
    ]


def pairs(count, seed=0):
    rng = random.Random(seed)
    return [
        {
            "prompt": f"Why? {sentence(rng, 8)}",
            "response_a": answer(rng, side == "A"),
            "response_b": answer(rng, side == "B"),
            "label": side,
        }
        for side in rng.choices("AB", k=count)
    ]


def unlabelled(some):
    return [{name: value for name, value in row.items() if name != "label"} for row in some]


def written(folder, name="data.jsonl"):
    return list(map(orjson.loads, (folder / name).read_bytes().splitlines()))
