"""Betti curves: how many components, loops and voids there are, over scale and over time."""

import numpy as np
import polars as pl

from topology_recovery.topology.persistence import rips_bars
from topology_recovery.topology.trajectories import each_trajectory

SCALES = 25
WINDOW_POSTS = 10
WINDOW_STEP = 3


def betti_numbers(bars: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The number of bars (bars, 2) with birth <= scale < death, at each scale."""
    born, dead = (np.searchsorted(np.sort(ends), scales, "right") for ends in bars.T)
    return born - dead


def scale_grid(diagrams: pl.DataFrame) -> np.ndarray:
    """From 0 to where 99% of the study's finite bars have ended."""
    deaths = diagrams["death"].filter(diagrams["death"].is_finite())
    return np.linspace(0, deaths.quantile(0.99) or 1.0, SCALES)


def curves_over_scale(diagrams: pl.DataFrame, scales: np.ndarray) -> pl.DataFrame:
    """Per user and scale: betti_0, betti_1 and betti_2, as means over the seeds."""
    users = diagrams["user_id"].unique().sort()
    user = diagrams["user_id"].rank("dense").to_numpy() - 1
    changes = np.zeros((3, len(users), len(scales) + 1))
    for column, sign in (("birth", 1), ("death", -1)):
        first = np.searchsorted(scales, diagrams[column].to_numpy())
        np.add.at(changes, (diagrams["dimension"].to_numpy(), user, first), sign)
    curves = changes.cumsum(axis=2)[..., :-1] / diagrams["seed"].n_unique()
    return pl.DataFrame(
        {
            "user_id": users.gather(np.arange(len(users)).repeat(len(scales))),
            "scale": np.tile(scales, len(users)),
            **{f"betti_{dimension}": curve.ravel() for dimension, curve in enumerate(curves)},
        }
    )


def curves_over_time(trajectories: pl.DataFrame, scales: np.ndarray) -> pl.DataFrame:
    """Sliding windows of ten posts, under one seed, at the scale where they have most loops."""
    windows, clouds = [], []
    for user_id, _, points, days in each_trajectory(trajectories):
        last = max(0, len(points) - WINDOW_POSTS)
        for start in sorted({*range(0, last, WINDOW_STEP), last}):
            clouds.append(points[start : start + WINDOW_POSTS])
            windows.append((user_id, days[start], days[start + len(clouds[-1]) - 1]))
    bars = rips_bars(clouds, max_dimension=1)
    is_loop = bars.dimension == 1
    loops = np.column_stack([bars.birth, bars.death])[is_loop]
    scale = scales[betti_numbers(loops, scales).argmax()]
    alive = (bars.birth <= scale) & (scale < bars.death)
    return pl.DataFrame(windows, ["user_id", "first_day", "last_day"], orient="row").with_columns(
        scale=scale,
        betti_0=np.bincount(bars.cloud[alive & ~is_loop], minlength=len(clouds)),
        betti_1=np.bincount(bars.cloud[alive & is_loop], minlength=len(clouds)),
        loop_persistence=np.bincount(bars.cloud[is_loop], np.diff(loops)[:, 0], len(clouds)),
    )


def betti_tables(
    diagrams: pl.DataFrame, trajectories: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`betti_curves` and `betti_windows`. Of the trajectories, only the first seed's are used."""
    scales, first_seed = scale_grid(diagrams), trajectories.filter(pl.col("seed") == pl.min("seed"))
    return curves_over_scale(diagrams, scales), curves_over_time(first_seed, scales)
