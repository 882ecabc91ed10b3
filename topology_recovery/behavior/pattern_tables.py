"""The frequent patterns, with every check of them."""

from dataclasses import replace
from typing import Any

import polars as pl

from topology_recovery.behavior import pattern_checks as checks
from topology_recovery.behavior.flows import pattern_flows
from topology_recovery.behavior.patterns import Comparison, mine_patterns, parse_pattern
from topology_recovery.behavior.stages import Segmenter
from topology_recovery.fits import Arrays


def pattern_tables(
    stages: pl.DataFrame,
    groups: pl.DataFrame,
    method: Segmenter,
    fit: Arrays,
    second_half: int,
    min_support: float,
    seed: int,
) -> tuple[pl.DataFrame, pl.DataFrame, dict[str, Any]]:
    """The patterns, the flows around each, and how many differ between the groups.

    `method` and `fit` made the stages. They stage the first half, and shuffled windows, again.
    """
    comparison = Comparison.of(stages, groups)
    found = mine_patterns(comparison, min_support)
    runs = [parse_pattern(name) for name in found["pattern"]]
    early, early_groups = checks.first_half(method.variables, groups, second_half)
    early_stages = replace(method, variables=early).stages(fit) if len(early) else stages.clear()
    parts = [
        checks.impact_intervals(comparison, runs, seed),
        checks.order_tests(comparison, runs, seed),
        checks.retest(early_stages, early_groups, runs, "first_half"),
        checks.retest(stages, groups.filter(~pl.col("early_crisis")), runs, "new_crisis"),
    ]
    shuffled = replace(method, variables=checks.shuffled_windows(method.variables, seed))
    unordered = Comparison.of(shuffled.stages(fit), groups)
    counts = {
        "with q under 0.05": (found["q_value"] < 0.05).sum(),
        "the same with shuffled windows": unordered.significant(min_support),
    }
    return pl.concat([found, *parts], how="horizontal"), pattern_flows(comparison, runs), counts
