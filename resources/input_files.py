"""The state of a study's input files, as a run or `status` finds it."""

from topology_recovery.digests import file_checksum
from topology_recovery.errors import StudyError
from topology_recovery.ingest.folder import stamps
from topology_recovery.resources.name_lists import exclusions
from topology_recovery.resources.warehouse.checksums import checksums
from topology_recovery.resources.workspace import Workspace


def raw_files(workspace: Workspace) -> dict[str, str]:
    file_stamps = stamps(workspace.study.raw)
    if not file_stamps and not workspace.settings.behavior.variables:
        raise StudyError(
            "There is nothing to read. Put Reddit dump files (such as RC_2020-01.zst) or tables "
            f"of posts in {workspace.study.raw}, or set behavior.variables in study.toml."
        )
    return file_stamps


def raw_checksums(workspace: Workspace) -> dict[str, str]:
    return checksums(workspace.warehouse, workspace.study.raw, workspace.once(raw_files))


def variables_checksum(workspace: Workspace) -> str | None:
    if not (name := workspace.settings.behavior.variables):
        return None
    if not (path := workspace.study.locate(name)).is_file():
        raise StudyError(f"behavior.variables names {path}, which is not a file. Correct the path.")
    return file_checksum(path)


def ready_made_state(workspace: Workspace) -> list[object] | None:
    checksum = workspace.once(variables_checksum)
    return [checksum, *workspace.once(exclusions).state] if checksum else None
