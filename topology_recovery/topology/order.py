"""Features that depend on the order of posts, each set against shuffles of the user's own posts.

Loop Persistence and Flare Index are the same for any order, so they cannot tell a return from a
first visit.
"""

import math
from functools import lru_cache

import numpy as np
from numba import njit
from scipy.spatial.distance import cdist

from topology_recovery.topology.trajectories import CENTER_POSTS

SHUFFLES = 100
NEAR_QUANTILE = 0.1
RETURN_POSTS = 400  # a longer history is thinned evenly for the return rate


@lru_cache(64)
def orders(posts: int) -> np.ndarray:
    """The true order, then the shuffles. They depend on nothing but the number of posts."""
    rows = np.tile(np.arange(posts), (SHUFFLES + 1, 1))
    rows[1:] = np.random.default_rng(posts).permuted(rows[1:], axis=1)
    return rows


@njit(cache=True, nogil=True)
def _against_shuffles(values: np.ndarray) -> tuple[float, float]:
    deviation = values[1:].std() * np.sqrt(SHUFFLES / (SHUFFLES - 1))
    return values[0], (values[0] - values[1:].mean()) / deviation if deviation > 1e-12 else np.nan


def distance_trend(points: np.ndarray, days: np.ndarray) -> tuple[float, float]:
    """The least-squares slope, per day, of distance from the start; and its z-score.

    Unlike SRV it does not divide by single gaps, so bursts of posts do not swamp it. The first
    five posts are near their own centre in any order; the z-score takes that out.
    """
    time = days - days.mean()
    if len(points) <= CENTER_POSTS or not time.any():
        return np.nan, np.nan
    return _against_shuffles(_slopes(points, time / (time @ time), orders(len(points))))


@njit(cache=True, nogil=True)
def _slopes(points: np.ndarray, weights: np.ndarray, orders: np.ndarray) -> np.ndarray:
    slopes, center = np.zeros(len(orders)), np.empty(points.shape[1])
    for row, order in enumerate(orders):
        center[:] = 0
        for step in range(CENTER_POSTS):
            for axis in range(points.shape[1]):
                center[axis] += points[order[step], axis] / CENTER_POSTS
        for step, post in enumerate(order):
            square = 0.0
            for axis in range(points.shape[1]):
                square += (points[post, axis] - center[axis]) ** 2
            slopes[row] += weights[step] * np.sqrt(square)
    return slopes


def return_rate(points: np.ndarray) -> tuple[float, float]:
    """The share of posts that come near an earlier one after the path had left it; and its z-score.

    Near is within the closest tenth of the user's own pairs of posts. Leaving is going beyond
    their median distance.
    """
    if len(points) <= CENTER_POSTS:
        return np.nan, np.nan
    points = points[:: math.ceil(len(points) / RETURN_POSTS)]
    distances = cdist(points, points)
    # Sorted, the matrix holds a zero for each post and then every pair twice.
    pairs = np.sort(distances, axis=None)[len(points) :: 2]
    near, far = (_quantile(pairs, share) for share in (NEAR_QUANTILE, 0.5))
    return _against_shuffles(_returns(distances, near, far, orders(len(points))))


def _quantile(ordered: np.ndarray, share: float) -> float:
    """As np.quantile, whose checks cost more than all else for a usual history."""
    below, part = divmod(share * (len(ordered) - 1), 1)
    return float(ordered[int(below)] + part * (ordered[int(below) + 1] - ordered[int(below)]))


@njit(cache=True, nogil=True)
def _returns(distances: np.ndarray, near: float, far: float, orders: np.ndarray) -> np.ndarray:
    count = len(distances)
    rates, left_at = np.zeros(len(orders)), np.empty(count, np.int64)
    for row, order in enumerate(orders):
        for step in range(count):
            later = step + 1
            while later < count and distances[order[step], order[later]] <= far:
                later += 1
            left_at[step] = later
            for earlier in range(step):
                if left_at[earlier] < step and distances[order[step], order[earlier]] <= near:
                    rates[row] += 1 / count
                    break
    return rates
