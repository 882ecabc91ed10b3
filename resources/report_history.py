"""What the study's reports have shown. One that was pruned may have been published, so it stays.

Any one place can be lost or restored alone, so the history is pieced together from all of them.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict

import msgspec

from topology_recovery.errors import StudyError
from topology_recovery.files import is_present, write_whole
from topology_recovery.release.differencing import Part, Shown, from_manifest
from topology_recovery.resources.workspace import Workspace

_PIN = "reports"


def earlier_reports(workspace: Workspace) -> dict[str, Shown]:
    """By release id. The fuller accounts come later, and replace the others."""
    study, shown = workspace.study, {}
    for folder in study.all_releases():
        with suppress(FileNotFoundError, ValueError, KeyError):  # `verify` reports the damage
            shown[folder.name] = from_manifest(json.loads((folder / "manifest.json").read_bytes()))
    for line in sorted(workspace.forgotten.reports):
        shown |= _decode(line, study.forgotten_file)
    shown |= _decode(workspace.warehouse.pins().get(_PIN, "{}"), study.warehouse)
    if is_present(study.reports_file):
        shown |= _decode(study.reports_file.read_bytes(), study.reports_file)
    return shown


def record_report(workspace: Workspace, release_id: str, shown: Shown) -> None:
    history = _encode(earlier_reports(workspace) | {release_id: shown})
    write_whole(workspace.study.reports_file, history, 0o600)
    with workspace.warehouse.transaction() as connection:
        connection.execute("DELETE FROM meta.pins WHERE name = ?", [_PIN])
        connection.execute("INSERT INTO meta.pins VALUES (?, ?)", [_PIN, history])


def counts_shown(workspace: Workspace) -> frozenset[str]:
    """A line for each report, as forgotten.txt keeps it."""
    return frozenset(
        _encode({release: Shown({name: Part(part.counts) for name, part in shown.parts.items()})})
        for release, shown in earlier_reports(workspace).items()
    )


def _encode(reports: Mapping[str, Shown]) -> str:
    return json.dumps({release: asdict(shown) for release, shown in reports.items()})


def _decode(text: str | bytes, source: object) -> dict[str, Shown]:
    try:
        return msgspec.json.decode(text, type=dict[str, Shown])
    except msgspec.MsgspecError:
        raise StudyError(f"{source} is damaged. Restore it from a backup.") from None
