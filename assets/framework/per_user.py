"""Computing a table only for the users whose trajectories changed."""

from collections.abc import Callable, Sequence

import polars as pl

from topology_recovery.assets.framework.step import Step
from topology_recovery.digests import digest
from topology_recovery.progress import Advance, track
from topology_recovery.resources.warehouse.tables import Query, Table

POINTS_AT_ONCE = 1_000_000

# Given some users' trajectories, and a table of their ids: a frame for each table.
Compute = Callable[[pl.DataFrame, str, Advance], Sequence[pl.DataFrame]]


def versions_table(name: str) -> Table:
    layout = """
        user_id  VARCHAR  The user's pseudonym
        version  UBIGINT  Of the trajectory, settings and code behind their rows
    """
    row = "a user whose rows are stored, and kept while their version holds"
    return Table(name, row, layout, is_result=False)


def per_user(
    step: Step, versions: Table, inputs: str, tables: Sequence[Table], compute: Compute, task: str
) -> tuple[dict[Table, Query], int]:
    """The asset's next tables, and the number of users computed.

    `inputs` selects each `user_id` with a `version` of what their rows depend on.
    """
    warehouse = step.warehouse
    settings = {key: step.workspace.setting(key) for key in step.node.settings}
    record = step.workspace.records.get(step.node.name)
    has_earlier = bool(record and all(t.name in record.tables for t in (versions, *tables)))
    with warehouse.connect():
        now = warehouse.create_scratch("now", versions.columns)
        warehouse.execute(
            f"INSERT INTO {now} SELECT user_id, hash(version, ?) FROM ({step.sql(inputs).sql})",
            [digest(step.node.code_version, settings)],
        )
        same = f"FROM {now} SEMI JOIN {versions.name} USING (user_id, version)"
        same = same if has_earlier else f"FROM {now} WHERE false"
        drafts = [warehouse.create_scratch(f"next_{table.name}", table.columns) for table in tables]
        if len(warehouse.query(f"{same} LIMIT 1")):
            for table, draft in zip(tables, drafts, strict=True):
                kept = f"FROM {table.name} SEMI JOIN ({same}) USING (user_id)"
                warehouse.execute(f"INSERT INTO {draft} BY NAME {kept}")
        work = step.query(
            f"""SELECT list(user_id) AS users, sum(points)::BIGINT AS points FROM (
                    SELECT user_id, count(*) AS points,
                           sum(count(*)) OVER (ORDER BY user_id) // ? AS batch
                    FROM trajectories ANTI JOIN ({same}) USING (user_id) GROUP BY user_id
                ) GROUP BY batch""",
            POINTS_AT_ONCE,
        )
    with track(task, int(work["points"].sum())) as advance:
        for users in work["users"]:
            batch = warehouse.create_scratch("batch", versions.columns[:1])
            warehouse.append(batch, users.to_frame("user_id"))
            points = step.query(f"FROM trajectories SEMI JOIN {batch} USING (user_id)")
            for draft, rows in zip(drafts, compute(points, batch, advance), strict=True):
                warehouse.append(draft, rows.fill_nan(None))
    queries = {
        table: Query(f"FROM {name} ORDER BY ALL")
        for table, name in zip((versions, *tables), (now, *drafts), strict=True)
    }
    return queries, int(work["users"].list.len().sum())
