"""The behaviour analysis under other clusters, by the functions that the assets call."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import polars as pl

from topology_recovery.behavior.flows import pattern_flows, transition_rates
from topology_recovery.behavior.pattern_checks import impact_intervals
from topology_recovery.behavior.patterns import (
    Comparison,
    can_compare,
    mine_patterns,
    parse_pattern,
)
from topology_recovery.behavior.profiles import stage_profiles
from topology_recovery.behavior.stage_tables import describe_stages, fit_described_stages
from topology_recovery.behavior.stages import Segmenter, stage_vectors, with_stage_merges
from topology_recovery.behavior.triggers import variable_triggers
from topology_recovery.behavior.type_tables import describe_types
from topology_recovery.behavior.types import behavior_sequences, fit_types, with_merges
from topology_recovery.clustering import diagnostics
from topology_recovery.errors import NotEnoughData, StudyError
from topology_recovery.fits import Arrays
from topology_recovery.release.reader import Release
from topology_recovery.release.segmenter import released_segmenter
from topology_recovery.settings import Behavior
from topology_recovery.settings_file import parse_settings

CHOICES = ("proactive_types", "reactive_types", "stages", "merge_types", "merge_stages")


class Behaviors:
    """A release's behaviour variables, and the analyses of them that have been asked for."""

    def __init__(self, release: Release) -> None:
        if reason := release.asset("stages")["shortfall"]:
            raise NotEnoughData(reason)
        self.release, self.seed = release, release.manifest["settings"]["study"]["seed"]
        self.settings = Behavior(**release.manifest["settings"]["behavior"])
        self.groups = release.table("behavior_groups")
        self.method = released_segmenter(release, "stages")
        self.stage_fit = release.fit("stages")
        self._analysis = lru_cache(16)(
            lambda text: Analysis(self, Behavior.model_validate_json(text))
        )

    def analysis(self, choice: dict[str, Any]) -> "Analysis":
        if unknown := set(choice) - set(CHOICES):
            raise StudyError(f"{unknown.pop()} cannot be changed here.")
        values = {"behavior": self.settings.model_dump() | choice}
        return self._analysis(parse_settings(values, "the choice").behavior.model_dump_json())


@dataclass(frozen=True)
class Analysis:
    """Under the release's own settings its tables are read. Under others they are computed, and
    equal what a run with those settings would store."""

    base: Behaviors
    settings: Behavior

    @property
    def is_released(self) -> bool:
        return self.settings == self.base.settings

    def table(self, name: str) -> pl.DataFrame:
        if self.is_released or name not in _LIVE:
            return self.base.release.table(name)
        computed: pl.DataFrame = getattr(self, f"_{name}")
        return computed

    @cached_property
    def comparison(self) -> Comparison:
        return Comparison.of(self.table("stages"), self.base.groups)

    @property
    def stage_positivity(self) -> dict[int, float]:
        """Of every stage, frequent or not. Empty without two groups to compare."""
        if not can_compare(self.base.groups):
            return {}
        stages = self.table("stage_summaries")["stage"].unique().to_list()
        found = self.comparison.positivity(self.comparison.holders([(stage,) for stage in stages]))
        return dict(zip(stages, found.tolist(), strict=True))

    def changed(self, *names: str) -> bool:
        return any(getattr(self.settings, n) != getattr(self.base.settings, n) for n in names)

    @cached_property
    def method(self) -> Segmenter:
        base, wanted = self.base.method, self.settings
        types = base.types
        if self.changed("proactive_types", "reactive_types"):
            k = {"proactive": wanted.proactive_types, "reactive": wanted.reactive_types}
            types = fit_types(base.variables, base.chosen, k, wanted.log_counts, self.base.seed)
        if base.method != "paper":
            base.segments(self.base.stage_fit["noise"])  # found once, for every choice
        return base.with_types(with_merges(types, wanted.merge_types))

    @cached_property
    def stage_fit(self) -> Arrays:
        fit: Arrays = self.base.stage_fit
        reads_merges = self.method.method == "paper" and self.changed("merge_types")
        if reads_merges or self.changed("proactive_types", "reactive_types", "stages"):
            k, base = self.settings.stages, self.base
            fit = fit_described_stages(self.method, self.method.noise(), base.groups, k, base.seed)
        return with_stage_merges(fit, self.settings.merge_stages)

    @cached_property
    def _behavior_types(self) -> pl.DataFrame:
        return describe_types(self.method.variables, self.method.chosen, self.method.types)

    @cached_property
    def _behavior_sequences(self) -> pl.DataFrame:
        return behavior_sequences(self.method.variables, self.method.chosen, self.method.types)

    @cached_property
    def _stages(self) -> pl.DataFrame:
        return self.method.stages(self.stage_fit).cast({"stage": pl.Int32})

    @cached_property
    def _stage_summaries(self) -> pl.DataFrame:
        return describe_stages(self.method, self._stages, self.stage_fit)

    @cached_property
    def _stage_diagnostics(self) -> pl.DataFrame:
        if self.method.method != "paper" or not self.changed(
            "proactive_types", "reactive_types", "merge_types"
        ):
            return self.base.release.table("stage_diagnostics")
        _, gaussians = self.method.segments(self.stage_fit["noise"])
        return diagnostics(stage_vectors(gaussians, self.stage_fit), "stages", self.base.seed)

    @cached_property
    def _stage_profiles(self) -> pl.DataFrame:
        events, status = self.method.events(), self.method.chosen.status
        return stage_profiles(self._behavior_sequences, events, self._stages, status)

    @cached_property
    def _patterns(self) -> pl.DataFrame:
        found = mine_patterns(self.comparison, self.settings.min_support)
        runs = [parse_pattern(name) for name in found["pattern"]]
        return found.hstack(impact_intervals(self.comparison, runs, self.base.seed).fill_nan(None))

    @cached_property
    def _pattern_flows(self) -> pl.DataFrame:
        return pattern_flows(self.comparison, [parse_pattern(p) for p in self._patterns["pattern"]])

    @cached_property
    def _stage_transitions(self) -> pl.DataFrame:
        return transition_rates(self._stages, self.base.groups)

    @cached_property
    def _trigger_variables(self) -> pl.DataFrame:
        return variable_triggers(self._stages, self.method.variables, self.method.chosen)

    @cached_property
    def _trigger_terms(self) -> pl.DataFrame:
        """Words need the posts, which a release does not have."""
        return self.base.release.table("trigger_terms").clear()


_LIVE = {
    name[1:]
    for name, value in vars(Analysis).items()
    if name[0] == "_" and isinstance(value, cached_property)
}
