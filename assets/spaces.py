"""Loading stored vectors, and fitting further UMAP spaces to them for the checks."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from topology_recovery.assets.step import Step
from topology_recovery.resources import checkpoints
from topology_recovery.resources.tables import Query

SPACE_SETTINGS = [
    "study.seed",
    "topology.neighbors",
    "topology.min_dist",
    "topology.seeds",
    "topology.fit_sample",
    "topology.max_points",
]


def stream_vectors(
    step: Step, model_id: str, hashes: np.ndarray, task: str
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of places in `hashes`, with the stored vectors of those texts."""
    wanted = Query(
        "FROM unnest(?::UBIGINT[]) WITH ORDINALITY AS t(text_hash, place)", [hashes.tolist()]
    )
    for rows, vectors in checkpoints.vectors(step.warehouse, model_id, wanted, task):
        yield rows["place"].to_numpy() - 1, vectors


def load_vectors(step: Step, model_id: str, hashes: np.ndarray) -> np.ndarray:
    places, vectors = zip(*stream_vectors(step, model_id, hashes, "Loading vectors"), strict=True)
    return np.concatenate(vectors)[np.argsort(np.concatenate(places))]


def sample_texts(posts: pl.DataFrame, size: int) -> np.ndarray:
    """Hashes are as good as random, so the smallest are a sample that no ordering can change."""
    return posts["text_hash"].unique().sort().head(size).to_numpy()


class Space:
    """The neighbours of some posts, found once for any number of layouts.

    UMAP is fitted on a sample of `fit_on`, and the other posts are placed, as in the main graph.
    """

    def __init__(
        self, step: Step, model_id: str, posts: pl.DataFrame, fit_on: pl.DataFrame, neighbors: int
    ) -> None:
        from topology_recovery.topology.neighbors import nearest
        from topology_recovery.topology.projection import PLACEMENT_NEIGHBORS, neighbor_graph

        self._hashes, self._text_of_post = np.unique(posts["text_hash"], return_inverse=True)
        fitted = sample_texts(fit_on, step.settings.topology.fit_sample)
        self._is_fitted = np.isin(self._hashes, fitted)
        self._vectors = load_vectors(step, model_id, fitted)
        self._graph = neighbor_graph(self._vectors, neighbors)
        others = np.flatnonzero(~self._is_fitted)
        self._nearest = [
            (others[places], nearest(vectors, self._vectors, PLACEMENT_NEIGHBORS))
            for places, vectors in stream_vectors(
                step, model_id, self._hashes[others], "Placing posts"
            )
        ]

    def positions(self, neighbors: int, min_dist: float, seeds: Sequence[int]) -> np.ndarray:
        """(posts, seeds, 3)."""
        from topology_recovery.topology.projection import layouts, place

        fitted = np.stack(list(layouts(self._vectors, self._graph, neighbors, min_dist, seeds)), 1)
        positions = np.empty((len(self._hashes), len(seeds), 3), np.float32)
        positions[self._is_fitted] = fitted
        for texts, found in self._nearest:
            positions[texts] = place(found, fitted)
        return positions[self._text_of_post]


def features_in_new_space(
    step: Step, model_id: str, posts: pl.DataFrame, fit_on: pl.DataFrame
) -> pl.DataFrame:
    """LP, FI and SRV under the study's own UMAP settings."""
    from topology_recovery.validation.robustness import paper_features

    chosen, first = step.settings.topology, step.settings.study.seed
    space = Space(step, model_id, posts, fit_on, chosen.neighbors)
    positions = space.positions(
        chosen.neighbors, chosen.min_dist, range(first, first + chosen.seeds)
    )
    return paper_features(posts, positions, chosen.max_points)
