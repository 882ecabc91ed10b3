"""What validation records in MLflow."""

import polars as pl

from topology_recovery.assets.framework.step import Step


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


def track_table_1(
    step: Step, users: pl.DataFrame, metrics: pl.DataFrame, gains: pl.DataFrame
) -> str:
    """A parent run, and a child per feature set with its forest fitted on all labelled users."""
    from topology_recovery.release.plots import auc_by_feature_set
    from topology_recovery.validation.classification import (
        FEATURE_SETS,
        feature_matrix,
        fit_classifier,
    )

    seed, validation, tags = step.settings.study.seed, step.settings.validation, lineage_tags(step)
    parameters = upstream_parameters(step) | {
        "folds": validation.folds,
        "trees": validation.trees,
        "users": len(users),
    }
    improved = users["improved"].to_numpy()
    prefix = {"cross_validation": "", "temporal_holdout": "holdout_"}
    with step.tracking.run("validation", "table 1", parameters, tags) as parent:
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
                    features = feature_matrix(users, columns)
                    run.log_classifier(fit_classifier(features, improved, validation.trees, seed))
    return parent.url
