"""Table 1: how well each feature set predicts self-reported improvement."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.topology.features import topological_features
from topology_recovery.assets.validation.associations import ESTIMATE_LAYOUT
from topology_recovery.assets.validation.baselines import USER_EMBEDDINGS
from topology_recovery.assets.validation.fine_tuning import fine_tuned_predictions
from topology_recovery.assets.validation.holdout import holdout_features
from topology_recovery.assets.validation.users import (
    USER_PARENTS,
    lineage_tags,
    read_users,
    upstream_parameters,
)
from topology_recovery.progress import track
from topology_recovery.resources.warehouse.tables import Table

VALIDATION_METRICS = Table(
    "validation_metrics",
    "a cell of the results table",
    """
    feature_set  VARCHAR  What the classifier was given
    split        VARCHAR  `cross_validation` or `temporal_holdout`
    metric       VARCHAR  `accuracy`, `f1`, `auc` or `precision`
    mean         DOUBLE   Over the folds
    sd           DOUBLE   Sample standard deviation over the folds; null for the holdout
    """,
    public=True,
)
AUC_GAINS = Table(
    "auc_gains",
    "the paired difference in AUC between two feature sets",
    """
    feature_set  VARCHAR  The set that may gain
    baseline     VARCHAR  `activity`; for the verdict, `activity_sentiment`
    split        VARCHAR  `cross_validation` or `temporal_holdout`
    """
    + ESTIMATE_LAYOUT,
    public=True,
)
VALIDATION_PREDICTIONS = Table(
    "validation_predictions",
    "a labelled user's out-of-fold prediction from one feature set",
    """
    user_id      VARCHAR  The user's pseudonym
    fold         INTEGER  From 0
    feature_set  VARCHAR  What the classifier was given
    probability  DOUBLE   Of the label `improved`, for checking the metrics. It rates nobody
    """,
    public=True,
)

HOLDOUT_PREDICTIONS = Table(
    "holdout_predictions",
    "a prediction from one feature set for an unnamed user of the temporal holdout",
    """
    place        INTEGER  Stands for the user, whose pseudonym would date their last post
    improved     BOOLEAN  Their label
    feature_set  VARCHAR  What the classifier was given
    probability  DOUBLE   Of the label `improved`, for checking the metrics
    """,
    public=True,
)


@table_asset(
    VALIDATION_METRICS,
    AUC_GAINS,
    VALIDATION_PREDICTIONS,
    HOLDOUT_PREDICTIONS,
    group="validation",
    parents=[topological_features, *USER_PARENTS, holdout_features, fine_tuned_predictions],
    settings=["study.seed", "validation.folds", "validation.trees"],
)
def validation_metrics(step: Step) -> Result:
    """A Random Forest per feature set, over stratified folds of users, tracked in MLflow."""
    from topology_recovery.release.plots import as_png, auc_by_feature_set
    from topology_recovery.validation.classification import assign_folds
    from topology_recovery.validation.verdict import holdout_predictions, validation_tables

    chosen = step.settings.validation
    users = read_users(step, "Validation", chosen.folds)
    for table in (topological_features, USER_EMBEDDINGS, fine_tuned_predictions):
        users = users.join(step.read(table), "user_id", how="left", maintain_order="left")
    improved = users["improved"].to_numpy()
    fold = assign_folds(improved, chosen.folds, step.settings.study.seed)
    predicted = _predict(step, users, fold, range(chosen.folds), "Cross-validating")
    if users["probability"].count():
        predicted["fine_tuned"] = users["probability"].to_numpy()
    holdout = pl.DataFrame()
    if len(later := step.read(holdout_features)):
        moved = users.drop(later.columns[2:]).join(later, "user_id", maintain_order="left")
        test = moved["is_test"].to_numpy()
        held = {k: p[test] for k, p in _predict(step, moved, test, [1], "Temporal holdout").items()}
        holdout = holdout_predictions(improved[test], held)
    metrics, gains, predictions, found = validation_tables(users, predicted, fold, holdout)
    return Result(
        {
            VALIDATION_METRICS: metrics,
            AUC_GAINS: gains,
            VALIDATION_PREDICTIONS: predictions,
            HOLDOUT_PREDICTIONS: holdout if len(holdout) else (),
        },
        facts={"verdict": found},
        notes={
            "mlflow": _track(step, users, metrics, gains, found),
            "plot": as_png(auc_by_feature_set(metrics)),
        },
    )


def _predict(
    step: Step, users: pl.DataFrame, fold: np.ndarray, tested: Sequence[int], task: str
) -> dict[str, np.ndarray]:
    from topology_recovery.validation.classification import FEATURE_SETS, predict_sets

    trees, seed = step.settings.validation.trees, step.settings.study.seed
    with track(task, len(FEATURE_SETS)) as advance:
        return predict_sets(users, FEATURE_SETS, fold, trees, seed, tested, advance)


def _track(
    step: Step, users: pl.DataFrame, metrics: pl.DataFrame, gains: pl.DataFrame, verdict: str
) -> str:
    """A parent run, and a child per feature set with its forest fitted on all labelled users."""
    from topology_recovery.release.plots import auc_by_feature_set
    from topology_recovery.validation.classification import (
        FEATURE_SETS,
        feature_matrix,
        fit_classifier,
    )

    seed, chosen, tags = step.settings.study.seed, step.settings.validation, lineage_tags(step)
    parameters = upstream_parameters(step) | {
        "folds": chosen.folds,
        "trees": chosen.trees,
        "users": len(users),
    }
    prefix = {"cross_validation": "", "temporal_holdout": "holdout_"}
    with step.tracking.run(
        "validation", "table 1", parameters, tags | {"verdict": verdict}
    ) as parent:
        parent.log_figure("auc", auc_by_feature_set(metrics), step.workspace.is_synthetic)
        for (name,), cells in metrics.group_by("feature_set", maintain_order=True):
            columns = FEATURE_SETS.get(name)
            described = parameters | {"feature_set": name, "features": ", ".join(columns or ())}
            with step.tracking.run("validation", name, described, tags, parent) as run:
                logged: dict[str, float] = {}
                for _, split, metric, mean, sd in cells.rows():
                    logged |= {prefix[split] + metric: mean, f"{prefix[split]}{metric}_sd": sd}
                for _, baseline, split, gain, *_ in gains.filter(feature_set=name).rows():
                    logged[f"{prefix[split]}auc_gain_over_{baseline}"] = gain
                run.log_metrics(logged)
                if columns:
                    features, improved = (
                        feature_matrix(users, columns),
                        users["improved"].to_numpy(),
                    )
                    run.log_classifier(fit_classifier(features, improved, chosen.trees, seed))
    return parent.url
