"""How people move between stages, overall and around a pattern."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import polars as pl

from topology_recovery.behavior.impact import Pattern, decompose, occurrences
from topology_recovery.behavior.patterns import Comparison, pattern_name


def transitions(stages: pl.DataFrame) -> pl.DataFrame:
    """One row per break: user_id, from_stage, to_stage, and the `window_index` that follows it."""
    return (
        stages.sort("user_id", "first_window")
        .select(
            "user_id",
            from_stage=pl.col("stage").shift().over("user_id"),
            to_stage="stage",
            window_index="first_window",
        )
        .drop_nulls()
    )


def transition_rates(stages: pl.DataFrame, groups: pl.DataFrame) -> pl.DataFrame:
    """Per group, the share of the departures from a stage that lead to each other stage."""
    return (
        transitions(stages)
        .join(groups, "user_id")
        .group_by("group", "from_stage", "to_stage")
        .agg(transitions=pl.len(), users=pl.n_unique("user_id"))
        .with_columns(
            rate=pl.col("transitions") / pl.sum("transitions").over("group", "from_stage")
        )
        .sort("group", "from_stage", "to_stage")
    )


def pattern_flows(comparison: Comparison, patterns: Sequence[Pattern]) -> pl.DataFrame:
    """The links of the pattern-centric Sankey diagram.

    Each user is aligned once, on their first occurrence of the pattern, which has `position` 0.
    What came before and after is decomposed into frequent patterns, as for the impact. A link
    leads from its position to the next.
    """
    frequent, links = set(patterns), Counter[tuple[str, str, int, str, str]]()
    for stages, in_recovery in zip(comparison.sequences, comparison.in_recovery, strict=True):
        first = {
            stages[start:end]: (start, end) for start, end in occurrences(stages, frequent)[::-1]
        }
        group = "recovery" if in_recovery else "deterioration"
        for pattern, (start, end) in first.items():
            before = decompose(stages[:start], frequent)
            chain = map(pattern_name, [*before, pattern, *decompose(stages[end:], frequent)])
            for position, (source, target) in enumerate(pairwise(chain), start=-len(before)):
                links[pattern_name(pattern), group, position, source, target] += 1
    names = ["pattern", "group", "position", "source", "target", "users"]
    return pl.DataFrame([(*link, n) for link, n in sorted(links.items())], names, orient="row")
