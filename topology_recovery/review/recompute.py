"""Each asset that a release holds the inputs of, by the functions that the asset calls.

A step starts from its parents' stored tables, so a failure points at the step where it lies.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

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
from topology_recovery.topology.archetypes import vignettes, with_archetypes
from topology_recovery.topology.betti import curves_over_scale, curves_over_time, scale_grid
from topology_recovery.topology.features import features_by_seed, mean_over_seeds
from topology_recovery.topology.persistence import persistence_diagrams
from topology_recovery.validation.associations import feature_statistics
from topology_recovery.validation.classification import (
    FEATURE_SETS,
    assign_folds,
    labelled_users,
    predict_sets,
)
from topology_recovery.validation.proxies import behavioral_agreement, improved_users, self_reports
from topology_recovery.validation.verdict import validation_tables

Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Recomputed:
    """`only` picks the stored rows of a table that is recomputed in part, and `private` says
    what part of these tables had to be taken as stored."""

    tables: Mapping[str, pl.DataFrame]
    facts: Mapping[str, Any] = field(default_factory=dict)
    only: Mapping[str, pl.Expr] = field(default_factory=dict)
    private: Sequence[str] = ()


def _diagrams(release: Release, settings: Settings) -> Recomputed:
    points = release.table("trajectories")
    bars, bounds = persistence_diagrams(points, settings["topology.max_points"])
    return Recomputed({"persistence_diagrams": bars, "diagram_subsamples": bounds})


def _features(release: Release, _: Settings) -> Recomputed:
    points, bars = release.table("trajectories"), release.table("persistence_diagrams")
    features = with_archetypes(mean_over_seeds(features_by_seed(points, bars)))
    return Recomputed({"topological_features": features, "vignettes": vignettes(features)})


def _betti(release: Release, _: Settings) -> Recomputed:
    diagrams = release.table("persistence_diagrams")
    points = release.table("trajectories").filter(pl.col("seed") == pl.min("seed"))
    scales = scale_grid(diagrams)
    return Recomputed(
        {
            "betti_curves": curves_over_scale(diagrams, scales),
            "betti_windows": curves_over_time(points, scales),
        }
    )


def _users(release: Release) -> pl.DataFrame:
    users = release.table("cohort")
    for name in ("improvement_labels", "baseline_features", "topological_features"):
        users = users.join(release.table(name), "user_id", maintain_order="left")
    return labelled_users(users)


def _statistics(release: Release, _: Settings) -> Recomputed:
    return Recomputed({"feature_statistics": feature_statistics(_users(release))})


def _validation(release: Release, settings: Settings) -> Recomputed:
    users, seed = _users(release), settings["study.seed"]
    fold = assign_folds(users["improved"].to_numpy(), settings["validation.folds"], seed)
    public = [name for name, columns in FEATURE_SETS.items() if {*columns} <= {*users.columns}]
    predicted = predict_sets(users, public, fold, settings["validation.trees"], seed)
    others = release.table("validation_predictions").filter(~pl.col("feature_set").is_in(public))
    private, only = [], {}
    for (name,), rows in others.group_by("feature_set", maintain_order=True):
        ordered = users.select("user_id").join(rows, "user_id", "left", maintain_order="left")
        predicted[name] = ordered["probability"].to_numpy()
        private.append(f"the {name} probabilities in validation_predictions")
    holdout = pl.DataFrame()
    if "holdout_predictions" in release.manifest["tables"]:
        holdout = release.table("holdout_predictions")
    elif not release.asset("holdout_features")["shortfall"]:
        only = dict.fromkeys(
            ["validation_metrics", "auc_gains"], pl.col("split") == "cross_validation"
        )
        private.append("the temporal holdout's rows, whose predictions format 1 does not keep")
    metrics, gains, predictions, verdict = validation_tables(users, predicted, fold, holdout)
    tables = {
        "validation_predictions": predictions,
        "validation_metrics": metrics,
        "auc_gains": gains,
    }
    return Recomputed(tables, {"verdict": verdict}, only, private)


def _proxies(release: Release, _: Settings) -> Recomputed:
    users = improved_users(release.table("improvement_labels"))
    users = users.join(release.table("behavioral_proxies"), "user_id")
    private = pl.col("proxy").is_in(["annotation", "negative_controls"])
    stored = release.table("proxies").filter(private)["proxy"].unique(maintain_order=True)
    return Recomputed(
        {"proxies": pl.DataFrame([self_reports(users), *behavioral_agreement(users)])},
        only={"proxies": ~private},
        private=[f"the {name} rows of proxies" for name in stored],
    )


def _variables(release: Release) -> tuple[pl.DataFrame, VariableSet]:
    chosen = release.asset("behavior_variables")["facts"]["variables"]
    return release.table("behavior_variables"), VariableSet.named(chosen)


def _type_fit(release: Release, settings: Settings) -> Arrays:
    return with_merges(release.fit("behavior_types"), settings["behavior.merge_types"])


def _stage_fit(release: Release, settings: Settings) -> Arrays:
    return with_stage_merges(release.fit("stages"), settings["behavior.merge_stages"])


def _weighs_merges(release: Release) -> bool:
    """Older releases describe a merged cluster by the plain mean of its members' centres, and give
    the stability of each member."""
    return "behavior.merge_stages" in release.asset("cluster_stability")["settings"]


def _with_stored_names(
    release: Release, recomputed: Recomputed, table: str, key: str, center: str
) -> Recomputed:
    stored = release.table(table).select(key, "variable", "name", center)
    rows = recomputed.tables[table].drop("name", center).join(stored, [key, "variable"], "left")
    caveat = f"name and {center} in {table}, where this older release may misname merged clusters"
    return replace(recomputed, tables={**recomputed.tables, table: rows}, private=[caveat])


def _types(release: Release, settings: Settings) -> Recomputed:
    variables, fit = _variables(release), release.fit("behavior_types")
    recomputed = Recomputed(
        {
            "behavior_types": describe_types(*variables, _type_fit(release, settings)),
            "type_diagnostics": type_diagnostics(*variables, fit, settings["study.seed"]),
        }
    )
    if settings["behavior.merge_types"] and not _weighs_merges(release):
        return _with_stored_names(release, recomputed, "behavior_types", "type", "centroid")
    return recomputed


def _sequences(release: Release, settings: Settings) -> Recomputed:
    sequences = behavior_sequences(*_variables(release), _type_fit(release, settings))
    return Recomputed({"behavior_sequences": sequences})


def _stages(release: Release, settings: Settings) -> Recomputed:
    staged, summaries, choices, breaks = stage_tables(
        released_segmenter(release, "stages"), _stage_fit(release, settings), settings["study.seed"]
    )
    tables = {"stages": staged, "stage_summaries": summaries, "stage_diagnostics": choices}
    recomputed = Recomputed(tables, breaks)
    if settings["behavior.merge_stages"] and not _weighs_merges(release):
        return _with_stored_names(release, recomputed, "stage_summaries", "stage", "deviation")
    return recomputed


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
    fits: tuple[Arrays, Arrays] = release.fit("behavior_types"), release.fit("stages")
    if _weighs_merges(release):
        fits = _type_fit(release, settings), _stage_fit(release, settings)
    table = stability_table(method, *fits, settings["study.seed"])
    return Recomputed({"cluster_stability": table})


# By asset: the module in assets/ that declares it, and how to compute it again.
STEPS: dict[str, tuple[str, Callable[[Release, Settings], Recomputed]]] = {
    "persistence_diagrams": ("features", _diagrams),
    "topological_features": ("features", _features),
    "betti_curves": ("betti", _betti),
    "feature_statistics": ("associations", _statistics),
    "validation_metrics": ("validation", _validation),
    "proxies": ("proxies", _proxies),
    "behavior_types": ("sequences", _types),
    "behavior_sequences": ("sequences", _sequences),
    "stages": ("stages", _stages),
    "stage_profiles": ("stages", _profiles),
    "patterns": ("patterns", _patterns),
    "stage_transitions": ("transitions", _transitions),
    "cluster_stability": ("stability", _stability),
}
