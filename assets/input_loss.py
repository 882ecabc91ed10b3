"""Refusing to go on when much of the input has vanished, as when a disk is not mounted."""

from pathlib import PurePosixPath

from topology_recovery.assets.passes import Passes
from topology_recovery.errors import StudyError
from topology_recovery.resources.workspace import Workspace
from topology_recovery.wording import some

LARGE_SHARE = 0.1
LARGE_POSTS = 10  # in a study of a few posts, any edit is a large share

_POSTS = """
    SELECT count(*) FILTER (held_before), count(*) FILTER (held_before AND NOT held_now) FROM (
        SELECT bool_or(in_use) AS held_before, bool_or(read_id IN ?::VARCHAR[]) AS held_now
        FROM cache.file_posts JOIN cache.file_reads USING (read_id) GROUP BY kind, post_id)"""


def refuse_large_loss(workspace: Workspace, passes: Passes) -> None:
    """Only files count: a setting or a list that leaves posts out is the user's own choice."""
    if workspace.accepts_loss or "source_files" not in workspace.records:
        return
    query, present = workspace.warehouse.query, set(passes.checksums.values())
    before = query("SELECT file, checksum, rows_read - rows_rejected FROM source_files").rows()
    gone = {name: rows for name, checksum, rows in before if checksum not in present}
    shrunk = {name: rows - _rows_now(passes, name) for name, rows in gone.items()}
    if not (shrunk := {name: rows for name, rows in shrunk.items() if rows > 0}):
        return
    # Posts that have moved to another file are not lost.
    held, missing = query(_POSTS, [passes.all_ids]).row(0)
    lost = min(missing, sum(shrunk.values()))
    is_large = lost >= max(LARGE_SHARE * held, LARGE_POSTS)
    if is_large or (lost and any(_is_unmounted(workspace, passes, name) for name in shrunk)):
        raise StudyError(
            f"raw/ has lost {lost:,} of the study's {held:,} posts, from {some(shrunk, 3)}. "
            "Nothing was changed. Bring the files back or, if that is meant, confirm it with "
            "`topology-recovery run DIR --accept-loss` or the launchpad's accept_loss."
        )


def _rows_now(passes: Passes, name: str) -> int:
    return passes.tally(name).read - passes.tally(name).rejected if name in passes.read_ids else 0


def _is_unmounted(workspace: Workspace, passes: Passes, name: str) -> bool:
    """Whether a folder that held this file is still there, with no file left in it."""
    return any(
        (workspace.study.raw / folder).is_dir()
        and not any(other.startswith(f"{folder}/") for other in passes.read_ids)
        for folder in PurePosixPath(name).parents[:-1]
    )
