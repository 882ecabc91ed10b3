import numpy as np
import pytest
from statsmodels.stats.contingency_tables import StratifiedTable
from statsmodels.stats.multitest import multipletests

from topology_recovery.behavior.impact import all_sides, decompose, ratios
from topology_recovery.behavior.patterns import Comparison, mine_patterns
from topology_recovery.behavior.significance import cochran_mantel_haenszel, q_values


def comparison(recovery, deterioration):
    sequences = [tuple(map(int, text)) for text in recovery + deterioration]
    return Comparison(sequences, np.arange(len(sequences)) < len(recovery), np.ones(len(sequences)))


def ratios_of(pattern, sequences, weights):
    sides = all_sides(sequences, list(weights))[list(weights).index(pattern)]
    return ratios(sides, np.array([list(weights.values())]), np.ones((1, len(sequences))))[:, 0]


def test_patterns_are_contiguous_and_count_a_user_once():
    patterns = mine_patterns(comparison(["1212", "132", "12", "2"], ["33", "31"]), min_support=0.5)
    assert {
        row[0]: row[1:] for row in patterns.select("pattern", "recovery_share", "positivity").rows()
    } == {
        "2": (1, 1),
        "1-2": (0.5, 0.5),
        "1": (0.75, 0.25),
        "3-1": (0, -0.5),
        "3-3": (0, -0.5),
        "3": (0.25, -0.75),
    }


def test_decomposition_takes_the_longest_match():
    weights = dict.fromkeys([(1,), (2,), (1, 2), (1, 2, 2)], 0.1)
    assert decompose((1, 2, 9, 1, 2, 2, 2), weights) == [(1, 2), (1, 2, 2), (2,)]


def test_impact_on_paper():
    weights = {(1,): 0.2, (2,): -0.1, (3,): -0.4, (1, 1): 0.5, (4,): 0.0}
    sequences = [(1, 1, 2, 4, 3, 1), (1, 3, 4, 2, 3, 1), (3, 4, 1)]
    # The sides have lengths 3 and 2, 2 and 3, 1 and 1. Their mean is 2, so the last two go.
    # Before: 1-1, 2 and 1, 3 give (0.5 + 0.2) / (0.1 + 0.4).
    # After: 3, 1 and 2, 3, 1 give (0.2 + 0.2) / (0.4 + 0.1 + 0.4).
    former, latter = ratios_of((4,), sequences, weights)
    assert (former, latter) == pytest.approx((0.7 / 0.5, 0.4 / 0.9))


def test_impact_is_positive_when_things_go_worse_and_null_without_a_denominator():
    weights = {(1,): 0.5, (2,): -0.5, (3,): 0.0}
    former, latter = ratios_of((3,), [(1, 1, 2, 3, 2, 2, 1)], weights)
    assert former - latter == pytest.approx(2 - 0.5)
    assert np.isnan(ratios_of((3,), [(1, 3, 2)], weights)[0])


def test_significance_matches_statsmodels():
    random = np.random.default_rng(0)
    first, strata = random.random(300) < 0.6, random.integers(4, size=300)
    has = random.random((300, 6)) < 0.2 + 0.1 * strata[:, None] + 0.15 * first[:, None]
    ours = cochran_mantel_haenszel(has, first, strata)
    for column, p_value in zip(has.T, ours, strict=True):
        tables = [np.histogram2d(first[strata == s], column[strata == s], 2)[0] for s in range(4)]
        assert p_value == pytest.approx(
            StratifiedTable(tables).test_null_odds(correction=True).pvalue
        )
    np.testing.assert_allclose(q_values(ours), multipletests(ours, method="fdr_bh")[1])


def test_the_table_gives_impact_as_before_less_after():
    patterns = mine_patterns(comparison(["1", "3"], ["1123221", "2", "2", "23"]), 0.3)
    row = patterns.filter(pattern="3").row(0, named=True)
    # Weights: 1 is 1/4, 2 is -1. The mean side is 7/6, so the two of length 3 remain.
    assert (row["ratio_before"], row["ratio_after"]) == pytest.approx((0.5 / 1, 0.25 / 2))
    assert row["impact"] == pytest.approx(0.375)
