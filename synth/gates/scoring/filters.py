"""The filters that go by a small model's score: a trained scorer, and a language model's perplexity."""

import math
from collections.abc import Sequence
from typing import Any, Protocol

from synth.backends.loss import Loss
from synth.errors import InputError
from synth.gates.scoring.features import Item, Shape, shape_of
from synth.gates.scoring.scorer import Scorer, chance
from synth.gates.scoring.settings import ScoredSettings
from synth.records import Drop, Record


class ScoredFilter(Protocol):
    def apply(self, records: Sequence[Record]) -> None:
        """Put each row's value in its `meta`, and drop the row if that is out of bounds.

        A row that is labelled false is meant to be bad, and stays.
        """


def scored_filters(settings: ScoredSettings) -> list[ScoredFilter]:
    """The cheapest first. Raises `InputError` for a scorer that cannot serve as a filter."""
    scorers = list(map(Scorer, settings.filter))
    if len({scorer.name for scorer in scorers}) < len(scorers):
        raise InputError("Two --filter folders have one name, under which scores are recorded. Rename one.")
    filters: list[ScoredFilter] = [ScorerFilter(scorer, settings.filter_threshold) for scorer in scorers]
    if settings.perplexity:
        filters.append(Perplexity(settings.perplexity, settings.min_perplexity, settings.max_perplexity))
    return filters


class ScorerFilter:
    def __init__(self, scorer: Scorer, threshold: float | None) -> None:
        if threshold is None and not scorer.weights.beats_chance:
            raise InputError(
                f"{scorer.path} was no better than chance on held-out rows, so it would drop rows at random. "
                "Train it on more rows, or give --filter-threshold to use it all the same."
            )
        threshold = scorer.weights.threshold if threshold is None else threshold
        if threshold is None:
            raise InputError(
                f"{scorer.path} learnt from pairs, and has no threshold for a row. Give --filter-threshold."
            )
        self._scorer = scorer
        self._threshold = threshold
        scorer.check_embedder()

    def apply(self, records: Sequence[Record]) -> None:
        name, wanted = self._scorer.name, self._scorer.weights.shape
        items: dict[Record, Item] = {}
        for record in records:
            if item := _item(record, wanted):
                items[record] = item
            elif record.kind == "document":  # Any other row is scored once it has its answer.
                record.drop = Drop("filter", "other_shape", f"{name} scores no documents", failed=True)
        if not items:
            return
        scores = chance(self._scorer.log_odds(list(items.values()))).tolist()
        for record, score in zip(items, scores, strict=True):
            earlier = record.meta.get("filters")
            found = (earlier if isinstance(earlier, dict) else {}) | {name: score}
            record.meta = record.meta | {"filters": found}
            if score < self._threshold and record.label is not False:
                record.drop = Drop(
                    "filter", "low_score", f"{name} gives {score:.3g}, under {self._threshold:.3g}"
                )


def _item(record: Record, wanted: Shape) -> Item | None:
    """What a scorer of that shape reads in a row. One of documents reads an answer as a document."""
    shape = shape_of(record)
    if shape == wanted:
        return Item.of(record)
    if shape == "answers":
        return Item(record.prompt if wanted == "prompts" else Item.of(record).text)
    return None


class Perplexity:
    """Of a document, or of an answer after its prompt. A row with no answer yet is left alone."""

    def __init__(self, model: str, lowest: float | None, highest: float | None) -> None:
        self._model = model
        self._lowest = lowest or 0
        self._highest = highest or math.inf
        self._loss: Loss | None = Loss(model)  # A missing model is refused before any row is paid for.

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loss": None}

    def apply(self, records: Sequence[Record]) -> None:
        self._loss = self._loss or Loss(self._model)
        for record in records:
            if shape_of(record) == "prompts":
                continue
            item = Item.of(record)
            loss = self._loss.of(item.text, item.prompt and f"{item.prompt}\n\n")
            if loss is None:
                continue
            value = round(math.exp(loss), 2)
            record.meta = record.meta | {"perplexity": value}
            if record.label is not False:
                record.drop = self._verdict(value)

    def _verdict(self, value: float) -> Drop | None:
        if value < self._lowest:
            return Drop("filter", "low_perplexity", f"{value:g}, under {self._lowest:g}")
        if value > self._highest:
            return Drop("filter", "high_perplexity", f"{value:g}, over {self._highest:g}")
        return None
