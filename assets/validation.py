"""Table 1: how well each feature set predicts self-reported improvement."""

import polars as pl

from topology_recovery.assets.baselines import baseline_features
from topology_recovery.assets.cohort import cohort, improvement_labels
from topology_recovery.assets.features import topological_features
from topology_recovery.assets.node import Result, table_asset
from topology_recovery.assets.step import Step
from topology_recovery.progress import track
from topology_recovery.resources.tables import Table

VALIDATION_METRICS = Table(
    "validation_metrics",
    "a cell of the results table",
    """
    feature_set  VARCHAR  What the classifier was given
    split        VARCHAR  `cross_validation`
    metric       VARCHAR  `accuracy`, `f1`, `auc` or `precision`
    mean         DOUBLE   Over the folds
    sd           DOUBLE   Sample standard deviation over the folds
    """,
    public=True,
)
USER_PARENTS = [topological_features, baseline_features, improvement_labels, cohort]


def read_users(step: Step) -> pl.DataFrame:
    """Every cohort user's label and features."""
    step.require(baseline_features)
    return step.query(
        """FROM cohort JOIN improvement_labels USING (user_id)
           LEFT JOIN topological_features USING (user_id)
           LEFT JOIN baseline_features USING (user_id)"""
    )


def lineage_tags(step: Step) -> dict[str, str]:
    versions = {f"data_version.{p.name}": step.record(p).version for p in step.node.parents}
    synthetic = step.workspace.is_synthetic
    return {"dagster_run_id": step.run_id, "synthetic_data": str(synthetic).lower(), **versions}


@table_asset(
    VALIDATION_METRICS,
    group="validation",
    parents=USER_PARENTS,
    settings=["study.seed", "validation.folds", "validation.trees"],
)
def validation_metrics(step: Step) -> Result:
    """A Random Forest per feature set, over stratified folds of users, tracked in MLflow."""
    from topology_recovery.validation import classification as cv
    from topology_recovery.validation.classification import FEATURE_SETS

    users = cv.labelled_users(read_users(step))
    improved = users["improved"].to_numpy()
    cv.require_both_classes(improved, "Classification")
    seed, chosen = step.settings.study.seed, step.settings.validation
    fold = cv.assign_folds(improved, chosen.folds, seed)
    parameters = {"folds": chosen.folds, "trees": chosen.trees, "seed": seed, "users": len(users)}
    tags, rows = lineage_tags(step), []
    with (
        step.tracking.run("validation", "cross-validation", parameters, tags) as parent,
        track("Cross-validating", len(FEATURE_SETS)) as advance,
    ):
        for name, columns in FEATURE_SETS.items():
            features = cv.feature_matrix(users, columns)
            probability = cv.out_of_fold(features, improved, fold, chosen.trees, seed)
            by_fold = cv.fold_scores(improved, probability, fold)
            rows += [(name, "cross_validation", m.name, m.mean(), m.std()) for m in by_fold]
            described = parameters | {"feature_set": name, "features": ", ".join(columns)}
            with step.tracking.run("validation", name, described, tags, parent) as run:
                run.log_metrics(by_fold.mean().row(0, named=True))
                run.log_metrics({f"{m.name}_sd": m.std() for m in by_fold})
                run.log_classifier(cv.fit_classifier(features, improved, chosen.trees, seed))
            advance(1)
    names = [column.name for column in VALIDATION_METRICS.columns]
    return Result(
        {VALIDATION_METRICS: pl.DataFrame(rows, names, orient="row")},
        facts={"AUC": {row[0]: round(row[3], 3) for row in rows if row[2] == "auc"}},
        notes={"mlflow": parent.url},
    )
