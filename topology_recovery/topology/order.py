"""Features that depend on the order of posts, each set against shuffles of the user's own posts.

Loop Persistence and Flare Index are the same for any order, so they cannot tell a return from a
first visit.
"""

import numpy as np
from numba import njit
from scipy.spatial.distance import pdist, squareform

CENTER_POSTS = 5
SHUFFLES = 100
NEAR_QUANTILE = 0.1
RETURN_POSTS = 400  # a longer history is thinned evenly for the return rate


def orders(posts: int) -> np.ndarray:
    """The true order, then the shuffles. They depend on nothing but the number of posts."""
    rows = np.tile(np.arange(posts), (SHUFFLES + 1, 1))
    rows[1:] = np.random.default_rng(posts).permuted(rows[1:], axis=1)
    return rows


def _against_shuffles(values: np.ndarray) -> tuple[float, float]:
    deviation = values[1:].std(ddof=1)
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
    slopes = np.zeros(len(orders))
    for row, order in enumerate(orders):
        center = points[order[:CENTER_POSTS]].sum(axis=0) / CENTER_POSTS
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
    points = points[:: -(-len(points) // RETURN_POSTS)]
    pairs = pdist(points)
    near, far = np.quantile(pairs, [NEAR_QUANTILE, 0.5])
    return _against_shuffles(_returns(squareform(pairs), near, far, orders(len(points))))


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
