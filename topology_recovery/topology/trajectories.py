"""Walking through a table of trajectories."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

CENTER_POSTS = 5  # a trajectory starts at the centre of its first posts


class Trajectory(NamedTuple):
    user_id: str
    seed: int
    points: np.ndarray  # (posts, 3), in order of posting
    days: np.ndarray  # (posts,)


def each_trajectory(trajectories: pl.DataFrame) -> Iterator[Trajectory]:
    """From a frame with user_id, seed, step, day, x, y and z, by user and then seed."""
    ordered = trajectories.sort("user_id", "seed", "step")
    points = np.ascontiguousarray(ordered.select("x", "y", "z").to_numpy(), np.float64)
    days = ordered["day"].to_numpy()
    start = 0
    for user_id, seed, size in (
        ordered.group_by("user_id", "seed", maintain_order=True).len().rows()
    ):
        yield Trajectory(user_id, seed, points[start : start + size], days[start : start + size])
        start += size
