"""Table 1: how well each feature set predicts self-reported improvement."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from topology_recovery.assets.associations import ESTIMATE_LAYOUT
from topology_recovery.assets.baselines import USER_EMBEDDINGS
from topology_recovery.assets.features import topological_features
from topology_recovery.assets.fine_tuning import fine_tuned_predictions
from topology_recovery.assets.holdout import holdout_features
from topology_recovery.assets.node import Result, table_asset
from topology_recovery.assets.step import Step
from topology_recovery.assets.users import (
    USER_PARENTS,
    lineage_tags,
    read_users,
    upstream_parameters,
)
from topology_recovery.progress import track
from topology_recovery.resources.tables import Table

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


@table_asset(
    VALIDATION_METRICS,
    AUC_GAINS,
    VALIDATION_PREDICTIONS,
    group="validation",
    parents=[topological_features, *USER_PARENTS, holdout_features, fine_tuned_predictions],
    settings=["study.seed", "validation.folds", "validation.trees"],
)
def validation_metrics(step: Step) -> Result:
    """A Random Forest per feature set, over stratified folds of users, tracked in MLflow."""
    from topology_recovery.release.plots import as_png, auc_by_feature_set
    from topology_recovery.validation.classification import assign_folds
    from topology_recovery.validation.statistics import auc_gain
    from topology_recovery.validation.verdict import WITH, WITHOUT, results_table, verdict

    chosen = step.settings.validation
    users = read_users(step, "Validation", chosen.folds)
    for table in (topological_features, USER_EMBEDDINGS, fine_tuned_predictions):
        users = users.join(step.read(table), "user_id", how="left", maintain_order="left")
    improved = users["improved"].to_numpy()
    fold = assign_folds(improved, chosen.folds, step.settings.study.seed)
    predicted = _predict(step, users, fold, range(chosen.folds), "Cross-validating")
    if users["probability"].count():
        predicted["fine_tuned"] = users["probability"].to_numpy()
    tables = [results_table(improved, predicted, fold, "cross_validation")]
    if len(later := step.read(holdout_features)):
        moved = users.drop(later.columns[2:]).join(later, "user_id", maintain_order="left")
        test = moved["is_test"].to_numpy()
        held = {k: p[test] for k, p in _predict(step, moved, test, [1], "Temporal holdout").items()}
        tables.append(results_table(improved[test], held, test[test], "temporal_holdout"))
    metrics, gains = (pl.concat(parts) for parts in zip(*tables, strict=True))
    predictions = users.select("user_id", fold=fold, **predicted).unpivot(
        index=["user_id", "fold"], variable_name="feature_set", value_name="probability"
    )
    found = verdict(auc_gain(improved, predicted[WITH], predicted[WITHOUT], fold), improved)
    return Result(
        {
            VALIDATION_METRICS: metrics,
            AUC_GAINS: gains,
            VALIDATION_PREDICTIONS: predictions.sort("user_id", "feature_set"),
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
    from topology_recovery.validation.classification import (
        FEATURE_SETS,
        feature_matrix,
        out_of_fold,
    )

    trees, seed, predicted = step.settings.validation.trees, step.settings.study.seed, {}
    with track(task, len(FEATURE_SETS)) as advance:
        for name, columns in FEATURE_SETS.items():
            features, improved = feature_matrix(users, columns), users["improved"].to_numpy()
            predicted[name] = out_of_fold(features, improved, fold, trees, seed, tested)
            advance(1)
    return predicted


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
