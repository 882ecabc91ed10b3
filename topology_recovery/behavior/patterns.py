"""Frequent stage patterns and their positivity (section IV-B2)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import polars as pl

from topology_recovery.behavior.impact import Pattern, all_sides, ratios
from topology_recovery.behavior.significance import (
    activity_strata,
    cochran_mantel_haenszel,
    q_values,
)
from topology_recovery.errors import NotEnoughData
from topology_recovery.privacy import is_small

SMALLEST_GROUP = 20
LONGEST_PATTERN = 12
COMPARED = ("recovery", "deterioration")


def pattern_name(pattern: Pattern) -> str:
    return "-".join(map(str, pattern))


def parse_pattern(name: str) -> Pattern:
    return tuple(map(int, name.split("-")))


def can_compare(groups: pl.DataFrame) -> bool:
    return all((groups["group"] == name).sum() >= SMALLEST_GROUP for name in COMPARED)


@dataclass(frozen=True)
class Comparison:
    """The stage sequences of the recovery and deterioration groups."""

    sequences: Sequence[Pattern]
    in_recovery: np.ndarray
    activity: np.ndarray

    @classmethod
    def of(cls, stages: pl.DataFrame, groups: pl.DataFrame) -> "Comparison":
        """`groups` has user_id, group and post_count; without counts, segments stand in."""
        if not can_compare(groups):
            sizes = {name: int((groups["group"] == name).sum()) for name in COMPARED}
            # Beside the total, exact sizes would give a small group away.
            exact = not any(is_small(n) for n in groups["group"].value_counts()["count"])
            small = [
                f"{name}: {n if exact else 'fewer'}"
                for name, n in sizes.items()
                if n < SMALLEST_GROUP
            ]
            hint = ""
            if sizes["recovery"] < SMALLEST_GROUP:
                hint = " Recovery shows only in files that hold other communities too."
            raise NotEnoughData(
                f"Patterns need {SMALLEST_GROUP} users in both the recovery and the deterioration "
                f"group ({'; '.join(small)}).{hint}"
            )
        users = (
            stages.sort("user_id", "first_window")
            .group_by("user_id")
            .agg("stage")
            .join(groups.filter(pl.col("group").is_in(COMPARED)), "user_id")
            .with_columns(activity=pl.col("post_count").fill_null(pl.col("stage").list.len()))
            .sort("group", "activity", "stage")  # an order that the study's key does not affect
        )
        in_recovery = (users["group"] == "recovery").to_numpy()
        return cls(
            list(map(tuple, users["stage"].to_list())), in_recovery, users["activity"].to_numpy()
        )

    def holders(self, patterns: Sequence[Pattern]) -> np.ndarray:
        """(users, patterns): whether the sequence has the pattern as a contiguous run."""
        column = {pattern: index for index, pattern in enumerate(patterns)}
        has = np.zeros((len(self.sequences), len(patterns)), bool)
        for user, stages in enumerate(self.sequences):
            has[user, [column[run] for run in _runs(stages) if run in column]] = True
        return has

    def frequent(self, min_support: float) -> list[Pattern]:
        """Runs that at least this share of either group has, counting a user once."""
        patterns = set()
        for in_group in (self.in_recovery, ~self.in_recovery):
            members = list(compress(self.sequences, in_group))
            counts = Counter(run for stages in members for run in _runs(stages))
            patterns |= {run for run, n in counts.items() if n / len(members) >= min_support}
        return sorted(patterns, key=lambda pattern: (len(pattern), pattern))

    def positivity(self, has: np.ndarray) -> np.ndarray:
        """w(p) = f_r(p) - f_d(p)."""
        return np.asarray(has[self.in_recovery].mean(axis=0) - has[~self.in_recovery].mean(axis=0))

    def p_values(self, has: np.ndarray) -> np.ndarray:
        return cochran_mantel_haenszel(has, self.in_recovery, activity_strata(self.activity))

    def significant(self, min_support: float) -> int:
        """How many frequent patterns have q < 0.05."""
        return int((q_values(self.p_values(self.holders(self.frequent(min_support)))) < 0.05).sum())


def _runs(stages: Pattern) -> set[Pattern]:
    lengths = range(1, min(len(stages), LONGEST_PATTERN) + 1)
    return {stages[at : at + n] for n in lengths for at in range(len(stages) - n + 1)}


def mine_patterns(comparison: Comparison, min_support: float = 0.1) -> pl.DataFrame:
    """One row per frequent pattern, the most positive first.

    `impact` is r_former - r_latter as published, so a positive impact means worse afterwards.
    """
    patterns = comparison.frequent(min_support)
    if not patterns:
        raise NotEnoughData(
            f"No stage occurs in {min_support:.0%} of a group (behavior.min_support)."
        )
    has = comparison.holders(patterns)
    positivity, p_value = comparison.positivity(has), comparison.p_values(has)
    everyone = np.ones((1, len(has)))
    former, latter = np.hstack(
        [
            ratios(sides, positivity[None], everyone)
            for sides in all_sides(comparison.sequences, patterns)
        ]
    )
    recovery, deterioration = has[comparison.in_recovery], has[~comparison.in_recovery]
    table = {
        "pattern": [pattern_name(pattern) for pattern in patterns],
        "length": [len(pattern) for pattern in patterns],
        "recovery_users": recovery.sum(axis=0),
        "deterioration_users": deterioration.sum(axis=0),
        "recovery_share": recovery.mean(axis=0),
        "deterioration_share": deterioration.mean(axis=0),
        "positivity": positivity,
        "p_value": p_value,
        "q_value": q_values(p_value),
        "ratio_before": former,
        "ratio_after": latter,
        "impact": former - latter,
    }
    return (
        pl.DataFrame(table).fill_nan(None).sort("positivity", descending=True, maintain_order=True)
    )
