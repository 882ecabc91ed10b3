"""What is out of date, why, and what a run would do."""

import os
from dataclasses import dataclass
from pathlib import Path

from topology_recovery.assets.framework.freshness import plan
from topology_recovery.assets.release import current_release, release
from topology_recovery.ingest.folder import stamped_size
from topology_recovery.resources.input_files import raw_checksums, raw_files
from topology_recovery.resources.orchestration.liveness import dead_runs
from topology_recovery.resources.warehouse.tables import Record
from topology_recovery.resources.workspace import Workspace, is_being_written, view_workspace
from topology_recovery.study import Study


@dataclass(frozen=True)
class Status:
    is_running: bool
    was_stopped: bool
    is_synthetic: bool
    release: Path | None
    records: dict[str, Record]
    files: dict[str, dict[str, int]]  # under "new", "changed" and "removed": bytes, by name
    work: dict[str, str]  # the assets that a run may have to compute, with the reasons


def study_status(study: Study) -> Status | None:
    """None for a read-only study that has never run, where there is no warehouse to look at."""
    if not (study.warehouse.exists() or os.access(study.folder, os.W_OK)):
        return None
    is_running, was_stopped = is_being_written(study), bool(dead_runs(study))
    view = view_workspace(study)
    work = {node.name: reason for node, reason in plan([release], view).items()}
    latest, files = current_release(view), _file_changes(view)
    return Status(is_running, was_stopped, view.is_synthetic, latest, view.records, files, work)


def _file_changes(workspace: Workspace) -> dict[str, dict[str, int]]:
    now, before = workspace.once(raw_checksums), {}
    if "source_files" in workspace.records:
        before = dict(workspace.warehouse.query("SELECT file, checksum FROM source_files").rows())
    sizes = {name: stamped_size(stamp) for name, stamp in workspace.once(raw_files).items()}
    return {
        "new": {name: sizes[name] for name in now if name not in before},
        "changed": {
            name: sizes[name] for name in now if name in before and before[name] != now[name]
        },
        "removed": {name: 0 for name in before if name not in now},
    }
