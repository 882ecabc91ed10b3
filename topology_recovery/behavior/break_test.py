"""Which breaks in a sequence are more than noise: a penalised test of shifts in the mean."""

import numpy as np
from numba import njit
from scipy.special import chdtri

from topology_recovery.behavior.segmentation import MIN_ROWS

# A Bonferroni bound on the share of pure-noise sequences with a break. Neighbouring places are
# far from independent, so the share that results is about half of it.
FALSE_BREAK_BOUND = 0.125


def noise_scale(sequences: list[np.ndarray]) -> np.ndarray:
    """Each column's noise SD, pooled over users, from differences of successive observed values.

    Differences are blind to the level of a stage, which an ordinary SD would count as noise.
    """
    rows = np.concatenate(sequences)
    owner = np.repeat(np.arange(len(sequences)), [len(sequence) for sequence in sequences])
    scale = np.ones(rows.shape[1])
    for index, column in enumerate(rows.T):
        seen = ~np.isnan(column)
        squares = np.sort(np.diff(column[seen])[np.diff(owner[seen]) == 0] ** 2)
        if squares.any():
            scale[index] = np.sqrt(squares.mean() / 2)
    return scale


def break_penalty(rows: np.ndarray) -> float:
    """The chi-square that the best split of noise with these gaps rarely reaches."""
    seen = ~np.isnan(rows)
    columns = max(1, np.count_nonzero(seen.sum(axis=0) > 1))
    places = max(1, int(seen.any(axis=1).sum()) - 1)
    return float(chdtri(columns, FALSE_BREAK_BOUND / places))


def supported_breaks(rows: np.ndarray) -> list[int]:
    """The breaks that give the least squared error plus a penalty each, found exactly.

    `rows` (windows, variables) are in units of noise SD, and NaN where unobserved.
    """
    padded = np.vstack([np.full(rows.shape[1], np.nan), rows])
    sums, counts = np.nancumsum(padded, axis=0), np.cumsum(~np.isnan(padded), axis=0)
    previous = _partition(sums, counts, break_penalty(rows))
    breaks, at = [], len(rows)
    while at := int(previous[at]):
        breaks.append(at)
    return breaks[::-1]


@njit(cache=True)
def _partition(sums: np.ndarray, counts: np.ndarray, penalty: float) -> np.ndarray:
    """For each end, the start of the last segment in the best partition up to it."""
    best, previous = np.full(len(sums), -np.inf), np.zeros(len(sums), np.int64)
    best[0] = 0.0
    for end in range(MIN_ROWS, len(sums)):
        for start in range(end - MIN_ROWS + 1):
            total = best[start] - penalty
            for column in range(sums.shape[1]):
                count = max(counts[end, column] - counts[start, column], 1)
                total += (sums[end, column] - sums[start, column]) ** 2 / count
            if total > best[end] + 1e-9:
                best[end], previous[end] = total, start
    return previous
