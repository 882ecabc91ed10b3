"""The behaviour analysis, from a release."""

import polars as pl

from topology_recovery.behavior.flows import transition_rates
from topology_recovery.behavior.pattern_tables import pattern_tables
from topology_recovery.behavior.profiles import stage_profiles
from topology_recovery.behavior.stability import stability_table
from topology_recovery.behavior.stage_tables import stage_tables
from topology_recovery.behavior.stages import with_stage_merges
from topology_recovery.behavior.triggers import variable_triggers
from topology_recovery.behavior.type_tables import describe_types, type_diagnostics
from topology_recovery.behavior.types import behavior_sequences, with_merges
from topology_recovery.behavior.variables import VariableSet
from topology_recovery.fits import Arrays
from topology_recovery.release.reader import Release
from topology_recovery.release.segmenter import released_segmenter
from topology_recovery.review.recompute.result import Recomputed, Settings


def _variables(release: Release) -> tuple[pl.DataFrame, VariableSet]:
    chosen = release.asset("behavior_variables")["facts"]["variables"]
    return release.table("behavior_variables"), VariableSet.named(chosen)


def _type_fit(release: Release, settings: Settings) -> Arrays:
    return with_merges(release.fit("behavior_types"), settings["behavior.merge_types"])


def _stage_fit(release: Release, settings: Settings) -> Arrays:
    return with_stage_merges(release.fit("stages"), settings["behavior.merge_stages"])


def _types(release: Release, settings: Settings) -> Recomputed:
    variables, fit = _variables(release), release.fit("behavior_types")
    return Recomputed(
        {
            "behavior_types": describe_types(*variables, _type_fit(release, settings)),
            "type_diagnostics": type_diagnostics(*variables, fit, settings["study.seed"]),
        }
    )


def _sequences(release: Release, settings: Settings) -> Recomputed:
    sequences = behavior_sequences(*_variables(release), _type_fit(release, settings))
    return Recomputed({"behavior_sequences": sequences})


def _stages(release: Release, settings: Settings) -> Recomputed:
    staged, summaries, choices, breaks = stage_tables(
        released_segmenter(release, "stages"), _stage_fit(release, settings), settings["study.seed"]
    )
    tables = {"stages": staged, "stage_summaries": summaries, "stage_diagnostics": choices}
    return Recomputed(tables, breaks)


def _profiles(release: Release, _: Settings) -> Recomputed:
    method = released_segmenter(release, "stage_profiles")
    sequences, staged = release.table("behavior_sequences"), release.table("stages")
    profiles = stage_profiles(sequences, method.events(), staged, method.chosen.status)
    return Recomputed({"stage_profiles": profiles})


def _patterns(release: Release, settings: Settings) -> Recomputed:
    found, flows, counts = pattern_tables(
        release.table("stages"),
        release.table("behavior_groups"),
        released_segmenter(release, "patterns"),
        _stage_fit(release, settings),
        release.asset("behavior_variables")["facts"]["second half from window"],
        settings["behavior.min_support"],
        settings["study.seed"],
    )
    return Recomputed({"patterns": found, "pattern_flows": flows}, counts)


def _transitions(release: Release, _: Settings) -> Recomputed:
    staged = release.table("stages")
    return Recomputed(
        {
            "stage_transitions": transition_rates(staged, release.table("behavior_groups")),
            "trigger_variables": variable_triggers(staged, *_variables(release)),
        }
    )


def _stability(release: Release, settings: Settings) -> Recomputed:
    method = released_segmenter(release, "cluster_stability")
    fits = _type_fit(release, settings), _stage_fit(release, settings)
    table = stability_table(method, *fits, settings["study.seed"])
    return Recomputed({"cluster_stability": table})


STEPS = {
    "behavior_types": _types,
    "behavior_sequences": _sequences,
    "stages": _stages,
    "stage_profiles": _profiles,
    "patterns": _patterns,
    "stage_transitions": _transitions,
    "cluster_stability": _stability,
}
