"""The topology and its validation, from a release."""

import polars as pl

from topology_recovery.release.reader import Release
from topology_recovery.review.recompute.result import Recomputed, Settings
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


STEPS = {
    "persistence_diagrams": _diagrams,
    "topological_features": _features,
    "betti_curves": _betti,
    "feature_statistics": _statistics,
    "validation_metrics": _validation,
    "proxies": _proxies,
}
