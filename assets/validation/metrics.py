"""Table 1: how well each feature set predicts self-reported improvement."""

import polars as pl

from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.topology.features import topological_features
from topology_recovery.assets.validation.associations import ESTIMATE_LAYOUT
from topology_recovery.assets.validation.baselines import USER_EMBEDDINGS
from topology_recovery.assets.validation.fine_tuning import fine_tuned_predictions
from topology_recovery.assets.validation.holdout import holdout_features
from topology_recovery.assets.validation.tracking import (
    track_table_1,
)
from topology_recovery.assets.validation.users import USER_PARENTS, read_users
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
    baseline     VARCHAR  `activity` or `activity_sentiment`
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
    from topology_recovery.validation.classification import FEATURE_SETS
    from topology_recovery.validation.holdout import holdout_predictions
    from topology_recovery.validation.table_1 import validate

    folds, trees = step.settings.validation.folds, step.settings.validation.trees
    seed, users = step.settings.study.seed, read_users(step, "Validation", folds)
    for table in (topological_features, USER_EMBEDDINGS):
        users = users.join(step.read(table), "user_id", how="left", maintain_order="left")
    holdout = pl.DataFrame()
    if len(held_out := step.read(holdout_features)):
        with track("Temporal holdout", len(FEATURE_SETS)) as advance:
            holdout = holdout_predictions(users, held_out, trees, seed, advance)
    fine_tuned = step.read(fine_tuned_predictions).with_columns(feature_set=pl.lit("fine_tuned"))
    with track("Cross-validating", len(FEATURE_SETS)) as advance:
        metrics, gains, predictions = validate(
            users, fine_tuned, holdout, folds, trees, seed, advance
        )
    return Result(
        {
            VALIDATION_METRICS: metrics,
            AUC_GAINS: gains,
            VALIDATION_PREDICTIONS: predictions,
            HOLDOUT_PREDICTIONS: holdout if len(holdout) else (),
        },
        notes={
            "mlflow": track_table_1(step, users, metrics, gains),
            "plot": as_png(auc_by_feature_set(metrics)),
        },
    )
