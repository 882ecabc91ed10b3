"""The steps that need only what a release holds, by the asset whose results they give."""

from collections.abc import Callable
from typing import Any

import polars as pl

from topology_recovery.behavior.steps import patterns, stages, types
from topology_recovery.behavior.steps.inputs import Inputs

TableStep = Callable[[Inputs], pl.DataFrame]

TABLE_STEPS: dict[str, dict[str, TableStep]] = {
    "behavior_types": {
        "behavior_types": types.describe_types,
        "type_diagnostics": types.diagnose_types,
    },
    "behavior_sequences": {"behavior_sequences": types.label_windows},
    "stages": {
        "stages": stages.label_segments,
        "stage_summaries": stages.describe_stages,
        "stage_diagnostics": stages.diagnose_stages,
    },
    "stage_profiles": {"stage_profiles": stages.profile_stages},
    "patterns": {"patterns": patterns.checked_patterns, "pattern_flows": patterns.trace_flows},
    "stage_transitions": {
        "stage_transitions": patterns.count_transitions,
        "trigger_variables": patterns.measure_triggers,
    },
    "cluster_stability": {"cluster_stability": stages.measure_stability},
}
FACT_STEPS: dict[str, Callable[[Inputs], dict[str, Any]]] = {
    "stages": stages.count_breaks,
    "patterns": patterns.count_significant,
}
