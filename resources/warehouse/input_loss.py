"""Refusing to go on when much of the input has vanished, as when a disk is not mounted."""

import json
from contextlib import suppress
from pathlib import PurePosixPath

import polars as pl

from topology_recovery.errors import StudyError
from topology_recovery.ingest.records import MADE_ID
from topology_recovery.resources.name_lists import exclusions
from topology_recovery.resources.warehouse.passes import Passes
from topology_recovery.resources.workspace import Workspace
from topology_recovery.wording import some

LARGE_SHARE = 0.1
LARGE_COUNT = 10  # of posts, users or windows: in a tiny study, any edit is a large share

# A made id changes with any edit of its row, so such a post is known by its author and time.
_COUNT_POSTS = f"""
    SELECT count(*) FILTER (held_before), count(*) FILTER (held_before AND NOT held_now) FROM (
        SELECT bool_or(in_use) AS held_before, bool_or(read_id IN $1::VARCHAR[]) AS held_now
        FROM cache.file_posts JOIN cache.file_reads USING (read_id)
        WHERE $2::VARCHAR[] IS NULL OR user_id IN $2::VARCHAR[]
        GROUP BY kind,
                 if(starts_with(post_id, '{MADE_ID}'), concat(user_id, created_at), post_id)
    )"""


def refuse_lost_posts(workspace: Workspace, passes: Passes) -> None:
    """Only files count: a setting or a list that leaves posts out is the user's own choice."""
    if workspace.accepts_loss:
        return
    if "source_files" not in workspace.records:
        _refuse_loss_since_release(workspace, passes)
        return
    query, present = workspace.warehouse.query, set(passes.checksums.values())
    before = query("SELECT file, checksum, rows_read - rows_rejected FROM source_files").rows()
    gone = {name: rows for name, checksum, rows in before if rows and checksum not in present}
    if not gone:
        return
    # Posts that have moved to another file are not lost.
    held, missing = query(_COUNT_POSTS, [passes.all_ids, passes.exclusions.consenting]).row(0)
    lost = min(missing, sum(gone.values()))
    is_unmounted = any(_is_unmounted(workspace, passes, name) for name in gone)
    if _is_large(lost, held) or (lost and is_unmounted):
        raise _refusal(
            f"raw/ has lost {lost:,} of the study's {held:,} posts, from {some(gone, 3)}"
        )


def _refuse_loss_since_release(workspace: Workspace, passes: Passes) -> None:
    """For a study whose warehouse was deleted.

    Rows and posts must both have gone: a list leaves out posts alone, and a duplicate file rows.
    """
    rows = posts = 0
    for release in workspace.study.all_releases():
        with suppress(OSError, ValueError, KeyError):  # `verify` reports the damage
            assets = json.loads((release / "manifest.json").read_bytes())["assets"]
            facts = assets["source_files"]["facts"] | assets["raw_posts"]["facts"]
            rows, posts = facts.get("rows", {}).get("read", 0), facts.get("posts", 0)
    if (lost_rows := rows - sum(passes.tally(name).read for name in passes.read_ids)) <= 0:
        return
    left = workspace.warehouse.query(
        "SELECT count(DISTINCT (kind, post_id)) FROM cache.file_posts WHERE read_id IN ?::TEXT[]",
        [passes.all_ids],
    ).item()
    if _is_large(lost := min(lost_rows, posts - left), posts):
        raise _refusal(f"raw/ has lost {lost:,} of the {posts:,} posts of the latest release")


def refuse_lost_variables(workspace: Workspace, users: pl.Series, windows: int) -> None:
    """Refuse a file of ready-made variables that has lost many users, or many of their windows."""
    name = workspace.settings.behavior.variables
    remains = pl.col("user_id").is_in(users.implode())
    for table, counted, size, unit in (
        ("behavior_groups", workspace.once(exclusions).allows, len(users), "users"),
        ("behavior_variables", remains, windows, "windows"),
    ):
        record = workspace.records.get(table)
        if record and record.lineage["settings"]["behavior.variables"] == name:
            held = len(workspace.warehouse.query(f"SELECT user_id FROM {table}").filter(counted))
            if _is_large(held - size, held) and not workspace.accepts_loss:
                raise _refusal(f"{name} has lost {held - size:,} of its {held:,} {unit}")


def _is_large(lost: int, held: int) -> bool:
    return lost >= max(LARGE_SHARE * held, LARGE_COUNT)


def _refusal(loss: str) -> StudyError:
    return StudyError(
        f"{loss}. No result was changed. Bring them back or, if that is meant, confirm it with "
        "`topology-recovery run DIR --accept-loss` or the launchpad's accept_loss."
    )


def _is_unmounted(workspace: Workspace, passes: Passes, name: str) -> bool:
    """Whether a folder that held this file is still there, with no file left in it."""
    return any(
        (workspace.study.raw / folder).is_dir()
        and not any(other.startswith(f"{folder}/") for other in passes.read_ids)
        for folder in PurePosixPath(name).parents[:-1]
    )
