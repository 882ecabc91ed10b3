"""The topology and its validation, from a release."""

import polars as pl

from topology_recovery.questions.improvement import TABLES_READ, improvement_tables, join_people
from topology_recovery.release.reader import Release
from topology_recovery.review.recompute.result import Recomputed, Settings
from topology_recovery.topology.betti import betti_tables
from topology_recovery.topology.feature_tables import cohort_features, trajectory_features
from topology_recovery.topology.features import measures_in
from topology_recovery.topology.persistence import persistence_diagrams
from topology_recovery.validation.associations import feature_statistics
from topology_recovery.validation.classification import feature_sets_in, labelled_users
from topology_recovery.validation.proxies import proxy_table
from topology_recovery.validation.table_1 import validate


def _diagrams(release: Release, settings: Settings) -> Recomputed:
    points = release.table("trajectories")
    bars, bounds = persistence_diagrams(points, settings["topology.max_points"])
    return Recomputed({"persistence_diagrams": bars, "diagram_subsamples": bounds})


def _features(release: Release, _: Settings) -> Recomputed:
    points, bars = release.table("trajectories"), release.table("persistence_diagrams")
    measures = measures_in(release.table("topological_features").columns)
    features, vignettes = cohort_features(trajectory_features(points, bars, measures))
    return Recomputed({"topological_features": features, "vignettes": vignettes})


def _betti(release: Release, _: Settings) -> Recomputed:
    curves, windows = betti_tables(*map(release.table, ("persistence_diagrams", "trajectories")))
    return Recomputed({"betti_curves": curves, "betti_windows": windows})


def _users(release: Release) -> pl.DataFrame:
    return labelled_users(
        *map(release.table, ("cohort", "improvement_labels", "baseline_features"))
    )


def _statistics(release: Release, _: Settings) -> Recomputed:
    statistics = feature_statistics(_users(release), release.table("topological_features"))
    return Recomputed({"feature_statistics": statistics})


def _validation(release: Release, settings: Settings) -> Recomputed:
    features = release.table("topological_features")
    users = _users(release).join(features, "user_id", maintain_order="left")
    is_public = pl.col("feature_set").is_in(feature_sets_in(users))
    given = release.table("validation_predictions").filter(~is_public)
    private = [
        f"the {name} probabilities in validation_predictions"
        for name in given["feature_set"].unique(maintain_order=True)
    ]
    holdout, only = pl.DataFrame(), {}
    if "holdout_predictions" in release.manifest["tables"]:
        holdout = release.table("holdout_predictions")
    elif not release.asset("holdout_features")["shortfall"]:
        only = dict.fromkeys(
            ["validation_metrics", "auc_gains"], pl.col("split") == "cross_validation"
        )
        private.append("the temporal holdout's rows, whose predictions format 1 does not keep")
    folds, trees = settings["validation.folds"], settings["validation.trees"]
    metrics, gains, predictions = validate(
        users, given, holdout, folds, trees, settings["study.seed"]
    )
    tables = {
        "validation_predictions": predictions,
        "validation_metrics": metrics,
        "auc_gains": gains,
    }
    if "verdict" in release.asset("validation_metrics")["facts"]:
        private.append("the verdict, whose rule has changed. Version 0.2.0 can recompute it")
    return Recomputed(tables, only=only, private=private)


def _verdicts(release: Release, _: Settings) -> Recomputed:
    tables = improvement_tables(join_people(*map(release.table, TABLES_READ)))
    return Recomputed(tables, {"verdict": tables["verdicts"]["verdict"][0]})


def _proxies(release: Release, _: Settings) -> Recomputed:
    proxies = proxy_table(release.table("improvement_labels"), release.table("behavioral_proxies"))
    private = pl.col("proxy").is_in(["annotation", "negative_controls"])
    stored = release.table("proxies").filter(private)["proxy"].unique(maintain_order=True)
    return Recomputed(
        {"proxies": proxies},
        only={"proxies": ~private},
        private=[f"the {name} rows of proxies" for name in stored],
    )


STEPS = {
    "persistence_diagrams": _diagrams,
    "topological_features": _features,
    "betti_curves": _betti,
    "feature_statistics": _statistics,
    "validation_metrics": _validation,
    "verdicts": _verdicts,
    "proxies": _proxies,
}
