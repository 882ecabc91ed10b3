"""Embeddings to 3-D: one UMAP for the corpus, and a rule that places further posts in it."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np
from numba import njit

from topology_recovery.errors import NotEnoughData
from topology_recovery.fits import Arrays
from topology_recovery.progress import Advance
from topology_recovery.topology.neighbors import nearest

PLACEMENT_NEIGHBORS = 15
_PLACEMENT_STEPS = 10

Graph = tuple[np.ndarray, np.ndarray]


def require_texts(count: int, neighbors: int) -> None:
    needed = 2 * max(neighbors, PLACEMENT_NEIGHBORS)
    if count < needed:
        raise NotEnoughData(
            f"The cohort has {count} distinct texts; the projection needs {needed}."
        )


def neighbor_graph(vectors: np.ndarray, neighbors: int) -> Graph:
    """Each row's nearest rows, itself first. A wider graph serves any smaller `neighbors`."""
    require_texts(len(vectors), neighbors)
    indices, distances = nearest(vectors, vectors, max(neighbors, PLACEMENT_NEIGHBORS + 1))
    # Texts that differ only in case share a vector, and a twin can then sort before the row.
    own = np.arange(len(vectors))
    twins = indices[:, 0] != own
    indices[twins] = np.where(
        indices[twins] == own[twins, None], indices[twins, :1], indices[twins]
    )
    indices[:, 0] = own
    return indices, distances


def layouts(
    vectors: np.ndarray, graph: Graph, neighbors: int, min_dist: float, seeds: Sequence[int]
) -> Iterator[np.ndarray]:
    """A UMAP layout (texts, 3) for each seed, all from one neighbour graph."""
    from umap import UMAP

    for seed in seeds:
        shared = tuple(np.ascontiguousarray(part[:, :neighbors]).copy() for part in graph)
        reducer = UMAP(
            n_neighbors=neighbors,
            n_components=3,
            min_dist=min_dist,
            random_state=seed,
            init="pca",  # a common start, so that seeds agree on the overall shape and its axes
            precomputed_knn=shared,
            compatibility_layout=False,  # this optimiser is parallel and yet reproducible
        )
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            layout = reducer.fit_transform(vectors)
        yield layout


def fit_projection(
    vectors: np.ndarray, neighbors: int, min_dist: float, seeds: Sequence[int], advance: Advance
) -> Arrays:
    """`positions` (texts, seeds, 3), and `far`: 95% of the texts have a neighbour that near."""
    graph, positions = neighbor_graph(vectors, neighbors), []
    for layout in layouts(vectors, graph, neighbors, min_dist, seeds):
        positions.append(layout)
        advance(1)
    return {"positions": np.stack(positions, 1), "far": np.quantile(graph[1][:, 1], 0.95)}


def place(neighbors: Graph, fitted: np.ndarray) -> np.ndarray:
    """Positions (texts, seeds, 3) from texts' nearest fitted texts, at `fitted` (fitted, seeds, 3).

    A plain mean would drop a post into the void between two clusters of its neighbours. This
    starts at the neighbour that has most of the others around it, and climbs to where they are
    densest under UMAP's heavy-tailed kernel.
    """
    indices, distances = (part[:, :PLACEMENT_NEIGHBORS] for part in neighbors)
    excess = distances.astype(np.float64) - distances[:, :1]
    pull = np.exp(-2 * excess / np.maximum(excess.mean(axis=1, keepdims=True), 1e-12))
    return _climb(np.ascontiguousarray(indices), pull, np.ascontiguousarray(fitted))


@njit(cache=True, nogil=True)
def _climb(indices: np.ndarray, pull: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    placed = np.empty((len(indices), fitted.shape[1], 3), np.float32)
    around = np.empty((indices.shape[1], 3))
    for text in range(len(indices)):
        for seed in range(fitted.shape[1]):
            for n in range(len(around)):
                for axis in range(3):
                    around[n, axis] = fitted[indices[text, n], seed, axis]
            most, x, y, z = -1.0, 0.0, 0.0, 0.0
            for start in range(len(around)):
                at = around[start, 0], around[start, 1], around[start, 2]
                support = 0.0
                for n in range(len(around)):
                    support += pull[text, n] * _kernel(around, n, *at)
                if support > most:
                    most, (x, y, z) = support, at
            for _ in range(_PLACEMENT_STEPS):
                total = sum_x = sum_y = sum_z = 0.0
                for n in range(len(around)):
                    weight = pull[text, n] * _kernel(around, n, x, y, z) ** 2
                    total += weight
                    sum_x += weight * around[n, 0]
                    sum_y += weight * around[n, 1]
                    sum_z += weight * around[n, 2]
                x, y, z = sum_x / total, sum_y / total, sum_z / total
            placed[text, seed, 0], placed[text, seed, 1], placed[text, seed, 2] = x, y, z
    return placed


@njit(cache=True, nogil=True)
def _kernel(around: np.ndarray, n: int, x: float, y: float, z: float) -> float:
    square = (around[n, 0] - x) ** 2 + (around[n, 1] - y) ** 2 + (around[n, 2] - z) ** 2
    return float(1 / (1 + 4 * square))
