"""Section 4.4: the paper's three features under other spaces, and how they go with the label."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from topology_recovery.topology.features import (
    FEATURES,
    flare_index,
    in_principal_axes,
    loop_persistence,
    recovery_velocity,
)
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
        for texts, found in self.placed:
            positions[texts] = place(found, fitted)
        return positions[self.text_of_post]

    def features(
        self, neighbors: int, min_dist: float, seeds: Sequence[int], max_points: int
    ) -> pl.DataFrame:
        return paper_features(self.posts, self.positions(neighbors, min_dist, seeds), max_points)


def paper_features(posts: pl.DataFrame, positions: np.ndarray, max_points: int) -> pl.DataFrame:
    """LP, FI and SRV per user, as means over the seeds.

    `posts` has user_id and day, by user and in order; `positions` is (posts, seeds, axes). With
    more than three axes a few dozen posts span no volume, so FI is then taken in each
    trajectory's own first three principal axes.
    """
    starts = np.flatnonzero(posts["user_id"].is_first_distinct())
    days, rows = np.split(posts["day"].to_numpy(), starts[1:]), []
    for seed in range(positions.shape[1]):
        clouds = np.split(positions[:, seed].astype(np.float64), starts[1:])
        diagrams = rips_diagrams(clouds, max_points, max_dimension=1)
        for user, cloud, day, diagram in zip(
            posts["user_id"].gather(starts), clouds, days, diagrams, strict=True
        ):
            flare = flare_index(cloud if cloud.shape[1] == 3 else in_principal_axes(cloud))
            rows.append(
                (user, loop_persistence(diagram.bars[1]), flare, recovery_velocity(cloud, day))
            )
    by_seed = pl.DataFrame(rows, ["user_id", *FEATURES], orient="row").fill_nan(None)
    return by_seed.group_by("user_id", maintain_order=True).agg(pl.all().sort().mean())


def label_correlations(users: pl.DataFrame, features: pl.DataFrame) -> list[dict[str, object]]:
    """Each feature's correlation with `improved`, plain and adjusted for activity."""
    joined = users.select("user_id", "improved", "post_count", "span_days").join(
        features, "user_id", maintain_order="left"
    )
    kept = ("feature", "adjusted", "estimate", "low", "high", "p_value")
    found = (row for row in associations(joined, FEATURES) if row["statistic"] == "correlation")
    return [{key: row[key] for key in kept} for row in found if not np.isnan(row["estimate"])]
