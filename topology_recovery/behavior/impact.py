"""A pattern's impact on what follows it (section IV-B2)."""

from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

Pattern = tuple[int, ...]


class Sides(NamedTuple):
    """The stretches before and after each occurrence of a pattern, one entry a stretch."""

    user: np.ndarray
    is_latter: np.ndarray
    length: np.ndarray
    parts: sparse.csr_array  # (stretches, patterns): how often each is in its decomposition


def decompose(stages: Pattern, frequent: Collection[Pattern]) -> list[Pattern]:
    """Frequent patterns from left to right, the longest match first. Other stages are skipped."""
    parts, at = [], 0
    while at < len(stages):
        end = at
        # Every prefix of a frequent pattern is frequent, so a match can grow stage by stage.
        while end < len(stages) and stages[at : end + 1] in frequent:
            end += 1
        if end > at:
            parts.append(stages[at:end])
        at = max(end, at + 1)
    return parts


def occurrences(stages: Pattern, frequent: Collection[Pattern]) -> list[tuple[int, int]]:
    """Where each frequent pattern starts and ends in a sequence, overlaps included."""
    spans = []
    for start in range(len(stages)):
        end = start + 1
        while end <= len(stages) and stages[start:end] in frequent:
            spans.append((start, end))
            end += 1
    return spans


def all_sides(sequences: Sequence[Pattern], patterns: Sequence[Pattern]) -> list[Sides]:
    """For each pattern, the sequences split around each of its occurrences."""
    column = {pattern: index for index, pattern in enumerate(patterns)}
    decompositions: list[list[int]] = []

    @cache
    def numbered(stages: Pattern) -> tuple[int, int]:
        decompositions.append([column[part] for part in decompose(stages, column)])
        return len(stages), len(decompositions) - 1

    rows: list[list[tuple[int, ...]]] = [[] for _ in patterns]
    for user, stages in enumerate(sequences):
        for start, end in occurrences(stages, column):
            both = (user, 0, *numbered(stages[:start])), (user, 1, *numbered(stages[end:]))
            rows[column[stages[start:end]]] += both
    stretch = np.repeat(np.arange(len(decompositions)), [len(parts) for parts in decompositions])
    part = np.array([index for parts in decompositions for index in parts], int)
    counts = sparse.csr_array(
        (np.ones(len(part)), (stretch, part)), (len(decompositions), len(column))
    )
    tables = (np.array(stretches, int).reshape(-1, 4).T for stretches in rows)
    return [
        Sides(user, latter > 0, length, counts[number]) for user, latter, length, number in tables
    ]


def ratios(sides: Sides, weights: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """r_former and r_latter, (2, samples): positive weight over the size of the negative weight.

    `draws` (samples, users) counts each user, and `weights` (samples, patterns) is positivity.
    Sides shorter than the mean side are dropped. A ratio with nothing negative is NaN.
    """
    counts = draws[:, sides.user].astype(float)
    kept = counts * (sides.length * counts.sum(axis=1)[:, None] >= (counts @ sides.length)[:, None])
    result = []
    for half in (~sides.is_latter, sides.is_latter):
        total = (kept * half) @ sides.parts * weights
        positive, negative = np.maximum(total, 0).sum(axis=1), -np.minimum(total, 0).sum(axis=1)
        result.append(positive / np.where(negative > 1e-12, negative, np.nan))
    return np.array(result)
