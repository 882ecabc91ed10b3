"""Loop Persistence, Flare Index and Semantic Recovery Velocity (equations 1 to 3)."""

import numpy as np
import polars as pl
from scipy.spatial import ConvexHull, QhullError

from topology_recovery.progress import Advance
from topology_recovery.topology.order import CENTER_POSTS, distance_trend, return_rate
from topology_recovery.topology.trajectories import each_trajectory

FEATURES = ("loop_persistence", "flare_index", "recovery_velocity")
SHORTEST_GAP_DAYS = 1.0


def loop_persistence(loops: np.ndarray) -> float:
    """Equation 1: the total length of the H1 bars (bars, 2). No loop gives 0."""
    return float((loops[:, 1] - loops[:, 0]).sum())


def hull_volume(points: np.ndarray) -> float:
    """NaN for points that span no volume."""
    try:
        return float(ConvexHull(points).volume)
    except QhullError:
        return np.nan


def flare_index(points: np.ndarray) -> float:
    """Equation 2: the convex hull's share of the axis-aligned bounding box. NaN if flat."""
    return float(np.float64(hull_volume(points)) / np.ptp(points, axis=0).prod())


def in_principal_axes(points: np.ndarray) -> np.ndarray:
    """The points along their own first three principal axes, which no rotation changes."""
    left, sizes, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    spanned = (left * np.where(sizes > 1e-9 * sizes[0], sizes, 0))[:, :3]
    return np.pad(spanned, [(0, 0), (0, 3 - spanned.shape[1])])


def distances_from_start(points: np.ndarray) -> np.ndarray:
    """Each post's distance from the centre of the first five, the paper's "trauma center"."""
    return np.asarray(np.linalg.norm(points - points[:CENTER_POSTS].mean(axis=0), axis=1))


def recovery_velocity(points: np.ndarray, days: np.ndarray) -> float:
    """Equation 3: the mean change per day in distance from the start, after the first five posts.

    Gaps are floored at one day, or two posts in a minute would decide the result.
    """
    if len(points) <= CENTER_POSTS:
        return np.nan
    changes = np.diff(distances_from_start(points)) / np.maximum(np.diff(days), SHORTEST_GAP_DAYS)
    return float(changes[CENTER_POSTS - 1 :].mean())


def features_by_seed(
    trajectories: pl.DataFrame, diagrams: pl.DataFrame, advance: Advance = lambda _: None
) -> pl.DataFrame:
    """The features of each user under each seed, null where they are undefined."""
    loops = diagrams.filter(dimension=1).group_by("user_id", "seed").agg("birth", "death")
    bars = {(u, s): np.array([births, deaths]).T for u, s, births, deaths in loops.rows()}
    rows = []
    for user_id, seed, points, days in each_trajectory(trajectories):
        flare, reason = flare_index(points), None
        if np.isnan(flare):
            few = len(np.unique(points, axis=0)) < 4
            reason = "fewer than four distinct points" if few else "points lie in a plane"
        trend, returns = distance_trend(points, days), return_rate(points)
        rows.append(
            {
                "user_id": user_id,
                "seed": seed,
                "point_count": len(points),
                "loop_persistence": loop_persistence(bars.get((user_id, seed), np.empty((0, 2)))),
                "flare_index": flare,
                "recovery_velocity": recovery_velocity(points, days),
                "principal_flare_index": flare_index(in_principal_axes(points)),
                "distance_trend": trend[0],
                "distance_trend_z": trend[1],
                "return_rate": returns[0],
                "return_rate_z": returns[1],
                "flare_null_reason": reason,
            }
        )
        advance(len(points))
    return pl.DataFrame(rows, schema_overrides={"flare_null_reason": pl.String}).fill_nan(None)


def mean_over_seeds(by_seed: pl.DataFrame) -> pl.DataFrame:
    """One row per user, with the standard deviation over seeds of the paper's three features."""
    return by_seed.group_by("user_id", maintain_order=True).agg(
        pl.col("point_count").first(),
        # Sorted, since Polars otherwise adds in varying order, which changes the last digit.
        pl.col(pl.Float64).sort().mean(),
        pl.col(FEATURES).sort().std().name.suffix("_sd"),
        pl.when(pl.col("flare_index").count() == 0).then(pl.col("flare_null_reason").first()),
    )
