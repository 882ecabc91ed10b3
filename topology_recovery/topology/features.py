"""The per-person measures: the paper's equations 1 to 3, and those that stand beside them.

Tables, statistics, the report and the explorer take each measure from its declaration here.
Since `status` loads this module, SciPy and numba are imported where they are used.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from topology_recovery.topology.trajectories import CENTER_POSTS

SHORTEST_GAP_DAYS = 1.0


@dataclass(frozen=True)
class Journey:
    """What a measure is computed from: one user's posts under one seed."""

    user_id: str
    points: np.ndarray  # (posts, axes), in order of posting
    days: np.ndarray  # (posts,)
    loops: np.ndarray  # (bars, 2): the births and deaths of H1

    @cached_property
    def trend_and_z(self) -> tuple[float, float]:
        from topology_recovery.topology.order import distance_trend

        return distance_trend(self.points, self.days)

    @cached_property
    def return_rate_and_z(self) -> tuple[float, float]:
        from topology_recovery.topology.order import return_rate

        return return_rate(self.points)


@dataclass(frozen=True)
class Measure:
    """A column of `topological_features`. `compute` gives NaN where it is undefined.

    A user's value is the mean over the seeds. One without `compute` depends on other users too.
    """

    name: str
    title: str
    meaning: str
    unit: str
    compute: Callable[[Journey], float] | None
    is_reported: bool = True  # whether it is tested against the label, and shown
    abbreviation: str = ""
    floor: float = -np.inf  # the least that it can be, where a histogram starts

    @property
    def description(self) -> str:
        return f"{self.title} ({self.unit}): {self.meaning}"


def loop_persistence(loops: np.ndarray) -> float:
    """Equation 1: the total length of the H1 bars (bars, 2). No loop gives 0."""
    return float((loops[:, 1] - loops[:, 0]).sum())


def flare_index(points: np.ndarray) -> float:
    """Equation 2: the convex hull's share of the axis-aligned bounding box. NaN if flat.

    In more than three axes a few dozen posts span no volume, so it is then taken in the points'
    own first three principal axes.
    """
    from scipy.spatial import ConvexHull, QhullError

    if points.shape[1] != 3:
        points = in_principal_axes(points)
    try:
        return float(ConvexHull(points).volume / np.ptp(points, axis=0).prod())
    except QhullError:
        return np.nan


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


LOOP_PERSISTENCE = Measure(
    "loop_persistence",
    "Loop Persistence",
    "total length of the H1 bars",
    "distance",
    lambda journey: loop_persistence(journey.loops),
    abbreviation="LP",
    floor=0.0,
)
FLARE_INDEX = Measure(
    "flare_index",
    "Flare Index",
    "convex hull over bounding box",
    "share of volume",
    lambda journey: flare_index(journey.points),
    abbreviation="FI",
    floor=0.0,
)
RECOVERY_VELOCITY = Measure(
    "recovery_velocity",
    "Semantic Recovery Velocity",
    "mean change in distance from the start",
    "distance per day",
    lambda journey: recovery_velocity(journey.points, journey.days),
    abbreviation="SRV",
)
# Only these enter the classifiers, the temporal holdout and the experiments.
PAPER_MEASURES = (LOOP_PERSISTENCE, FLARE_INDEX, RECOVERY_VELOCITY)
FEATURES = tuple(measure.name for measure in PAPER_MEASURES)

# By the measure that each one adjusts.
SIZE_ADJUSTED = {
    measure.name: Measure(
        f"{measure.name}_adjusted",
        f"{measure.title}, size-adjusted",
        "rank among users with as many posts",
        "percentile, 0 to 1",
        compute=None,
    )
    for measure in (LOOP_PERSISTENCE, FLARE_INDEX)
}

FURTHER_MEASURES = (
    Measure(
        "principal_flare_index",
        "Flare Index, rotation-free",
        "convex hull over bounding box, in the trajectory's own principal axes",
        "share of volume",
        lambda journey: flare_index(in_principal_axes(journey.points)),
    ),
    Measure(
        "distance_trend",
        "Distance trend",
        "slope of distance from the start",
        "distance per day",
        lambda journey: journey.trend_and_z[0],
        is_reported=False,
    ),
    Measure(
        "distance_trend_z",
        "Distance trend",
        "slope of distance from the start, against shuffles of the user's own posts",
        "z-score",
        lambda journey: journey.trend_and_z[1],
    ),
    Measure(
        "return_rate",
        "Return rate",
        "posts that come back to a place they had left",
        "share of posts",
        lambda journey: journey.return_rate_and_z[0],
        is_reported=False,
    ),
    Measure(
        "return_rate_z",
        "Return rate",
        "posts that come back to a place they had left, against shuffles of the user's own posts",
        "z-score",
        lambda journey: journey.return_rate_and_z[1],
    ),
)

MEASURES = (*PAPER_MEASURES, *SIZE_ADJUSTED.values(), *FURTHER_MEASURES)


def measures_in(columns: Collection[str]) -> list[Measure]:
    """Those that a table holds. An older release lacks the measures that were added since."""
    return [measure for measure in MEASURES if measure.name in columns]


def reported_in(columns: Collection[str]) -> list[Measure]:
    return [measure for measure in measures_in(columns) if measure.is_reported]
