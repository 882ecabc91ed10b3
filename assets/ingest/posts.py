"""Each post once, month by month."""

import polars as pl

from topology_recovery.assets.framework.node import Node, Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.ingest.sources import source_files
from topology_recovery.digests import digest
from topology_recovery.resources.warehouse.copies import (
    MERGED_POSTS,
    POSTS_IN_MONTHS,
)
from topology_recovery.resources.warehouse.tables import Table
from topology_recovery.resources.workspace import Workspace

RAW_POSTS = Table(
    "raw_posts",
    "a submission or comment, once",
    """
    post_id      VARCHAR    Reddit's id without its prefix, or `row-…`; unique together with kind
    kind         VARCHAR    `submission` or `comment`
    user_id      VARCHAR    The author's pseudonym; null if the account is deleted
    is_bot       BOOLEAN    Whether the author's name is that of a bot
    community    VARCHAR    The subreddit
    created_at   TIMESTAMP  In UTC
    month        DATE       The partition: the first day of that month
    text         VARCHAR    Title and body as plain text; null if removed
    parent_id    VARCHAR    The post_id that a comment answers
    parent_kind  VARCHAR    That post's kind
    thread_id    VARCHAR    The post_id of the thread's submission
    is_context   BOOLEAN    Whether the filter kept it only as context, outside the topology
    """,
)
RAW_POST_MONTHS = Table(
    "raw_post_months",
    "a stored partition of raw_posts",
    """
    month        DATE     Its first day
    fingerprint  VARCHAR  Of the copies and the code that it was made from
    post_count   BIGINT   Its rows
    """,
)


def _stored_months(workspace: Workspace) -> dict[str, tuple[str, int]]:
    """Each stored month's fingerprint and number of posts."""
    if RAW_POSTS.name not in workspace.records:
        return {}
    query = "SELECT month::VARCHAR, fingerprint, post_count FROM raw_post_months"
    rows = workspace.warehouse.query(query).rows()
    return {month: (fingerprint, count) for month, fingerprint, count in rows}


def _stale_months(workspace: Workspace, node: Node) -> dict[str, str | None]:
    """The months to write, each with its next fingerprint; None if it has lost all its posts."""
    sources = workspace.warehouse.query("SELECT month::VARCHAR, digest FROM source_months").rows()
    wanted = {month: digest(source, node.code_version) for month, source in sources}
    stored = {month: fingerprint for month, (fingerprint, _) in _stored_months(workspace).items()}
    return {m: wanted.get(m) for m in {*wanted, *stored} if wanted.get(m) != stored.get(m)}


@table_asset(
    RAW_POSTS,
    RAW_POST_MONTHS,
    group="ingest",
    parents=[source_files],
    needs_first_parent=False,
    monthly=True,
)
def raw_posts(step: Step) -> Result:
    """A run writes every month whose posts changed, whichever were chosen, and no other."""
    stale, stored = _stale_months(step.workspace, step.node), _stored_months(step.workspace)
    months = sorted(stale)
    counts = step.query(
        f"SELECT month::VARCHAR, count(*) FROM ({POSTS_IN_MONTHS}) GROUP BY 1", months
    )
    partitions = sorted(
        [(month, *state) for month, state in stored.items() if month not in months]
        + [(month, stale[month], count) for month, count in counts.rows()]
    )
    return Result(
        {
            RAW_POSTS: step.sql(MERGED_POSTS, months),
            RAW_POST_MONTHS: pl.DataFrame(
                partitions, ["month", "fingerprint", "post_count"], orient="row"
            ),
        },
        shortfall=step.record(source_files).shortfall,
        facts={"posts": sum(count for _, _, count in partitions)},
        notes={"months written": len(months), "posts by month": {m: n for m, _, n in partitions}},
        months=months,
    )
