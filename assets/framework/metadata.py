"""What the Dagster UI shows of a table, so that a reviewer need not leave it."""

from typing import Any

import dagster as dg

from topology_recovery.assets.framework.node import Node
from topology_recovery.assets.release import current_release
from topology_recovery.release.manifest import RUNS
from topology_recovery.resources.tracking.store import Tracking, served_runs
from topology_recovery.resources.warehouse.tables import Table
from topology_recovery.resources.workspace import Workspace

FILES_SHOWN = 1000
_MLFLOW_EXPERIMENTS = {"validation_metrics": "validation", "robustness": "robustness"}
_VALUE = dg.MetadataValue


def declared_metadata(node: Node, table: Table) -> dict[str, Any]:
    columns = [dg.TableColumn(c.name, c.type, c.description) for c in table.columns]
    metadata: dict[str, Any] = {
        "dagster/column_schema": dg.TableSchema(columns),
        "shared": "in each release" if table.public else "private to the study",
        "settings read": ", ".join(node.settings) or "none",
        "written with": ", ".join(t.name for t in node.tables if t != table) or "nothing else",
    }
    if page := served_runs().get(_MLFLOW_EXPERIMENTS.get(node.name, "")):
        # A run's own link is stored with it. This one follows the server, as a reviewer's moves.
        metadata["mlflow as served now"] = _VALUE.url(page)
    return metadata


def stored_metadata(
    node: Node, table: Table, workspace: Workspace, tracking: Tracking, run_id: str
) -> dict[str, Any]:
    """Of the stored version, which this run or an earlier one computed."""
    record = workspace.records[node.name]
    lineage = record.lineage
    is_new = lineage["dagster_run_id"] == run_id
    metadata: dict[str, Any] = {
        "dagster/row_count": record.tables[table.name]["rows"],
        "outcome": "computed" if is_new else "up to date, not computed again",
        "computed by run": _VALUE.dagster_run(lineage["dagster_run_id"]),
        "computed at": lineage["computed_at"],
        "fingerprint": record.fingerprint,
        **{f"setting {key}": _shown(value) for key, value in lineage["settings"].items()},
        **record.facts,
        **record.notes,
    }
    if lineage["models"]:
        metadata["models"] = _VALUE.json(lineage["models"])
    if record.shortfall:
        metadata["not enough data"] = record.shortfall
    if plot := metadata.pop("plot", None):
        metadata["plot"] = _VALUE.md(f"![plot](data:image/png;base64,{plot})")
    if "mlflow" in metadata:
        metadata["mlflow"] = _VALUE.url(tracking.relinked(metadata["mlflow"]))
    for name, runs in metadata.pop(RUNS, {}).items():
        for run in runs[-1:]:
            metadata[f"run of {name}"] = _VALUE.dagster_run(run["Dagster"])
            if run["MLflow"]:
                metadata[f"mlflow of {name}"] = _VALUE.url(tracking.relinked(run["MLflow"]))
    if node.name == "release" and (folder := current_release(workspace)):
        metadata["report"] = _VALUE.path(folder / "report.html")
    if node.name in ("source_files", "release") and (files := _input_files(workspace)):
        metadata["input files"] = _VALUE.table(files)
    return metadata


def _shown(value: Any) -> Any:
    return _VALUE.json(value) if isinstance(value, list | dict) else value


def _input_files(workspace: Workspace) -> list[dg.TableRecord]:
    """As a release names them, since a path can hold a username."""
    files = workspace.warehouse.query(
        f"""SELECT coalesce(name, '(name withheld)') AS file, checksum AS sha256, rows_kept
            FROM input_files LIMIT {FILES_SHOWN}"""
    )
    return [dg.TableRecord(row) for row in files.to_dicts()]
