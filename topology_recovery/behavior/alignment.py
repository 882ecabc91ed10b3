"""Aligning a stage's segments to five positions by weighted derivative DTW (section IV-B1)."""

from math import ceil
from operator import itemgetter

import numpy as np
from numba import njit
from scipy.cluster.hierarchy import fcluster, linkage

LENGTH = 5
REPRESENTATIVES = 3
STEEPNESS = 0.05  # g
_MOST_CANDIDATES = 2000  # hierarchical clustering needs memory for every pair


@njit(cache=True)
def _warping_costs(first: np.ndarray, second: np.ndarray, g: float) -> np.ndarray:
    """Cumulative costs between two derivative series (Keogh and Pazzani), with a border."""
    a = 0.25 * first[2:] + 0.5 * first[1:-1] - 0.75 * first[:-2]
    b = 0.25 * second[2:] + 0.5 * second[1:-1] - 0.75 * second[:-2]
    costs = np.full((len(a) + 1, len(b) + 1), np.inf)
    costs[0, 0] = 0.0
    for i in range(len(a)):
        for j in range(len(b)):
            weight = 1 / (1 + np.exp(-g * (abs(i - j) - max(len(a), len(b)) / 2)))
            before = min(costs[i, j], costs[i, j + 1], costs[i + 1, j])
            costs[i + 1, j + 1] = before + weight * ((a[i] - b[j]) ** 2).sum()
    return costs


def wddtw(
    first: np.ndarray, second: np.ndarray, g: float = STEEPNESS
) -> tuple[float, list[tuple[int, int]]]:
    """The distance of two series (rows >= 3, variables), and the path through their rows.

    The first and last rows have no derivative, and are matched with each other.
    """
    costs = _warping_costs(np.ascontiguousarray(first), np.ascontiguousarray(second), g)
    i, j = len(first) - 2, len(second) - 2
    path = [(i + 1, j + 1), (i, j)]
    while i:
        i, j = min((i - 1, j - 1), (i - 1, j), (i, j - 1), key=costs.__getitem__)
        path.append((i, j))
    return float(costs[-1, -1]), path[::-1]


def stretch(rows: int) -> list[tuple[int, int]]:
    """The even path from `rows` rows to the five positions."""
    return [((2 * position + 1) * rows // (2 * LENGTH), position) for position in range(LENGTH)]


def representatives(segments: list[np.ndarray]) -> np.ndarray:
    """Up to three segments of length five: the most central of each Ward cluster.

    A stage with no segment of that length chooses among its others, stretched to it.
    """
    exact = [segment for segment in segments if len(segment) == LENGTH]
    pool = exact or [segment[[row for row, _ in stretch(len(segment))]] for segment in segments]
    flat = np.array(pool).reshape(len(pool), -1)
    flat = flat[np.lexsort(flat.T)][:: ceil(len(pool) / _MOST_CANDIDATES)]
    if len(flat) > REPRESENTATIVES:
        cluster = fcluster(linkage(flat, "ward"), REPRESENTATIVES, "maxclust")
        members = [flat[cluster == number] for number in np.unique(cluster)]
        flat = np.array([m[((m - m.mean(axis=0)) ** 2).sum(axis=1).argmin()] for m in members])
    return flat.reshape(len(flat), LENGTH, -1)


def align(segment: np.ndarray, targets: np.ndarray) -> list[tuple[int, int]]:
    """(row, position) pairs against the closest representative. A segment too short for a
    derivative is stretched evenly."""
    if len(segment) < 3:
        return stretch(len(segment))
    _, path = min((wddtw(segment, target) for target in targets), key=itemgetter(0))
    return path
