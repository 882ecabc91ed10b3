"""Exact nearest neighbours by matrix products."""

import numpy as np
from numba import njit

_SPARE = 8
_CELLS = 2**24


def nearest(queries: np.ndarray, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices and Euclidean distances (queries, count) of each query's nearest points.

    A matrix product rounds differently in different batches, so it only proposes candidates.
    Their distances are then computed pair by pair, and depend on nothing else in the batch.
    """
    center = points.mean(axis=0)
    centered = (points - center).astype(np.float32)
    half_norms = (centered**2).sum(axis=1) / 2
    proposed = min(count + _SPARE, len(points))
    indices = np.empty((len(queries), count), np.int32)
    distances = np.empty((len(queries), count), np.float32)
    block = max(1, _CELLS // len(points))
    for start in range(0, len(queries), block):
        rows = slice(start, start + block)
        products = (queries[rows] - center).astype(np.float32) @ centered.T
        candidates, exact = _closest(products, half_norms, queries[rows], points, proposed)
        order = np.lexsort((candidates, exact))[:, :count]
        indices[rows] = np.take_along_axis(candidates, order, axis=1)
        distances[rows] = np.take_along_axis(exact, order, axis=1)
    return indices, distances


@njit(cache=True, nogil=True)
def _closest(
    products: np.ndarray, half_norms: np.ndarray, queries: np.ndarray, points: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    candidates = np.zeros((len(queries), k), np.int32)
    exact = np.zeros((len(queries), k))
    for row in range(len(queries)):
        best = np.full(k, np.inf, np.float32)
        worst = 0
        for column in range(len(points)):
            value = half_norms[column] - products[row, column]
            if value < best[worst]:
                best[worst], candidates[row, worst] = value, column
                worst = int(best.argmax())
        for slot in range(k):
            total = 0.0
            for axis in range(points.shape[1]):
                total += (queries[row, axis] - points[candidates[row, slot], axis]) ** 2
            exact[row, slot] = np.sqrt(total)
    return candidates, exact
