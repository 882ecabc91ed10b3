"""Turning a declared asset into Dagster assets that compute only when they must."""

import logging
import warnings
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import dagster as dg

from topology_recovery.assets.framework.compute import compute
from topology_recovery.assets.framework.freshness import require_fresh_ancestors, why_stale
from topology_recovery.assets.framework.metadata import declared_metadata, stored_metadata
from topology_recovery.assets.framework.node import Node
from topology_recovery.assets.framework.step import Step
from topology_recovery.errors import StudyError
from topology_recovery.ingest.times import FIRST_MONTH
from topology_recovery.machine import out_of_memory
from topology_recovery.resources.orchestration.dagster_resources import as_failure
from topology_recovery.resources.orchestration.placement import Placement
from topology_recovery.resources.warehouse.tables import Record, Staged, Table

LOG = logging.getLogger("topology_recovery")
MONTHS = dg.MonthlyPartitionsDefinition(start_date=f"{FIRST_MONTH:%Y-%m-%d}", end_offset=1)
MONTHLY = dg.FreshnessPolicy.time_window(timedelta(days=45), warn_window=timedelta(days=35))
ENOUGH_DATA = "enough_data"
_RESOURCES = ("study", "encoder", "tracking")

warnings.filterwarnings("ignore", "Parameter `(data_version|backfill_policy)`", dg.BetaWarning)


def _checks(node: Node) -> dict[str, str]:
    if node.monthly:
        return {}
    return {ENOUGH_DATA: "The study has the data that this asset needs.", **node.checks}


def _spec(node: Node, table: Table, placement: Placement) -> dg.AssetSpec:
    return dg.AssetSpec(
        placement.key(table.name),
        description=node.describe(table),
        group_name=placement.name(node.group),
        deps=[placement.key(name) for name in node.reads],
        code_version=node.code_version,
        kinds={"duckdb"},
        metadata=declared_metadata(node, table),
        partitions_def=MONTHS if node.monthly else None,
        freshness_policy=MONTHLY if node.name == "release" else None,
        skippable=True,
    ).with_io_manager_key(placement.name("warehouse"))


def _bring_up_to_date(step: Step, instance: dg.DagsterInstance) -> Staged | None:
    """What was committed, or None if the stored version is still current."""
    node, workspace = step.node, step.workspace
    try:
        require_fresh_ancestors(node, workspace)
        if not (step.experiment or why_stale(node, workspace)):
            return None
        workspace.commit(staged := compute(step))
        return staged
    except (StudyError, OSError) as error:
        failure = as_failure(error, instance, step.run_id, workspace)
    except MemoryError:
        failure = as_failure(out_of_memory(f"The asset {node.name}"), instance, step.run_id)
    raise failure  # outside the handler, or Dagster would store the first error too, unmasked


def _describe_months(
    context: dg.AssetExecutionContext, metadata: dict[str, Any], written: list[str]
) -> None:
    """Every month that changed is written, so those beyond the run's own are recorded too."""
    del metadata["dagster/row_count"]
    counts = metadata.pop("posts by month", {})
    is_partitioned = context.has_partition_key or context.has_partition_key_range
    run_months = context.partition_keys if is_partitioned else []
    for month in sorted({*run_months, *written}):
        rows = {"dagster/partition_row_count": counts.get(month, 0)}
        if month in run_months:
            context.add_asset_metadata(rows, partition_key=month)
        else:
            context.log_event(dg.AssetMaterialization(context.asset_key, None, rows, month))


def as_dagster_assets(node: Node, placement: Placement) -> dg.AssetsDefinition:
    """One step, with an asset for its first table and for each that is released."""
    first_key = placement.key(node.name)

    @dg.multi_asset(
        name=placement.name(node.name),
        specs=[_spec(node, table, placement) for table in node.asset_tables],
        can_subset=True,
        required_resource_keys=set(map(placement.name, [*_RESOURCES, "duckdb"])),
        backfill_policy=dg.BackfillPolicy.single_run() if node.monthly else None,
        check_specs=[
            dg.AssetCheckSpec(name, asset=first_key, description=description)
            for name, description in _checks(node).items()
        ],
    )
    def materialize(context: dg.AssetExecutionContext) -> Iterator[Any]:
        workspace, encoder, tracking = (
            getattr(context.resources, placement.name(name)) for name in _RESOURCES
        )
        asked, run_id = placement.experiment_of(context.run), context.run.run_id
        experiment = asked if asked in node.experiments else None
        step = Step(node, workspace, encoder, tracking, run_id, experiment)
        staged = _bring_up_to_date(step, context.instance)
        record = workspace.records[node.name]
        for table in node.asset_tables:
            key = placement.key(table.name)
            metadata = stored_metadata(node, table, workspace, tracking, run_id)
            if key in context.selected_asset_keys:
                if node.monthly:
                    _describe_months(context, metadata, list(staged.months or ()) if staged else [])
                version = dg.DataVersion(record.version)
                yield dg.MaterializeResult(asset_key=key, metadata=metadata, data_version=version)
            elif staged:  # it was not asked for, but it is written with the others
                context.log_event(dg.AssetMaterialization(key, metadata=metadata))
        LOG.info(summary_line(record, staged is not None))
        failures = {ENOUGH_DATA: record.shortfall, **record.warnings}
        for name in _checks(node):
            if dg.AssetCheckKey(first_key, name) in context.selected_asset_check_keys:
                yield dg.AssetCheckResult(
                    asset_key=first_key,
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
