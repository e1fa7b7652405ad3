"""How well a judge agrees with gold, and how well the gold's labellers agree with each other.

Intervals resample whole prompts, or count rows that share one for less. A figure that the data leave
undefined, such as a correlation between constants, is None.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from judges.intervals import (
    Estimate,
    Flags,
    Floats,
    Ints,
    Names,
    as_flags,
    as_scores,
    bootstrap,
    prompt_numbers,
    share,
)

_THRESHOLDS = 20
_BINS = 8


@dataclass(frozen=True)
class Agreement:
    """The share of verdicts that match, and the same corrected for chance (0 is chance, 1 is perfect)."""

    agreement: Estimate | None
    kappa: Estimate | None


@dataclass(frozen=True)
class Cut:
    """What one threshold does on gold. It describes, and promises nothing: only `certify` does."""

    threshold: float
    keep_rate: float
    precision: Estimate | None
    recall: Estimate | None


@dataclass(frozen=True)
class Bin:
    """A point of the reliability plot: the mean of some neighbouring scores, and the share that is good."""

    score: float
    good: Estimate | None


def agreement(
    verdicts: Sequence[Hashable],
    labels: Sequence[Hashable],
    prompts: Names | None = None,
    confidence: float = 0.9,
) -> Agreement:
    """Agreement and Cohen's kappa between verdicts and labels of one kind: true/false, or A/B/tie."""
    kinds: dict[Hashable, int] = {}
    codes = [[kinds.setdefault(v, len(kinds)) for v in row] for row in zip(verdicts, labels, strict=True)]
    said, truth = np.array(codes, dtype=int).reshape(-1, 2).T
    numbers = prompt_numbers(prompts, len(said))

    def by_chance(rows: Ints) -> float:
        ours, theirs = (np.bincount(side[rows], minlength=len(kinds)) / len(rows) for side in (said, truth))
        return float(ours @ theirs)

    matching = said == truth
    return _with_kappa(share(matching, numbers, confidence), matching, by_chance, numbers, confidence)


def labeller_agreement(ratings: Sequence[Sequence[Hashable]], confidence: float = 0.9) -> Agreement | None:
    """Agreement between two labels of one row, and Fleiss's kappa, given each row's labels.

    Rows may have different numbers of labels. None if no row has two.
    """
    tallies = [Counter(labels) for labels in ratings if len(labels) > 1]
    if not tallies:
        return None
    kinds = list(dict.fromkeys(kind for tally in tallies for kind in tally))
    counts = np.array([[tally[kind] for kind in kinds] for tally in tallies])
    sizes = counts.sum(1)
    matching = (counts * (counts - 1)).sum(1) / (sizes * (sizes - 1))

    def by_chance(rows: Ints) -> float:
        return float(((counts[rows].sum(0) / sizes[rows].sum()) ** 2).sum())

    numbers = np.arange(len(counts))
    raw = share(matching, numbers, confidence) if len(numbers) > 1 else None
    return _with_kappa(raw, matching, by_chance, numbers, confidence)


def _with_kappa(
    raw: Estimate | None,
    matching: Flags | Floats,
    by_chance: Callable[[Ints], float],
    prompts: Ints,
    confidence: float,
) -> Agreement:
    def kappa(rows: Ints) -> float:
        return float(1 - (1 - matching[rows].mean()) / (1 - by_chance(rows)))

    corrected = bootstrap(kappa, prompts, confidence)
    if raw and corrected and raw.value == 1:  # No resample holds a disagreement, however few the rows.
        chance = by_chance(np.arange(len(matching)))
        corrected = replace(corrected, low=max(-1.0, 1 - (1 - raw.low) / (1 - chance)))
    return Agreement(raw, corrected)


def rank_correlation(
    scores: ArrayLike, human: ArrayLike, prompts: Names | None = None, confidence: float = 0.9
) -> Estimate | None:
    """Spearman's correlation between the judge's scores and human scores or labels."""
    table = np.column_stack([as_scores(scores), as_scores(human)])
    numbers = prompt_numbers(prompts, len(table))
    return bootstrap(lambda rows: pearson(ranks(table[rows])), numbers, confidence)


def by_threshold(
    scores: ArrayLike, good: ArrayLike, prompts: Names | None = None, confidence: float = 0.9
) -> list[Cut]:
    """Precision and recall at up to 20 thresholds, from the loosest to the strictest."""
    gold = as_scores(scores)
    labels, numbers = as_flags(good, len(gold)), prompt_numbers(prompts, len(gold))
    cuts = []
    for threshold in _edges(gold, _THRESHOLDS):
        kept = gold >= threshold
        precision = share(labels[kept], numbers[kept], confidence)
        recall = share(kept[labels], numbers[labels], confidence)
        cuts.append(Cut(float(threshold), float(kept.mean()), precision, recall))
    return cuts


def reliability(
    scores: ArrayLike, good: ArrayLike, prompts: Names | None = None, confidence: float = 0.9
) -> list[Bin]:
    """The share of good rows in up to 8 bins of rising score. Rows that fail a floor are left out."""
    gold = as_scores(scores)
    labels, numbers = as_flags(good, len(gold)), prompt_numbers(prompts, len(gold))
    edges = _edges(gold, _BINS)
    members = np.searchsorted(edges, gold, side="right") == np.arange(1, len(edges) + 1)[:, None]
    return [Bin(float(gold[rows].mean()), share(labels[rows], numbers[rows], confidence)) for rows in members]


def ranks(table: Floats) -> Floats:
    """Each column's ranks. Ties share their mean rank."""
    from scipy.stats import rankdata

    return np.asarray(rankdata(table, axis=0), dtype=float)


def pearson(table: Floats) -> float:
    """The correlation of two columns."""
    return float(np.asarray(np.corrcoef(table.T))[0, 1])


def _edges(scores: Floats, most: int) -> Floats:
    """Every distinct score if there are few, or else evenly spaced quantiles from the lowest."""
    finite = np.sort(scores[np.isfinite(scores)])
    distinct = np.unique(finite)
    return distinct if len(distinct) <= most else np.unique(finite[np.arange(most) * len(finite) // most])
