from itertools import combinations, pairwise

import numpy as np
import pytest
import ruptures
from scipy.stats import multivariate_normal

from topology_recovery.behavior.break_test import break_penalty, noise_scale, supported_breaks
from topology_recovery.behavior.segmentation import (
    gaussian_cost,
    ggs,
    interpolated,
    paper_bounds,
    running_sums,
)
from topology_recovery.synthetic.sequences import break_f1, planted_breaks


def scipy_cost(rows, lam):
    m, d = rows.shape
    sigma = np.atleast_2d(np.cov(rows.T, bias=True)) + lam / m * np.eye(d)
    likelihood = multivariate_normal(rows.mean(axis=0), sigma).logpdf(rows).sum()
    return -2 * likelihood - m * d * (1 + np.log(2 * np.pi))


def objective(rows, bounds, lam):
    return sum(scipy_cost(rows[a:b], lam) for a, b in pairwise(bounds))


def exact_bounds(rows, breaks, lam):
    class Cost(ruptures.base.BaseCost):
        model, min_size = "", 2

        def fit(self, signal):
            self.signal = signal
            return self

        def error(self, start, end):
            return scipy_cost(self.signal[start:end], lam)

    return [0, *ruptures.Dynp(custom_cost=Cost(), min_size=2, jump=1).fit(rows).predict(breaks)]


@pytest.mark.parametrize("lam", [1e-4, 1.0, 20.0])
@pytest.mark.parametrize("columns", [1, 3, 10])
def test_the_cost_is_the_gaussian_likelihood(lam, columns):
    rows = np.random.default_rng(0).normal(5, 2, (26, columns))
    for start, end in [(0, 26), (3, 5), (7, 20)]:
        ours = gaussian_cost(*running_sums(rows), start, end, lam)
        assert ours == pytest.approx(scipy_cost(rows[start:end], lam), rel=1e-6, abs=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_the_search_against_exact_search(seed):
    random = np.random.default_rng(seed)
    noise = random.normal(size=(20, 3))
    planted = noise + np.repeat([0, 6, -3], [6, 9, 5])[:, None]
    assert ggs(planted, 2, 1.0) == exact_bounds(planted, 2, 1.0) == [0, 6, 15, 20]
    assert ggs(noise, 1, 1.0, -np.inf) == exact_bounds(noise, 1, 1.0)
    # With more breaks the search is greedy, but no single break can be moved for the better.
    bounds = ggs(noise, 3, 1.0, -np.inf)
    cost = objective(noise, bounds, 1.0)
    assert cost >= objective(noise, exact_bounds(noise, 3, 1.0), 1.0) - 1e-9
    for i in range(1, 4):
        for at in range(bounds[i - 1] + 2, bounds[i + 1] - 1):
            assert cost <= objective(noise, [*bounds[:i], at, *bounds[i + 1 :]], 1.0) + 1e-9


@pytest.mark.parametrize("length", [1, 2, 3, 4, 9, 27])
def test_segments_cover_the_sequence_with_two_rows_or_more(length):
    rows = np.random.default_rng(length).integers(3, size=(length, 3)).astype(float)
    for bounds in (
        paper_bounds(rows),
        ggs(rows, 99, 5, -np.inf),
        ggs(np.ones_like(rows), 2, 5, -np.inf),
    ):
        assert (bounds[0], bounds[-1]) == (0, length) and np.diff(bounds).min() >= min(2, length)


def test_fixed_breaks_stay():
    rows = np.repeat([0.0, 9.0], 10)[:, None]
    assert ggs(rows, 1, 1.0, fixed=[7]) == [0, 7, 10, 20]


def test_gaps_are_interpolated():
    rows = np.array([[np.nan, np.nan], [1, np.nan], [np.nan, np.nan], [3, np.nan]])
    assert interpolated(rows).tolist() == [[1, 0], [1, 0], [2, 0], [3, 0]]


@pytest.mark.parametrize("seed", range(5))
def test_supported_breaks_are_the_best_of_all_partitions(seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(12, 2)) + random.normal(0, 3, (4, 2)).repeat(3, axis=0)
    rows[random.integers(12, size=3), 1] = np.nan

    def total(breaks):
        parts = [np.ma.masked_invalid(part) for part in np.split(rows, breaks)]
        return sum(((p - p.mean(axis=0)) ** 2).sum() for p in parts) + break_penalty(rows) * len(
            breaks
        )

    choices = [c for n in range(6) for c in combinations(range(2, 11), n) if all(np.diff(c) > 1)]
    assert supported_breaks(rows) == list(min(choices, key=total))


def found_and_planted(variables, shift):
    random = np.random.default_rng(0)
    made = [planted_breaks(random, variables, shift) for _ in range(400)]
    scale = noise_scale([rows for rows, _ in made])
    return [supported_breaks(rows / scale) for rows, _ in made], [truth for _, truth in made]


@pytest.mark.parametrize("variables", [3, 10])
def test_planted_breaks_are_supported_and_noise_is_not(variables):
    assert break_f1(*found_and_planted(variables, 2)) >= 0.9
    assert np.mean([bool(breaks) for breaks in found_and_planted(variables, 0)[0]]) <= 0.1
