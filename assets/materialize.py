"""Turning a declared asset into a Dagster asset that computes only when it must."""

import json
import logging
import time
import warnings
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import dagster as dg

from topology_recovery.assets.experiments import EXPERIMENT_TAG
from topology_recovery.assets.freshness import ingredients, require_fresh_ancestors, why_stale
from topology_recovery.assets.node import Node, Result
from topology_recovery.assets.step import Step
from topology_recovery.digests import digest
from topology_recovery.errors import NotEnoughData, StudyError
from topology_recovery.ingest.times import FIRST_MONTH
from topology_recovery.machine import out_of_memory
from topology_recovery.release.manifest import software
from topology_recovery.resources.dagster_resources import as_failure
from topology_recovery.resources.tables import Record, Staged

LOG = logging.getLogger("topology_recovery")
MONTHS = dg.MonthlyPartitionsDefinition(start_date=f"{FIRST_MONTH:%Y-%m-%d}", end_offset=1)
MONTHLY = dg.FreshnessPolicy.time_window(timedelta(days=45), warn_window=timedelta(days=35))
ENOUGH_DATA = "enough_data"

warnings.filterwarnings("ignore", "Parameter `(data_version|backfill_policy)`", dg.BetaWarning)


def range_tags(months: Sequence[str]) -> dict[str, str]:
    """For one run over the partitions from the first of these months to the last."""
    return {
        "dagster/asset_partition_range_start": min(months),
        "dagster/asset_partition_range_end": max(months),
    }


def compute(step: Step) -> Staged:
    """Run an asset's body and stage its tables."""
    node, started = step.node, time.monotonic()
    try:
        if node.parents and node.needs_first_parent:
            step.require(node.parents[0])
        result = node.body(step)
    except NotEnoughData as error:
        result, step.new_fit = Result(shortfall=str(error)), None
    tables = {t.name: step.warehouse.stage(t, result.tables.get(t, ())) for t in node.tables}
    facts = dict(result.facts)
    if fit := step.new_fit:
        facts |= {"fit_id": fit.id, "fit_frozen": fit.frozen}
    if result.months is not None:
        # Only the changed months were staged. The other tables describe the whole.
        tables[node.name] = {
            "rows": facts["posts"],
            "digest": tables[node.tables[1].name]["digest"],
        }
    failed = {name: message for name, message in result.warnings.items() if message}
    results = {table.name: tables[table.name] for table in node.tables if table.is_result}
    used = ingredients(node, step.workspace)
    record = Record(
        asset=node.name,
        fingerprint=digest(used) if result.complete else "incomplete",
        version=digest(results, result.shortfall, facts, failed),
        tables=tables,
        shortfall=result.shortfall,
        warnings=failed,
        facts=json.loads(json.dumps(facts)),
        notes=dict(result.notes),
        lineage=used
        | {
            "dagster_run_id": step.run_id,
            "software": software(),
            "computed_at": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
            "seconds": round(time.monotonic() - started, 2),
        },
    )
    return Staged(record, step.new_fit, result.months, result.statements)


def _metadata(node: Node, record: Record, computed: bool) -> dict[str, Any]:
    metadata: dict[str, Any] = {
        "dagster/row_count": record.tables[node.name]["rows"],
        "outcome": "computed" if computed else "up to date, not computed again",
        "fingerprint": record.fingerprint,
        **record.facts,
        **record.notes,
    }
    if record.shortfall:
        metadata["not enough data"] = record.shortfall
    if "plot" in metadata:
        metadata["plot"] = dg.MetadataValue.md(f"![plot](data:image/png;base64,{metadata['plot']})")
    if "mlflow" in metadata:
        metadata["mlflow"] = dg.MetadataValue.url(metadata["mlflow"])
    return metadata


def _checks(node: Node) -> dict[str, str]:
    if node.monthly:
        return {}
    return {ENOUGH_DATA: "The study has the data that this asset needs.", **node.checks}


def as_dagster_asset(node: Node) -> dg.AssetsDefinition:
    columns = [dg.TableColumn(c.name, c.type, c.description) for c in node.tables[0].columns]

    @dg.asset(
        name=node.name,
        description=node.description,
        group_name=node.group,
        # An edge that a longer path implies would only clutter the graph.
        deps=[p.name for p in node.parents if not any(p in q.ancestors for q in node.parents)],
        code_version=node.code_version,
        kinds={"duckdb"},
        metadata={
            "dagster/column_schema": dg.TableSchema(columns),
            "settings read": ", ".join(node.settings) or "none",
            "assets read": ", ".join(parent.name for parent in node.parents) or "none",
            "tables": ", ".join(table.name for table in node.tables),
        },
        required_resource_keys={"study", "encoder", "tracking"},
        partitions_def=MONTHS if node.monthly else None,
        backfill_policy=dg.BackfillPolicy.single_run() if node.monthly else None,
        freshness_policy=MONTHLY if node.name == "release" else None,
        check_specs=[
            dg.AssetCheckSpec(name, asset=node.name, description=description)
            for name, description in _checks(node).items()
        ],
    )
    def materialize(context: dg.AssetExecutionContext) -> Iterator[Any]:
        resources = context.resources
        workspace, staged, failure = resources.study, None, None
        months = context.partition_keys if node.monthly else ()
        try:
            require_fresh_ancestors(node, workspace)
            asked = context.run.tags.get(EXPERIMENT_TAG)
            experiment = asked if asked in node.experiments else None
            if experiment or why_stale(node, workspace):
                tools = (workspace, resources.encoder, resources.tracking)
                staged = compute(Step(node, *tools, context.run.run_id, months, experiment))
        except (StudyError, OSError) as error:
            failure = as_failure(error, context.instance, context.run.run_id, workspace)
        except MemoryError:
            shortage = out_of_memory(f"The asset {node.name}")
            failure = as_failure(shortage, context.instance, context.run.run_id)
        if failure:  # outside the handler, or Dagster would store the first error too, unmasked
            raise failure
        record = staged.record if staged else workspace.records[node.name]
        metadata = _metadata(node, record, staged is not None)
        if node.monthly:
            del metadata["dagster/row_count"]
            counts = metadata.pop("posts by month", {})
            for month in months:
                rows = {"dagster/partition_row_count": counts.get(month, 0)}
                context.add_asset_metadata(rows, partition_key=month)
        yield dg.Output(staged, metadata=metadata, data_version=dg.DataVersion(record.version))
        LOG.info(summary_line(record, staged is not None))
        failures = {ENOUGH_DATA: record.shortfall, **record.warnings}
        for name in _checks(node):
            yield dg.AssetCheckResult(
                check_name=name,
                passed=not failures.get(name),
                severity=dg.AssetCheckSeverity.WARN,
                description=failures.get(name),
            )

    return materialize


def summary_line(record: Record, computed: bool) -> str:
    rows = record.tables[record.asset]["rows"]
    took = f"{record.lineage['seconds']:.1f} s" if computed else "up to date"
    return f"{record.asset:<24}{rows:>12,} rows {took:>11}"
