"""The behaviour analysis under other clusters, by the steps that the assets call."""

from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import Any

import polars as pl

from topology_recovery.behavior.patterns import can_compare
from topology_recovery.behavior.steps.catalog import TABLE_STEPS, TableStep
from topology_recovery.behavior.steps.inputs import variables_of
from topology_recovery.behavior.steps.patterns import compare_groups, frequent_patterns
from topology_recovery.behavior.steps.stages import fit_stage_clusters
from topology_recovery.behavior.steps.types import fit_type_clusters
from topology_recovery.errors import NotEnoughData, StudyError
from topology_recovery.fits import Arrays
from topology_recovery.release.behavior_inputs import released_inputs
from topology_recovery.release.reader import Release
from topology_recovery.settings import Behavior
from topology_recovery.settings_file import parse_settings

CHOICES = ("proactive_types", "reactive_types", "stages", "merge_types", "merge_stages")


class Behaviors:
    """A release's behaviour variables, and the analyses of them that have been asked for."""

    def __init__(self, release: Release) -> None:
        if reason := release.asset("stages")["shortfall"]:
            raise NotEnoughData(reason)
        self.release, self.inputs = release, released_inputs(release)
        self.settings = Behavior(**release.manifest["settings"]["behavior"])
        self.groups = self.inputs.table("behavior_groups")
        self.variables, self.variable_set = variables_of(self.inputs)
        self._analysis = lru_cache(16)(
            lambda text: Analysis(self, Behavior.model_validate_json(text))
        )

    def analysis(self, choice: dict[str, Any]) -> "Analysis":
        if unknown := set(choice) - set(CHOICES):
            raise StudyError(f"{unknown.pop()} cannot be changed here.")
        values = {"behavior": self.settings.model_dump() | choice}
        return self._analysis(parse_settings(values, "the choice").behavior.model_dump_json())


class Analysis:
    """Under the release's own settings its tables are read. Under others they are computed, and
    equal what a run with those settings would store."""

    def __init__(self, base: Behaviors, settings: Behavior) -> None:
        self.base, self.settings = base, settings
        self.is_released = settings == base.settings
        changed = {n for n in CHOICES if getattr(settings, n) != getattr(base.settings, n)}
        has_new_types = bool(changed & {"proactive_types", "reactive_types"})
        # Only the paper's segmentation reads the types.
        has_new_segments = settings.segmentation == "paper" and (
            has_new_types or "merge_types" in changed
        )
        self._refits = {
            "behavior_types": has_new_types,
            "stages": has_new_types or has_new_segments or "stages" in changed,
        }
        self._steps = {} if self.is_released else _live_steps(base.release, has_new_segments)
        choice = {f"behavior.{name}": getattr(settings, name) for name in CHOICES}
        self._inputs = replace(
            base.inputs,
            settings={**base.inputs.settings, **choice},
            table=cache(self._input_table),
            fit=cache(self._fit),
            segment_cache={} if has_new_segments else base.inputs.segment_cache,
        )

    def table(self, name: str) -> pl.DataFrame:
        return self._inputs.table(name) if name in self._steps else self.base.release.table(name)

    @cached_property
    def stage_positivity(self) -> dict[int, float]:
        """Of every stage, frequent or not. Empty without two groups to compare."""
        if not can_compare(self.base.groups):
            return {}
        stages = self.table("stage_summaries")["stage"].unique().to_list()
        comparison = compare_groups(self._inputs)
        positivity = comparison.positivity(comparison.holders([(stage,) for stage in stages]))
        return dict(zip(stages, positivity.tolist(), strict=True))

    def _input_table(self, name: str) -> pl.DataFrame:
        if name in self._steps:
            return self._steps[name](self._inputs)
        return self.base.inputs.table(name)

    def _fit(self, asset: str) -> Arrays:
        if not self._refits[asset]:
            return self.base.inputs.fit(asset)
        return (fit_stage_clusters if asset == "stages" else fit_type_clusters)(self._inputs)


def _live_steps(release: Release, has_new_segments: bool) -> dict[str, TableStep]:
    """The tables to compute under another choice. The others are read from the release."""
    steps = {name: step for tables in TABLE_STEPS.values() for name, step in tables.items()}
    # The checks of patterns and clusters are too slow to wait for.
    steps["patterns"] = frequent_patterns
    del steps["cluster_stability"]
    # Words need the posts, which a release does not have.
    steps["trigger_terms"] = lambda _: release.table("trigger_terms").clear()
    # Diagnostics try every k, so they change only with the rows that are clustered.
    del steps["type_diagnostics"]
    if not has_new_segments:
        del steps["stage_diagnostics"]
    return steps
