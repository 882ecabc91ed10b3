"""The labelled users, as every validation asset reads them."""

import polars as pl

from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.topology.cohort import cohort, improvement_labels
from topology_recovery.assets.validation.baselines import baseline_features

USER_PARENTS = [baseline_features, improvement_labels, cohort]


def read_users(step: Step, purpose: str, folds: int = 1) -> pl.DataFrame:
    """Users who are not excluded, with activity, baselines and `improved`; enough of each label."""
    from topology_recovery.validation.classification import labelled_users, require_both_classes

    step.require(baseline_features)
    users = labelled_users(*map(step.read, (cohort, improvement_labels, baseline_features)))
    require_both_classes(users["improved"].to_numpy(), purpose, folds)
    return users


def lineage_tags(step: Step) -> dict[str, str]:
    versions = {f"data_version.{p.name}": step.record(p).version for p in step.node.parents}
    synthetic = str(step.workspace.is_synthetic).lower()
    return {"dagster_run_id": step.run_id, "synthetic_data": synthetic, **versions}


def upstream_parameters(step: Step) -> dict[str, object]:
    """The encoder and the settings behind an asset's inputs, for comparing runs in MLflow."""
    records = [step.workspace.records[node.name] for node in step.node.ancestors]
    settings = {key: value for r in records for key, value in r.lineage["settings"].items()}
    encoder = next(record.facts["encoder"] for record in records if "encoder" in record.facts)
    return settings | {f"encoder.{key}": value for key, value in encoder.items() if value}
