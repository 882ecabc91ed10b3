"""A pattern's impact on what follows it (section IV-B2)."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

Pattern = tuple[int, ...]


class Sides(NamedTuple):
    """The stretches before and after each occurrence of a pattern, one entry a stretch."""

    user: np.ndarray
    is_latter: np.ndarray
    length: np.ndarray
    positive: np.ndarray  # the sum of the positive weights in its decomposition
    negative: np.ndarray  # the absolute sum of the negative ones


def decompose(stages: Pattern, weights: Mapping[Pattern, float]) -> list[Pattern]:
    """Frequent patterns from left to right, the longest match first. Other stages are skipped."""
    found, at = [], 0
    while at < len(stages):
        end = at
        # Every prefix of a frequent pattern is frequent, so a match can grow stage by stage.
        while end < len(stages) and stages[at : end + 1] in weights:
            end += 1
        if end > at:
            found.append(stages[at:end])
        at = max(end, at + 1)
    return found


def all_sides(
    sequences: Sequence[Pattern], weights: Mapping[Pattern, float]
) -> dict[Pattern, Sides]:
    """Split each sequence around each occurrence of each pattern in `weights`."""

    @cache
    def weigh(stages: Pattern) -> tuple[int, float, float]:
        found = [weights[pattern] for pattern in decompose(stages, weights)]
        return len(stages), sum(w for w in found if w > 0), -sum(w for w in found if w < 0)

    rows: dict[Pattern, list[tuple[float, ...]]] = {pattern: [] for pattern in weights}
    for user, stages in enumerate(sequences):
        for start in range(len(stages)):
            for end in range(start + 1, len(stages) + 1):
                if stages[start:end] not in weights:
                    break
                rows[stages[start:end]] += [
                    (user, 0, *weigh(stages[:start])),
                    (user, 1, *weigh(stages[end:])),
                ]
    sides = {}
    for pattern, found in rows.items():
        user, is_latter, *rest = np.array(found, float).reshape(-1, 5).T
        sides[pattern] = Sides(user.astype(int), is_latter.astype(bool), *rest)
    return sides


def ratios(sides: Sides, draws: np.ndarray) -> np.ndarray:
    """r_former and r_latter, (2, samples), where `draws` (samples, users) counts each user.

    Sides shorter than the mean side are dropped. A ratio with nothing negative is NaN.
    """
    counts = draws[:, sides.user].astype(float)
    kept = counts * (sides.length * counts.sum(axis=1)[:, None] >= (counts @ sides.length)[:, None])
    result = []
    for half in (~sides.is_latter, sides.is_latter):
        positive, negative = kept @ (sides.positive * half), kept @ (sides.negative * half)
        result.append(positive / np.where(negative > 0, negative, np.nan))
    return np.array(result)
