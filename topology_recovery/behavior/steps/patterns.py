"""From stages to the transitions between them, and to frequent patterns with their checks."""

from typing import Any

import polars as pl

from topology_recovery.behavior.flows import pattern_flows, transition_rates
from topology_recovery.behavior.pattern_checks import (
    first_half,
    impact_intervals,
    order_tests,
    retest,
)
from topology_recovery.behavior.patterns import Comparison, mine_patterns, parse_pattern
from topology_recovery.behavior.steps.inputs import Inputs, variables_of
from topology_recovery.behavior.steps.stages import segmenter_of, shuffled_stages, stage_fit_of
from topology_recovery.behavior.triggers import variable_triggers


def count_transitions(inputs: Inputs) -> pl.DataFrame:
    return transition_rates(inputs.table("stages"), inputs.table("behavior_groups"))


def measure_triggers(inputs: Inputs) -> pl.DataFrame:
    return variable_triggers(inputs.table("stages"), *variables_of(inputs))


def compare_groups(inputs: Inputs) -> Comparison:
    return Comparison.of(inputs.table("stages"), inputs.table("behavior_groups"))


def frequent_patterns(inputs: Inputs) -> pl.DataFrame:
    """With their impacts' intervals, but without the slow checks."""
    comparison, seed = compare_groups(inputs), inputs.settings["study.seed"]
    patterns = mine_patterns(comparison, inputs.settings["behavior.min_support"])
    runs = [parse_pattern(name) for name in patterns["pattern"]]
    return patterns.hstack(impact_intervals(comparison, runs, seed).fill_nan(None))


def checked_patterns(inputs: Inputs) -> pl.DataFrame:
    """The frequent patterns, tested for order, in the first half, and without early crises."""
    patterns, segmenter = frequent_patterns(inputs), segmenter_of(inputs)
    runs = [parse_pattern(name) for name in patterns["pattern"]]
    stages, groups = inputs.table("stages"), inputs.table("behavior_groups")
    second_half = inputs.facts("behavior_variables")["second half from window"]
    early, early_groups = first_half(segmenter.variables, groups, second_half)
    early_stages = stages.clear()
    if len(early):
        early_stages = segmenter.with_variables(early).stages(stage_fit_of(inputs))
    checks = [
        order_tests(compare_groups(inputs), runs, inputs.settings["study.seed"]),
        retest(early_stages, early_groups, runs, "first_half"),
        retest(stages, groups.filter(~pl.col("early_crisis")), runs, "new_crisis"),
    ]
    return pl.concat([patterns, *checks], how="horizontal")


def trace_flows(inputs: Inputs) -> pl.DataFrame:
    comparison = compare_groups(inputs)
    return pattern_flows(comparison, comparison.frequent(inputs.settings["behavior.min_support"]))


def count_significant(inputs: Inputs) -> dict[str, Any]:
    min_support = inputs.settings["behavior.min_support"]
    shuffled = Comparison.of(shuffled_stages(inputs), inputs.table("behavior_groups"))
    return {
        "with q under 0.05": compare_groups(inputs).significant(min_support),
        "the same with shuffled windows": shuffled.significant(min_support),
    }
