"""Vietoris-Rips persistence (section 3.3), with coefficients mod 2."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import polars as pl

from topology_recovery.machine import usable_cores
from topology_recovery.progress import Advance
from topology_recovery.topology.collapse import collapsed_edges
from topology_recovery.topology.trajectories import each_trajectory

MAX_POINTS = 500
_POINTS_AT_ONCE = 4000


class Diagram(NamedTuple):
    """`bars[d]` is (bars, 2) of birth and death in dimension d; one H0 bar never dies.

    `error_bound` bounds the bottleneck distance to the diagram of all the points.
    """

    bars: list[np.ndarray]
    error_bound: float


def farthest_points(points: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """A greedy subsample, and the farthest that any point is from it."""
    if len(points) <= count:
        return points, 0.0
    sample = [0]
    gaps = np.linalg.norm(points - points[0], axis=1)
    while len(sample) < count:
        sample.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(points - points[sample[-1]], axis=1))
    return points[sample], float(gaps.max())


class Bars(NamedTuple):
    """The bars of several clouds, by cloud, dimension, birth and death."""

    cloud: np.ndarray
    dimension: np.ndarray
    birth: np.ndarray
    death: np.ndarray
    error_bounds: np.ndarray  # (clouds,)


def _reduce(clouds: Sequence[np.ndarray], max_dimension: int) -> np.ndarray:
    """Rows of cloud, dimension, birth and death.

    A call to gudhi costs more than a small cloud does, so the clouds go in as one graph of many
    components. An edge's value there is its serial number, which gives back its cloud and length.
    """
    from gudhi.sklearn.rips_persistence import RipsPersistence
    from scipy.sparse import coo_matrix

    ends, lengths = zip(*map(collapsed_edges, clouds), strict=True)
    owner = np.repeat(np.arange(len(clouds)), [len(part) for part in lengths])
    first = np.cumsum([0, *map(len, clouds)])
    u, v = (np.concatenate(ends) + first[owner, None]).T
    graph = coo_matrix((np.arange(1.0, len(u) + 1), (u, v)), shape=(first[-1],) * 2)
    rips = RipsPersistence(
        range(max_dimension + 1),
        input_type="distance coo_matrix",
        num_collapses=0,
        homology_coeff_field=2,
    )
    length = np.concatenate([[0.0], *lengths])
    rows = [np.column_stack(np.broadcast_arrays(np.arange(len(clouds)), 0, 0, np.inf))]
    for dimension, bars in enumerate(rips.fit_transform([graph])[0]):
        born, dead = bars[np.isfinite(bars[:, 1])].astype(int).T
        columns = np.broadcast_arrays(owner[dead - 1], dimension, length[born], length[dead])
        rows.append(np.column_stack(columns)[length[born] < length[dead]])
    all_rows = np.concatenate(rows)
    return all_rows[np.lexsort(all_rows.T[::-1])]


def rips_bars(
    clouds: Sequence[np.ndarray],
    max_points: int = MAX_POINTS,
    max_dimension: int = 2,
    advance: Advance = lambda _: None,
) -> Bars:
    """Of clouds (points, axes). An edge enters at its length. `advance` is told of points done."""

    def work(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        samples = [
            farthest_points(np.ascontiguousarray(clouds[i], float), max_points) for i in batch
        ]
        rows = _reduce([points for points, _ in samples], max_dimension)
        rows[:, 0] += batch[0]
        advance(sizes[batch].sum())
        return rows, np.array([2 * gap for _, gap in samples])

    sizes = np.array([len(cloud) for cloud in clouds])
    cuts = np.flatnonzero(np.diff(sizes.cumsum() // _POINTS_AT_ONCE)) + 1
    with ThreadPoolExecutor(usable_cores()) as pool:
        rows, bounds = zip(*pool.map(work, np.split(np.arange(len(clouds)), cuts)), strict=True)
    cloud, dimension, birth, death = np.concatenate(rows).T
    return Bars(cloud.astype(int), dimension.astype(int), birth, death, np.concatenate(bounds))


def rips_diagrams(
    clouds: Sequence[np.ndarray], max_points: int = MAX_POINTS, max_dimension: int = 2
) -> list[Diagram]:
    """The same, as a diagram for each cloud."""
    bars, depth = rips_bars(clouds, max_points, max_dimension), max_dimension + 1
    cuts = np.searchsorted(bars.cloud * depth + bars.dimension, np.arange(1, len(clouds) * depth))
    parts = np.split(np.column_stack([bars.birth, bars.death]), cuts)
    return [
        Diagram(parts[cloud * depth : (cloud + 1) * depth], float(bound))
        for cloud, bound in enumerate(bars.error_bounds)
    ]


def persistence_diagrams(
    trajectories: pl.DataFrame, max_points: int = MAX_POINTS, advance: Advance = lambda _: None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The bars of every trajectory, and the error bounds of those that were subsampled."""
    users, seeds, clouds, _ = zip(*each_trajectory(trajectories), strict=True)
    owners = pl.DataFrame({"user_id": users, "seed": seeds})
    bars = rips_bars(clouds, max_points, advance=advance)
    subsampled = np.array([len(cloud) > max_points for cloud in clouds])
    return (
        owners[bars.cloud].with_columns(
            dimension=bars.dimension, birth=bars.birth, death=bars.death
        ),
        owners.with_columns(error_bound=bars.error_bounds).filter(subsampled),
    )
