"""The labelled users, as every validation asset reads them."""

import polars as pl

from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.topology.cohort import cohort
from topology_recovery.assets.validation.baselines import baseline_features
from topology_recovery.assets.validation.labels import improvement_labels

USER_PARENTS = [baseline_features, improvement_labels, cohort]


def read_users(step: Step, purpose: str, folds: int = 1) -> pl.DataFrame:
    """Users who are not excluded, with activity, baselines and `improved`; enough of each label."""
    from topology_recovery.validation.classification import labelled_users, require_both_classes

    step.require(baseline_features)
    users = labelled_users(*map(step.read, (cohort, improvement_labels, baseline_features)))
    require_both_classes(users["improved"].to_numpy(), purpose, folds)
    return users
