"""Histogram bins that count everyone, and single out nobody."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from topology_recovery.privacy import SMALLEST_CELL

OUTER_SHARE = 0.02  # of the values at each end, which get no bins of their own
OPEN_WIDTH = 0.25  # at which an open bin is drawn, as a share of the closed bins' span


@dataclass(frozen=True)
class Bins:
    """`counts` is (groups, bins). A bin holds its lower edge, and an open end is infinite."""

    edges: np.ndarray
    counts: np.ndarray

    @property
    def open_below(self) -> bool:
        return bool(np.isinf(self.edges[0]))

    @property
    def open_above(self) -> bool:
        return bool(np.isinf(self.edges[-1]))

    @property
    def drawn_edges(self) -> np.ndarray:
        """An open bin gets a nominal width, since its true one ends at somebody's value."""
        closed = self.edges[np.isfinite(self.edges)]
        width = OPEN_WIDTH * (np.ptp(closed) or abs(closed[0]) or 1)
        return np.asarray(np.clip(self.edges, closed[0] - width, closed[-1] + width))


def _round_edges(values: np.ndarray, most_bins: int) -> np.ndarray:
    """Even steps of 1, 2 or 5 times a power of ten, over the bulk of the values."""
    ordered = np.sort(values)
    outer = max(SMALLEST_CELL - 1, int(OUTER_SHARE * len(ordered)))
    low, high = sorted([ordered[outer], ordered[-1 - outer]])
    if np.isclose(low, high, rtol=1e-9, atol=1e-12):
        return np.array([])
    least_step = (high - low) / most_bins
    power = int(np.floor(np.log10(least_step)))
    step = next(m * 10.0**power for m in (1, 2, 5, 10) if m * 10.0**power >= least_step)
    return np.round(np.arange(np.floor(low / step), np.ceil(high / step) + 1) * step, -power) + 0.0


def pooled_bins(
    groups: Sequence[np.ndarray],
    most_bins: int,
    owners: Sequence[np.ndarray] | None = None,
    floor: float = -np.inf,
) -> Bins | None:
    """Bins common to the groups, each holding nobody or at least five people of every group.

    No value is left out, so a group's total gives nothing away. `owners` names the person behind
    each value, where one can have several. `floor` is the least that a value can be by definition.
    None if the values cannot be divided.
    """
    owners = owners or [np.arange(len(values)) for values in groups]
    people = [np.unique(persons, return_inverse=True)[1] for persons in owners]
    if any(len(np.unique(persons)) < SMALLEST_CELL for persons in people):
        return None
    everyone = np.concatenate(groups)
    floor = floor if everyone.min() >= floor else -np.inf
    inner = [edge for edge in _round_edges(everyone, most_bins) if edge > floor]
    # Per group, (people, bins): whether this person has a value in this bin.
    present = [np.zeros((persons.max() + 1, len(inner) + 1), bool) for persons in people]
    for cells, values, persons in zip(present, groups, people, strict=True):
        cells[persons, np.digitize(values, inner)] = True
    while (index := _edge_to_drop(np.array([cells.sum(axis=0) for cells in present]))) is not None:
        del inner[index]
        for cells in present:
            cells[:, index] |= cells[:, index + 1]
        present = [np.delete(cells, index + 1, axis=1) for cells in present]
    counts = np.array(
        [np.bincount(np.digitize(v, inner), minlength=len(inner) + 1) for v in groups]
    )
    first, last = np.flatnonzero(counts.any(axis=0))[[0, -1]]
    if first == last:
        return None
    edges = np.array([floor, *inner, np.inf])
    return Bins(edges[first : last + 2], counts[:, first : last + 1])


def _edge_to_drop(people: np.ndarray) -> int | None:
    """The inner edge between the thinnest bin that is too small and its thinner neighbour.
    `people` is (groups, bins)."""
    small, totals = (people > 0) & (people < SMALLEST_CELL), people.sum(axis=0)
    if not small.any():
        return None
    thinnest = min(np.flatnonzero(small.any(axis=0)), key=lambda at: totals[at])
    in_small_groups = people[small[:, thinnest]].sum(axis=0)
    neighbours = [at for at in (thinnest - 1, thinnest + 1) if 0 <= at < len(totals)]
    return int(min(thinnest, min(neighbours, key=lambda at: (in_small_groups[at], totals[at]))))
