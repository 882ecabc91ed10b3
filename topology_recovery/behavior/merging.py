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


def merged_centers(centers: np.ndarray, numbers: np.ndarray) -> dict[int, np.ndarray]:
    """Each remaining cluster's centre: the mean of those merged into it."""
    return {int(n): centers[numbers[1:] == n].mean(axis=0) for n in np.unique(numbers[1:])}
