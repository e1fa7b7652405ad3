"""scorer.json: linear heads over a row's features, as synth distill saves them."""

import hashlib
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from synth.errors import InputError
from synth.formats.saved import read_saved
from synth.gates.embedder import Embedder, Vectors
from synth.gates.scoring.features import BUCKETS, SURFACE, Features, Item, Shape

SCORER_FILE = "scorer.json"
FORMAT = 1
HEADS = 5

_MOST_BYTES = 64 << 20
_CONFIG = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
_Weight = Annotated[float, Field(ge=-1e9, le=1e9)]


class Head(BaseModel):
    """Weights whose sum over an item's features is its log-odds."""

    model_config = _CONFIG

    bias: _Weight
    surface: list[_Weight] = Field(min_length=SURFACE, max_length=SURFACE)
    grams: list[_Weight]
    meaning: list[_Weight]


class Weights(BaseModel):
    """An item is scored by head number `item.key % HEADS`, which was fitted on the items of the others.

    So no row is ever scored by a head that learnt from it or from its prompt, and gold that was among the
    training rows looks no better than any other row.
    """

    model_config = _CONFIG

    format: int = FORMAT
    shape: Shape
    threshold: float | None = Field(ge=0, le=1)
    """The lowest passing score. None if it learnt from pairs, which tell only which answer is the better."""
    beats_chance: bool
    embedder: str | None
    landmark: list[_Weight]
    """What the embedder made of a fixed sentence, by which a changed one is noticed."""
    buckets: list[Annotated[int, Field(ge=0, lt=BUCKETS)]]
    heads: list[Head] = Field(min_length=HEADS, max_length=HEADS)
    trained_on: list[int]
    """The `key` of each training item."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        sizes = len(self.buckets), 2 * len(self.landmark) + 1 if self.embedder else 0
        if any((len(head.grams), len(head.meaning)) != sizes for head in self.heads):
            raise ValueError("a head does not fit the features")
        return self


class Scorer:
    """A saved scorer, from its file or the folder that holds it. It pickles, and is for one thread."""

    def __init__(self, path: str) -> None:
        given = Path(path).expanduser()
        self.path = given / SCORER_FILE if given.is_dir() else given
        self.name = given.resolve().name if given.is_dir() else given.stem
        self.weights = _load(self.path)
        self.digest = hashlib.sha256(self.weights.model_dump_json().encode()).hexdigest()[:16]
        heads = self.weights.heads
        self._bias = np.array([head.bias for head in heads])
        self._surface = np.array([head.surface for head in heads])
        self._meaning = np.array([head.meaning for head in heads])
        self._grams = np.zeros((HEADS, BUCKETS), np.float32)
        self._grams[:, self.weights.buckets] = [head.grams for head in heads]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_embedder"}

    def log_odds(self, items: Sequence[Item]) -> NDArray[np.float64]:
        """For each of one or more items. The other items of the batch play no part."""
        features = Features.of(items, self._embedder)
        heads = [item.key % HEADS for item in items]
        total = self._bias[heads] + (self._surface[heads] * features.surface).sum(axis=1)
        total += [
            self._grams[head, grams] @ sizes
            for head, grams, sizes in zip(heads, features.grams, features.sizes, strict=True)
        ]
        if features.meaning is not None:
            total += (self._meaning[heads] * features.meaning).sum(axis=1)
        return np.asarray(total)

    def check_embedder(self) -> None:
        """Raises `InputError` if it cannot be had, or is no longer the one that the scorer learnt with."""
        if not self._embedder:
            return
        now, then = landmark(self._embedder), self.weights.landmark
        if len(now) != len(then) or now @ then < 0.99:
            raise InputError(
                f'{self.path}: the embedder "{self.weights.embedder}" has changed since the scorer was '
                "trained. Restore it, or run synth distill again."
            )

    @cached_property
    def _embedder(self) -> Embedder | None:
        return Embedder(self.weights.embedder) if self.weights.embedder else None


def landmark(embedder: Embedder) -> Vectors:
    vector: Vectors = embedder.embed(["A heron waited by the weir until the light went."])[0]
    return vector


def chance(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    """Log-odds as scores from 0 to 1."""
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2).round(6)


def _load(path: Path) -> Weights:
    remedy = "Make one with synth distill."
    if not os.path.isfile(path):  # noqa: PTH113 (is_file raises for a folder that cannot be entered)
        raise InputError(f"{path}: there is no scorer here. {remedy}")
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is over {_MOST_BYTES >> 20} MB, which no scorer is. {remedy}")
    return read_saved(path, Weights, newest=FORMAT, kind="scorer", remedy=remedy)
