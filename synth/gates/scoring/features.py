"""What a trained scorer sees of a row: its surface, its words, and what an embedder makes of it.

Saved scorers depend on every detail here. A change needs a new `FORMAT` in scorer.py.
"""

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from synth.gates.embedder import Embedder, Vectors
from synth.records import Message, Record, calls_of, text_of
from synth.text import is_refusal, words

Shape: TypeAlias = Literal["answers", "prompts", "documents"]

BUCKETS = 1 << 18
SURFACE = 22
"""How many numbers describe a text's surface."""

_CHARACTERS = 8000  # Read from each end of a long text.
_WINDOW = 480  # Bytes: about the 128 tokens after which a sentence embedder stops reading.
_LISTED = re.compile(r"^[ \t]{0,8}(?:[-*•]|\d{1,3}[.)、])", re.M)
_STOPS = ".!?。！？"
_CLOSERS = "\"')”’）」*"
_OF_PROMPT = crc32(b"prompt:")


@dataclass(frozen=True, slots=True)
class Item:
    """A text to score, and the prompt that it answers, if any."""

    text: str
    prompt: str = ""

    @classmethod
    def of(cls, record: Record) -> Self:
        shape = shape_of(record)
        if shape == "answers":
            return cls.answering(record, record.conversation)
        return cls(record.prompt if shape == "prompts" else record.text or "")

    @classmethod
    def answering(cls, record: Record, turns: list[Message]) -> Self:
        """What the assistant says and calls in `turns`."""
        said = [text_of(turn) + calls_of(turn) for turn in turns if turn["role"] == "assistant"]
        return cls("\n".join(said), record.prompt)

    @property
    def key(self) -> int:
        """The same for items with one prompt, whatever its case and punctuation. With none, for one text."""
        return crc32(" ".join(words(_ends(self.prompt or self.text))).encode())


def shape_of(record: Record) -> Shape:
    """What there is to score in a row by itself. Of unranked answers, none is the row's own."""
    if record.kind == "document":
        return "documents"
    return "answers" if record.kind in ("chat", "pair") else "prompts"


@dataclass(frozen=True)
class Features:
    """Each has a row for each item."""

    surface: NDArray[np.float64]
    grams: list[NDArray[np.int32]]
    """The buckets of an item's words and pairs of words, each once."""
    sizes: list[NDArray[np.float32]]
    """How much each of those counts: the text's have length 1 together, and so have the prompt's."""
    meaning: Vectors | None

    @classmethod
    def of(cls, items: Sequence[Item], embedder: Embedder | None) -> Self:
        surface, grams, sizes = [], [], []
        for item in items:
            text = _ends(item.text)
            said, asked = words(text), words(_ends(item.prompt))
            parts = _buckets(said, 0), _buckets(asked, _OF_PROMPT)
            surface.append(_surface(text, said, asked))
            grams.append(np.array([*parts[0], *parts[1]], np.int32))
            counts = list(map(len, parts))
            sizes.append(np.float32(np.maximum(counts, 1) ** -0.5).repeat(counts))
        return cls(np.array(surface), grams, sizes, _meaning(items, embedder) if embedder else None)


def _ends(text: str) -> str:
    return text if len(text) <= 2 * _CHARACTERS else f"{text[:_CHARACTERS]} {text[-_CHARACTERS:]}"


def _buckets(tokens: list[str], salt: int) -> list[int]:
    encoded = [f"{token} ".encode() for token in tokens]
    singles = [crc32(token, salt) for token in encoded]
    return sorted({gram % BUCKETS for gram in itertools.chain(singles, map(crc32, encoded[1:], singles))})


def _surface(text: str, said: list[str], asked: list[str]) -> list[float]:
    """Every number is a share, a flag or a logarithm, so that no odd row is far from the others."""
    count, distinct, known = len(said), set(said), set(asked)
    pairs = set(itertools.pairwise(said))
    lines = [line for line in text.splitlines() if line.strip()]
    characters = max(len(text), 1)
    return [
        math.log1p(len(text)),
        math.log1p(count),
        math.log1p(min(count, 30)),
        count == 0,
        count < 4,
        math.log1p(len(asked)),
        abs(math.log1p(count) - math.log1p(len(asked))),
        math.log1p(len(lines)),
        math.log1p(len(_LISTED.findall(text))),
        math.log1p(sum(map(text.count, _STOPS))),
        math.log1p(sum(map(len, said)) / max(count, 1)),
        len(distinct) / max(count, 1),
        1 - len(pairs) / (count - 1) if count > 1 else 0,
        1 - len(set(lines)) / len(lines) if lines else 0,
        len(distinct & known) / max(len(distinct), 1),
        len(distinct & known) / max(len(known), 1),
        len(pairs.intersection(itertools.pairwise(asked))) / max(len(pairs), 1),
        math.sqrt(sum(map(str.isdigit, said)) / max(count, 1)),
        min(sum(map(len, said)) / characters, 1),
        text.rstrip().rstrip(_CLOSERS).endswith(tuple(_STOPS)),
        "```" in text,
        is_refusal(text),
    ]


def _meaning(items: Sequence[Item], embedder: Embedder) -> Vectors:
    """The text's vector, the prompt's, and their cosine.

    The two are embedded apart, so that no prompt is long enough to crowd out its answer.
    """
    texts = [window for item in items for window in _windows(item)]
    start, end, prompt = embedder.embed(texts).reshape(len(items), 3, -1).transpose(1, 0, 2)
    text = (start + end) / 2
    return np.column_stack([text, prompt, (text * prompt).sum(axis=1)])


def _windows(item: Item) -> tuple[str, str, str]:
    """The start of the text and its end, which for a short one are the same; and the ends of the prompt."""
    text, prompt = (_ends(part).encode("utf-8", "replace") for part in (item.text, item.prompt))
    if len(prompt) > _WINDOW:
        prompt = prompt[: _WINDOW // 2] + b" " + prompt[-_WINDOW // 2 :]
    start, end, asked = (part.decode(errors="ignore") for part in (text[:_WINDOW], text[-_WINDOW:], prompt))
    return start, end, asked
