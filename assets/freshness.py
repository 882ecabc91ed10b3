"""Fingerprints: whether an asset's stored tables are what it would compute now.

Dagster's own staleness ignores settings, reaches only direct children and never skips a run.
"""

from collections.abc import Iterable
from typing import Any

from pydantic_core import to_jsonable_python

from topology_recovery.assets.node import Node, with_ancestors
from topology_recovery.digests import digest
from topology_recovery.errors import StudyError
from topology_recovery.resources.tables import OUTDATED
from topology_recovery.resources.workspace import Workspace


def ingredients(node: Node, workspace: Workspace) -> dict[str, Any]:
    """All that an asset's result depends on. Its digest is the fingerprint."""
    records = workspace.records
    found: dict[str, Any] = to_jsonable_python(
        {
            "settings": {key: workspace.setting(key) for key in node.settings},
            "models": workspace.once(node.models) if node.models else None,
            "files": digest(workspace.once(node.files)) if node.files else None,
            "parents": {p.name: records[p.name].version for p in node.parents if p.name in records},
            "code": node.code_version,
        }
    )
    return found


def why_stale(node: Node, workspace: Workspace) -> str | None:
    """Why an asset differs from its stored parents, settings, files, models or code."""
    now = ingredients(node, workspace)
    record = workspace.records.get(node.name)
    if record is None:
        return "it has never been computed"
    if record.fingerprint == digest(now):
        return None if not node.is_intact or node.is_intact(workspace) else "its files are gone"
    if record.fingerprint.startswith(OUTDATED):
        return record.fingerprint.removeprefix(OUTDATED)
    changed = []
    for kind, value in now.items():
        before = record.lineage[kind]
        if kind in ("settings", "parents"):
            changed += [key for key in value if value[key] != before.get(key)]
        elif value != before:
            changed.append(f"its {kind}")
    return f"{', '.join(changed)} changed" if changed else "part of it has yet to be computed"


def require_fresh_ancestors(node: Node, workspace: Workspace) -> None:
    for ancestor in node.ancestors:
        if reason := why_stale(ancestor, workspace):
            raise StudyError(
                f"{node.name} depends on {ancestor.name}, which is out of date: {reason}. "
                f"Materialize the assets from {ancestor.name} on, or run "
                f"`topology-recovery run DIR --select {node.name}`."
            )


def plan(targets: Iterable[Node], workspace: Workspace) -> dict[Node, str]:
    """The assets that bringing these up to date may have to compute, in order, with reasons."""
    work: dict[Node, str] = {}
    for node in with_ancestors(targets):
        waiting = [parent.name for parent in node.parents if parent in work]
        if reason := why_stale(node, workspace) or (waiting and f"{waiting[0]} may change"):
            work[node] = reason
    return work
