"""Fingerprints: whether an asset's stored tables are what it would compute now.

Dagster's own staleness ignores settings, reaches only direct children and never skips a run.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from topology_recovery.assets.framework.node import Node, with_ancestors
from topology_recovery.digests import digest
from topology_recovery.errors import StudyError
from topology_recovery.resources.warehouse.tables import OUTDATED
from topology_recovery.resources.workspace import Workspace
from topology_recovery.versions import version_of

_FIT_SETTINGS = "fit's settings"
# Settings that say how a fit is used, and so must not replace it.
_BESIDE_FITS = {
    "behavior.merge_types",
    "behavior.merge_stages",
    "behavior.freeze_at_users",
    "topology.freeze_at_texts",
}


def _choices(node: Node, workspace: Workspace) -> dict[str, Any]:
    choices: dict[str, Any] = to_jsonable_python(
        {
            "settings": {key: workspace.setting(key) for key in node.settings},
            "models": workspace.once(node.models) if node.models else None,
        }
    )
    return choices


def behind_fit(node: Node) -> list[Node]:
    """The assets whose settings and models a fit holds under. Ingest only chooses the data."""
    return [asset for asset in with_ancestors([node]) if asset.group != "ingest"]


def fit_settings(behind: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """From those assets' ingredients."""
    settings = {key: value for used in behind for key, value in used["settings"].items()}
    return {key: value for key, value in settings.items() if key not in _BESIDE_FITS}


def fit_basis(node: Node, workspace: Workspace) -> tuple[dict[str, Any], list[Any]]:
    """The settings and models that an asset's fit holds under."""
    behind = [_choices(earlier, workspace) for earlier in behind_fit(node)]
    models = [choices["models"] for choices in behind if choices["models"]]
    if models and version_of("encoding") > 1:  # the same model then gives other vectors
        models.append(version_of("encoding"))
    return fit_settings(behind), models


def ingredients(node: Node, workspace: Workspace) -> dict[str, Any]:
    """All that an asset's result depends on. Its digest is the fingerprint."""
    records = workspace.records
    used = _choices(node, workspace) | {
        "files": digest(workspace.once(node.files)) if node.files else None,
        "parents": {p.name: records[p.name].version for p in node.parents if p.name in records},
        "code": node.code_version,
    }
    if node.fitted:
        # So that the fit meets a change of setting at once, and not along with the next data.
        used[_FIT_SETTINGS] = digest(fit_basis(node, workspace))
    return used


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
        before = record.lineage.get(kind, {})
        if kind in ("settings", "parents"):
            changed += [key for key in value if value[key] != before.get(key)]
        elif value != before and not (kind == _FIT_SETTINGS and changed):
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
