"""Vietoris-Rips persistence (section 3.3), with coefficients mod 2."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl
from gudhi.sklearn.rips_persistence import RipsPersistence

from topology_recovery.progress import Advance
from topology_recovery.topology.trajectories import each_trajectory

MAX_POINTS = 500
_CLOUDS_AT_ONCE = 500


class Diagram(NamedTuple):
    """`bars[d]` is (bars, 2) of birth and death in dimension d; one H0 bar never dies.

    `error_bound` bounds the bottleneck distance to the diagram of all the points.
    """

    bars: list[np.ndarray]
    error_bound: float


def farthest_points(points: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """A greedy subsample, and the farthest that any point is from it."""
    chosen = [0]
    gaps = np.linalg.norm(points - points[0], axis=1)
    while len(chosen) < count:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return points[chosen], float(gaps.max())


def rips_diagrams(
    clouds: Sequence[np.ndarray], max_points: int = MAX_POINTS, max_dimension: int = 2
) -> list[Diagram]:
    """The diagram of each cloud (points, axes). An edge enters at its length."""
    samples = [
        farthest_points(cloud, max_points) if len(cloud) > max_points else (cloud, 0.0)
        for cloud in clouds
    ]
    rips = RipsPersistence(range(max_dimension + 1), homology_coeff_field=2, n_jobs=-1)
    found = rips.fit_transform([points for points, _ in samples])
    return [Diagram(bars, 2 * gap) for bars, (_, gap) in zip(found, samples, strict=True)]


def persistence_diagrams(
    trajectories: pl.DataFrame, max_points: int = MAX_POINTS, advance: Advance = lambda _: None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The bars of every trajectory, and the error bounds of those that were subsampled."""
    frames, bounds = [], []
    waiting = each_trajectory(trajectories)
    while batch := list(islice(waiting, _CLOUDS_AT_ONCE)):
        diagrams = rips_diagrams([trajectory.points for trajectory in batch], max_points)
        parts = [bars for diagram in diagrams for bars in diagram.bars]
        part = np.repeat(np.arange(len(parts)), [len(bars) for bars in parts])
        birth, death = np.concatenate(parts).T
        owners = pl.DataFrame([t[:2] for t in batch], ["user_id", "seed"], orient="row")
        frames.append(owners[part // 3].with_columns(dimension=part % 3, birth=birth, death=death))
        bounds += [
            (trajectory.user_id, trajectory.seed, diagram.error_bound)
            for trajectory, diagram in zip(batch, diagrams, strict=True)
            if len(trajectory.points) > max_points
        ]
        advance(sum(len(trajectory.points) for trajectory in batch))
    schema = {"user_id": pl.String, "seed": pl.Int64, "error_bound": pl.Float64}
    return pl.concat(frames), pl.DataFrame(bounds, pl.Schema(schema), orient="row")
