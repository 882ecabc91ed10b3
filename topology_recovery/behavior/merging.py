"""Treating similar clusters as one, without fitting anything again."""

from collections.abc import Sequence

import numpy as np

from topology_recovery.errors import StudyError


def merged_numbers(k: int, merges: Sequence[Sequence[int]], setting: str) -> np.ndarray:
    """What each number from 0 to k becomes. A merged cluster takes its lowest number, and no
    other cluster's number changes."""
    numbers = np.arange(k + 1)
    for merge in merges:
        if outside := [number for number in merge if not 1 <= number <= k]:
            raise StudyError(f"{setting} names number {outside[0]}, but there are only 1 to {k}.")
        together = np.isin(numbers, numbers[list(merge)])
        numbers[together] = numbers[together].min(initial=k)
    return numbers


def members(numbers: np.ndarray) -> dict[int, np.ndarray]:
    """For each remaining cluster, the indices from 0 of the fitted clusters that it consists of."""
    return {int(n): np.flatnonzero(numbers[1:] == n) for n in np.unique(numbers[1:])}


def merged_centers(
    centers: np.ndarray, sizes: np.ndarray, numbers: np.ndarray
) -> dict[int, np.ndarray]:
    """Each remaining cluster's centre: that of its members' pooled rows.

    `sizes` is the number of rows behind each of the `centers` (clusters, variables), of that shape
    or (clusters, 1). A fit stores no sizes, so they are counted in the data at hand.
    """
    merged = {}
    for number, own in members(numbers).items():
        weights = np.broadcast_to(sizes, centers.shape)[own]
        # A frozen fit can outlive all the rows of a cluster.
        weights = np.where(weights.any(axis=0), weights, 1)
        merged[number] = (centers[own] * (weights / weights.sum(axis=0))).sum(axis=0)
    return merged
