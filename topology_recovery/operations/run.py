"""Bringing a study up to date."""

import textwrap
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from topology_recovery.assets.framework.freshness import plan
from topology_recovery.assets.framework.node import Node, with_ancestors
from topology_recovery.assets.graph import select
from topology_recovery.assets.release import current_release, release
from topology_recovery.errors import StudyError
from topology_recovery.operations.materialize import materialize
from topology_recovery.resources.input_files import raw_files
from topology_recovery.resources.orchestration.liveness import dead_runs
from topology_recovery.resources.warehouse.checksums import stored_stamps
from topology_recovery.resources.workspace import (
    Workspace,
    is_being_written,
    open_workspace,
    view_workspace,
)
from topology_recovery.study import Study


@dataclass(frozen=True)
class RunSummary:
    """As a string, it is what the CLI and the Python API show after a run."""

    seconds: float | None  # None if there was nothing to do
    notes: list[tuple[str, str]]  # an asset, and the message of a check that it failed
    shortfalls: dict[str, list[str]]  # what data are lacking, and the assets left empty
    release: Path | None  # None unless it was among the targets
    is_unchanged: bool
    is_synthetic: bool

    def __str__(self) -> str:
        lines = [f"\nNote on {asset}: {message}" for asset, message in self.notes]
        for reason, assets in self.shortfalls.items():
            empty = textwrap.wrap(f"Left empty: {', '.join(assets)}", 94)
            lines += [f"\nNot enough data: {reason}", *(f"  {line}" for line in empty)]
        lines += [
            "",
            f"Done in {self.seconds:.0f} s." if self.seconds else "Everything is up to date.",
        ]
        if self.release:
            title = "Report of the synthetic study" if self.is_synthetic else "Report"
            title += " (unchanged)" if self.is_unchanged else ""
            lines.append(f"{title}: {self.release / 'report.html'}")
        return "\n".join(lines)


def refresh(study: Study, names: Sequence[str] = (), accept_loss: bool = False) -> RunSummary:
    """Compute whatever these assets need; with no names, the release."""
    started, targets = time.monotonic(), select(names)
    # Planning looks at every file and model, so a missing one stops the run before it starts.
    if (view := _view_if_idle(study)) and not plan(targets, view):
        return _summary(view, targets, current_release(view), None)
    with open_workspace(study, accept_loss=accept_loss) as workspace:
        earlier_release = current_release(workspace)
        seconds = time.monotonic() - started if bring_up_to_date(workspace, targets) else None
        return _summary(workspace, targets, earlier_release, seconds)


def _view_if_idle(study: Study) -> Workspace | None:
    """A read-only view, which spares importing Dagster. None if the study needs a writer anyway:
    to wait for a run, end a killed one, finish an erasure or take checksums."""
    if is_being_written(study) or dead_runs(study) or not study.warehouse.exists():
        return None
    view = view_workspace(study)
    with view.warehouse.connect():
        is_idle = view.is_upheld and stored_stamps(view.warehouse) == view.once(raw_files)
    return view if is_idle else None


@contextmanager
def up_to_date(study: Study, *nodes: Node, may_be_empty: bool = False) -> Iterator[Workspace]:
    """The study, opened for writing, once these assets are up to date."""
    with open_workspace(study) as workspace:
        bring_up_to_date(workspace, nodes)
        for node in nodes:
            if not may_be_empty and (shortfall := workspace.records[node.name].shortfall):
                raise StudyError(shortfall)
        yield workspace


def bring_up_to_date(workspace: Workspace, targets: Sequence[Node]) -> bool:
    """Returns whether there was work."""
    materialize(workspace, work := list(plan(targets, workspace)))
    return bool(work)


def _summary(
    workspace: Workspace,
    targets: Sequence[Node],
    earlier_release: Path | None,
    seconds: float | None,
) -> RunSummary:
    notes, shortfalls = list[tuple[str, str]](), dict[str, list[str]]()
    for node in with_ancestors(targets):
        record = workspace.records[node.name]
        notes += [(node.name, message) for message in record.warnings.values()]
        if record.shortfall:
            shortfalls.setdefault(record.shortfall, []).append(node.name)
    folder = current_release(workspace) if release in targets else None
    return RunSummary(
        seconds, notes, shortfalls, folder, folder == earlier_release, workspace.is_synthetic
    )
