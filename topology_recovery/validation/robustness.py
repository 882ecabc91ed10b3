"""Section 4.4: the paper's three features under other spaces, and how they go with the label."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl
from sklearn.decomposition import PCA

from topology_recovery.topology.feature_tables import measure_journeys
from topology_recovery.topology.features import FEATURES, PAPER_MEASURES, Journey
from topology_recovery.topology.persistence import rips_diagrams
from topology_recovery.topology.projection import Graph, layouts, place
from topology_recovery.validation.associations import associations

GRID_NEIGHBORS = (10, 15, 20, 25, 30)
UMAP_GRID = list(product(GRID_NEIGHBORS, (0.05, 0.1, 0.15, 0.2, 0.25), range(5)))
PCA_VARIANCE = 0.95


@dataclass(frozen=True)
class Space:
    """The neighbours of some posts, found once for any number of layouts.

    UMAP is fitted on a sample of their texts, and the others are placed, as in the main graph.
    """

    posts: pl.DataFrame
    text_of_post: np.ndarray  # (posts,) places among the distinct texts
    is_fitted: np.ndarray  # (texts,)
    vectors: np.ndarray  # (fitted, width)
    graph: Graph
    placed: Sequence[tuple[np.ndarray, Graph]]  # batches of other texts, with their nearest fitted

    def positions(self, neighbors: int, min_dist: float, seeds: Sequence[int]) -> np.ndarray:
        """(posts, seeds, 3)."""
        fitted = np.stack(list(layouts(self.vectors, self.graph, neighbors, min_dist, seeds)), 1)
        positions = np.empty((len(self.is_fitted), len(seeds), 3), np.float32)
        positions[self.is_fitted] = fitted
        for texts, nearest_fitted in self.placed:
            positions[texts] = place(nearest_fitted, fitted)
        return positions[self.text_of_post]

    def features(
        self, neighbors: int, min_dist: float, seeds: Sequence[int], max_points: int
    ) -> pl.DataFrame:
        return paper_features(self.posts, self.positions(neighbors, min_dist, seeds), max_points)


def pca_positions(
    sample: np.ndarray, batches: Iterable[tuple[np.ndarray, np.ndarray]], posts: int
) -> np.ndarray:
    """(posts, 1, axes), in the sample's principal axes. A batch has posts' places and vectors."""
    pca = PCA(PCA_VARIANCE, svd_solver="covariance_eigh").fit(sample)
    positions = np.empty((posts, 1, pca.n_components_), np.float32)
    for places, vectors in batches:
        positions[places, 0] = pca.transform(vectors)
    return positions


def paper_features(posts: pl.DataFrame, positions: np.ndarray, max_points: int) -> pl.DataFrame:
    """LP, FI and SRV per user, as means over the seeds.

    `posts` has user_id and day, by user and in order; `positions` is (posts, seeds, axes).
    """
    starts = np.flatnonzero(posts["user_id"].is_first_distinct())
    users, days = posts["user_id"].gather(starts), np.split(posts["day"].to_numpy(), starts[1:])

    def journeys() -> Iterator[Journey]:
        for seed in range(positions.shape[1]):
            clouds = np.split(positions[:, seed].astype(np.float64), starts[1:])
            diagrams = rips_diagrams(clouds, max_points, max_dimension=1)
            yield from map(Journey, users, clouds, days, (diagram.bars[1] for diagram in diagrams))

    return measure_journeys(journeys(), PAPER_MEASURES).select("user_id", *FEATURES)


def label_correlations(users: pl.DataFrame, features: pl.DataFrame) -> list[dict[str, object]]:
    """Each feature's correlation with `improved`, plain and adjusted for activity."""
    joined = users.select("user_id", "improved", "post_count", "span_days").join(
        features, "user_id", maintain_order="left"
    )
    kept = ("feature", "adjusted", "estimate", "low", "high", "p_value")
    rows = (row for row in associations(joined, FEATURES) if row["statistic"] == "correlation")
    return [{key: row[key] for key in kept} for row in rows if not np.isnan(row["estimate"])]
