"""Running an asset's body, and recording what its tables were made from."""

import json
import time
from datetime import UTC, datetime

from topology_recovery.assets.framework.freshness import ingredients
from topology_recovery.assets.framework.node import Result
from topology_recovery.assets.framework.step import Step
from topology_recovery.digests import digest
from topology_recovery.errors import NotEnoughData
from topology_recovery.release.manifest import software
from topology_recovery.resources.warehouse.tables import Record, Staged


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
        fingerprint=digest(used),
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
