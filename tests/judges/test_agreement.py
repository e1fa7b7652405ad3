import numpy as np
import orjson
import pytest
from pydantic import TypeAdapter
from scipy.stats import spearmanr
from sklearn.metrics import cohen_kappa_score

from judges.agreement import Cut, agreement, by_threshold, labeller_agreement, rank_correlation, reliability
from judges.bias import group_bias, length_bias, position_bias

RNG = np.random.default_rng(0)
GOOD = RNG.random(400) < 0.5
SCORES = np.round(RNG.normal(size=400) + 2 * GOOD)
LENGTHS = RNG.normal(500, 100, size=400) + 200 * GOOD


def test_kappa_and_rank_correlation_match_the_libraries():
    kappa, rank = agreement(SCORES > 1, GOOD).kappa, rank_correlation(SCORES, GOOD)
    assert kappa.low < kappa.value == pytest.approx(cohen_kappa_score(SCORES > 1, GOOD))
    assert rank.high > rank.value == pytest.approx(spearmanr(SCORES, GOOD).statistic)


def test_repeating_rows_under_one_prompt_does_not_narrow_an_interval():
    once = agreement(SCORES > 1, GOOD)
    repeated = agreement(np.tile(SCORES > 1, 4), np.tile(GOOD, 4), prompts=np.tile(np.arange(400), 4))
    assert repeated.agreement.low == pytest.approx(once.agreement.low)
    assert repeated.kappa.low == pytest.approx(once.kappa.low)


def test_undefined_figures_are_none():
    assert agreement([True] * 9, [True] * 9).kappa is None
    assert agreement([], []).agreement is None
    assert rank_correlation([1] * 400, GOOD) is None
    assert length_bias(GOOD, GOOD, LENGTHS) is None
    assert position_bias([0, 0], [0, 0]).first_wins is None
    assert labeller_agreement([["A"], ["B"]]) is None
    assert reliability([-np.inf], [True]) == by_threshold([-np.inf], [True]) == []


def test_labellers_are_compared_where_a_row_has_several():
    result = labeller_agreement([["A", "A", "A"], ["B", "B", "B"], ["A", "A", "B"], ["A", "B", "B"], ["A"]])
    assert result.agreement.value == pytest.approx(2 / 3)
    assert result.kappa.value == pytest.approx(1 / 3)


def test_labellers_who_agree_on_a_few_rows_are_not_taken_to_agree_always():
    result = labeller_agreement([["A", "A"], ["B", "B"]] * 6)
    assert result.agreement.low == pytest.approx(0.05 ** (1 / 12))
    assert result.kappa.low == pytest.approx(2 * result.agreement.low - 1)


def test_thresholds_and_bins_keep_ties_together_and_never_keep_a_failed_floor():
    scores, good = [-np.inf, 0.5, 0.5, 1, 1], [True, False, True, True, True]
    cuts = by_threshold(scores, good)
    assert [(c.threshold, c.precision.value, c.recall.value) for c in cuts] == [
        (0.5, 0.75, 0.75),
        (1, 1, 0.5),
    ]
    assert TypeAdapter(list[Cut]).validate_json(orjson.dumps(cuts)) == cuts
    assert [(b.score, b.good.value) for b in reliability(scores, good)] == [(0.5, 0.5), (1, 1)]
    assert [b.good.rows for b in reliability(LENGTHS, GOOD)] == [50] * 8


def test_length_counts_as_bias_only_beyond_what_the_labels_show():
    assert rank_correlation(SCORES, LENGTHS).low > 0.3
    assert abs(length_bias(SCORES, GOOD, LENGTHS).value) < 0.12
    assert length_bias(SCORES + LENGTHS / 100, GOOD, LENGTHS).low > 0.4


def test_a_judge_that_is_lenient_in_one_language_is_shown_to_be():
    languages = np.array(["en", "zh"] * 200)
    english, chinese = group_bias(GOOD | (languages == "zh"), GOOD, languages)
    assert (english.leniency.value, english.agreement.value) == (0, 1)
    assert chinese.leniency.low > 0.3


def test_a_judge_that_picks_the_first_answer_is_shown_to():
    first, fair = position_bias([1] * 20, [-1] * 20), position_bias([1] * 20, [1] * 20)
    assert (first.consistency.value, first.first_wins.value) == (0, 1)
    assert (fair.consistency.value, fair.first_wins.value) == (1, 0.5)


def test_a_few_agreeing_verdicts_do_not_prove_a_kappa_of_one():
    kappa = agreement([True, False] * 6, [True, False] * 6).kappa
    assert kappa.value == 1 and 0 < kappa.low < 0.7
