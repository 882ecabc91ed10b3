"""Greedy Gaussian Segmentation (Hallac, Nystrup and Boyd).

Segments are half-open, and have at least two rows.
"""

from collections.abc import Sequence

import numpy as np
from numba import njit

MIN_ROWS = 2
PAPER_LAMBDA = 1e-4
PAPER_BREAKS = 5
PAPER_LONGEST = 5


@njit(cache=True)
def running_sums(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sums of the rows and of their outer products, from which any segment's cost follows."""
    count, width = rows.shape
    sums, products = np.zeros((count + 1, width)), np.zeros((count + 1, width, width))
    centered = rows - rows.sum(axis=0) / count
    for t in range(count):
        for i in range(width):
            sums[t + 1, i] = sums[t, i] + centered[t, i]
            for j in range(width):
                products[t + 1, i, j] = products[t, i, j] + centered[t, i] * centered[t, j]
    return sums, products


@njit(cache=True)
def gaussian_cost(
    sums: np.ndarray, products: np.ndarray, start: int, end: int, lam: float
) -> float:
    """m logdet(Sigma) - lambda tr(inv(Sigma)), where Sigma = S + (lambda / m) I.

    That is -2 times the segment's Gaussian log-likelihood, up to a constant.
    """
    m, d = end - start, sums.shape[1]
    lower = np.empty((d + 1, d))
    column = lower[d]
    logdet = trace = 0.0
    for i in range(d):  # Cholesky: Sigma = L L'
        for j in range(i + 1):
            value = (products[end, i, j] - products[start, i, j]) / m
            value -= (sums[end, i] - sums[start, i]) * (sums[end, j] - sums[start, j]) / m**2
            for k in range(j):
                value -= lower[i, k] * lower[j, k]
            lower[i, j] = value / lower[j, j] if j < i else np.sqrt(max(value, 0.0) + lam / m)
        logdet += 2 * np.log(lower[i, i])
    for j in range(d):  # tr(inv(Sigma)) is the sum of squares of inv(L)
        for i in range(j, d):
            value = 1.0 if i == j else 0.0
            for k in range(j, i):
                value -= lower[i, k] * column[k]
            column[i] = value / lower[i, i]
            trace += column[i] ** 2
    return m * logdet - lam * trace


@njit(cache=True)
def _best_split(
    sums: np.ndarray, products: np.ndarray, start: int, end: int, lam: float, costs: np.ndarray
) -> tuple[int, float]:
    """The best place to split a segment, or -1, and the fall in cost. `costs` keeps each
    segment's by its start and end, and is 0 where it is not yet known."""
    best, least = -1, np.inf
    for at in range(start + MIN_ROWS, end - MIN_ROWS + 1):
        if costs[start, at] == 0:
            costs[start, at] = gaussian_cost(sums, products, start, at, lam)
        if costs[at, end] == 0:
            costs[at, end] = gaussian_cost(sums, products, at, end, lam)
        cost = costs[start, at] + costs[at, end]
        if cost < least - 1e-9:  # ties go to the earliest, whatever the rounding
            best, least = at, cost
    if costs[start, end] == 0:
        costs[start, end] = gaussian_cost(sums, products, start, end, lam)
    return best, costs[start, end] - least


@njit(cache=True)
def _search(
    rows: np.ndarray, fixed: np.ndarray, breaks: int, lam: float, least_gain: float
) -> list[int]:
    sums, products = running_sums(rows)
    bounds = [at for at in range(len(sums)) if fixed[at]]
    costs = np.zeros((len(sums), len(sums)))
    for _break in range(breaks):
        segment, place, most = -1, -1, least_gain
        for index in range(len(bounds) - 1):
            at, gain = _best_split(sums, products, bounds[index], bounds[index + 1], lam, costs)
            if at >= 0 and gain > most + 1e-9:
                segment, place, most = index, at, gain
        if segment < 0:
            break
        bounds.insert(segment + 1, place)
        # Far more sweeps than it ever takes for the breaks to settle.
        for _sweep in range(len(sums)):
            moved = False
            for index in range(1, len(bounds) - 1):
                if fixed[bounds[index]]:
                    continue
                at, _ = _best_split(
                    sums, products, bounds[index - 1], bounds[index + 1], lam, costs
                )
                moved, bounds[index] = moved or at != bounds[index], at
            if not moved:
                break
    return bounds


def ggs(
    rows: np.ndarray, breaks: int, lam: float, least_gain: float = 0.0, fixed: Sequence[int] = ()
) -> list[int]:
    """Segment bounds, from 0 to len(rows): add the best split, then move breaks until none moves.

    It stops early when no split lowers the cost by more than `least_gain`. Breaks in `fixed`
    are there from the start, never move, and come on top of `breaks`.
    """
    is_fixed = np.zeros(len(rows) + 1, bool)
    for at in (0, *fixed, len(rows)):
        is_fixed[at] = True
    return _search(
        np.ascontiguousarray(rows, float), is_fixed, breaks, float(lam), float(least_gain)
    )


def paper_bounds(rows: np.ndarray) -> list[int]:
    """The EMINDS authors' rule: five breaks, then length / 4 more in each long segment."""
    bounds = [0]
    for end in ggs(rows, PAPER_BREAKS, PAPER_LAMBDA)[1:]:
        start = bounds[-1]
        again = (end - start) // 4 if end - start > PAPER_LONGEST else 0
        bounds += [start + at for at in ggs(rows[start:end], again, PAPER_LAMBDA)[1:]]
    return bounds


def interpolated(rows: np.ndarray) -> np.ndarray:
    """Rows with each column's gaps filled linearly. A column never observed is constant."""
    filled, time = np.nan_to_num(rows), np.arange(len(rows))
    seen = ~np.isnan(rows)
    for column in np.flatnonzero(seen.any(axis=0) & ~seen.all(axis=0)):
        filled[:, column] = np.interp(time, time[seen[:, column]], rows[seen[:, column], column])
    return filled
