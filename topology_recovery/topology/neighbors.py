"""Exact nearest neighbours by matrix products."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import njit

_SPARE = 8
# A tile of products stays in the processor's cache.
_ROWS, _COLUMNS = 1024, 512
_RUN = 32


def nearest(queries: np.ndarray, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices and Euclidean distances (queries, count) of each query's nearest points.

    A matrix product rounds differently in different batches, so it only proposes candidates.
    Their distances are then computed pair by pair, and depend on nothing else in the batch.
    """
    import torch

    from topology_recovery.text.onednn import product_with

    center = points.mean(axis=0)
    centered = (points - center).astype(np.float32, copy=False)
    half_norms = np.einsum("ij,ij->i", centered, centered) / 2
    tiles = {
        at: product_with(centered[at : at + _COLUMNS]) for at in range(0, len(points), _COLUMNS)
    }
    proposed = min(count + _SPARE, len(points))

    def search(start: int) -> tuple[np.ndarray, np.ndarray]:
        block = queries[start : start + _ROWS]
        moved = (block - center).astype(np.float32)
        best = np.full((len(block), proposed), np.inf, np.float32)
        candidates = np.zeros(best.shape, np.int32)
        for first, product in tiles.items():
            _propose(product(moved), half_norms[first : first + _COLUMNS], first, best, candidates)
        exact = _distances(block, points, candidates)
        order = np.lexsort((candidates, exact))[:, :count]
        return np.take_along_axis(candidates, order, 1), np.take_along_axis(exact, order, 1)

    cores = torch.get_num_threads()
    with ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        indices, distances = zip(*pool.map(search, range(0, len(queries), _ROWS)), strict=True)
    torch.set_num_threads(cores)
    return np.concatenate(indices), np.concatenate(distances).astype(np.float32)


@njit(cache=True, nogil=True)
def _propose(
    products: np.ndarray, half_norms: np.ndarray, first: int, best: np.ndarray, columns: np.ndarray
) -> None:
    """Keep each row's smallest values in `best`, in rising order, and their `columns`."""
    last = best.shape[1] - 1
    for row in range(len(products)):
        for start in range(0, len(half_norms), _RUN):
            norms, run = half_norms[start : start + _RUN], products[row, start : start + _RUN]
            # Nearly every run holds nothing better, which vector instructions find at once.
            worst, better = best[row, last], False
            for i in range(len(run)):
                better |= norms[i] - run[i] < worst
            for i in range(len(run) if better else 0):
                value, slot = norms[i] - run[i], last
                if value < best[row, last]:
                    while slot and value < best[row, slot - 1]:
                        best[row, slot], columns[row, slot] = (
                            best[row, slot - 1],
                            columns[row, slot - 1],
                        )
                        slot -= 1
                    best[row, slot], columns[row, slot] = value, first + start + i


@njit(cache=True, nogil=True)
def _distances(queries: np.ndarray, points: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    exact = np.zeros(candidates.shape)
    for row in range(len(queries)):
        for slot in range(candidates.shape[1]):
            total = 0.0
            for axis in range(points.shape[1]):
                total += (queries[row, axis] - points[candidates[row, slot], axis]) ** 2
            exact[row, slot] = np.sqrt(total)
    return exact
