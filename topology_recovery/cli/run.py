"""Bringing a study up to date, in its own Dagster instance."""

import textwrap
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from topology_recovery.assets.freshness import plan
from topology_recovery.assets.graph import select
from topology_recovery.assets.node import Node, with_ancestors
from topology_recovery.assets.release import current_release
from topology_recovery.assets.sources import raw_files
from topology_recovery.errors import StudyError
from topology_recovery.resources.checksums import stored_stamps
from topology_recovery.resources.instance import open_instance
from topology_recovery.resources.liveness import alive, dead_runs, end_dead_runs, study_tag
from topology_recovery.resources.workspace import (
    Workspace,
    is_being_written,
    open_workspace,
    view_workspace,
)
from topology_recovery.study import Study

_NOTHING = "Everything is up to date."


def refresh(study: Study, names: Sequence[str] = (), accept_loss: bool = False) -> Path | None:
    """Run what these assets need, print a summary, and return the release if it was asked for."""
    started, targets = time.monotonic(), select(names)
    # Planning looks at every file and model, so a missing one stops the run before it starts.
    if (seen := _settled(study)) and not plan(targets, seen):
        return _summary(seen, targets, current_release(seen), _NOTHING)
    with open_workspace(study, accept_loss=accept_loss) as workspace:
        before = current_release(workspace)
        worked = bring_up_to_date(workspace, targets)
        outcome = f"Done in {time.monotonic() - started:.0f} s." if worked else _NOTHING
        return _summary(workspace, targets, before, outcome)


def _settled(study: Study) -> Workspace | None:
    """A view of the study, unless a writer has something to do whatever the assets' state.

    Opening it for writing takes seconds, since that imports Dagster.
    """
    if is_being_written(study) or dead_runs(study) or not study.warehouse.exists():
        return None
    seen = view_workspace(study)
    with seen.warehouse.connect():
        is_settled = seen.is_upheld and stored_stamps(seen.warehouse) == seen.once(raw_files)
    return seen if is_settled else None


@contextmanager
def current(study: Study, *nodes: Node, may_be_empty: bool = False) -> Iterator[Workspace]:
    """The study with these assets up to date, for what builds on them."""
    with open_workspace(study) as workspace:
        bring_up_to_date(workspace, nodes)
        for node in () if may_be_empty else nodes:
            if shortfall := workspace.records[node.name].shortfall:
                raise StudyError(shortfall)
        yield workspace


def bring_up_to_date(workspace: Workspace, targets: Sequence[Node]) -> bool:
    """Returns whether there was work."""
    materialize(workspace, work := list(plan(targets, workspace)))
    return bool(work)


def materialize(workspace: Workspace, nodes: Sequence[Node], experiment: str | None = None) -> None:
    study = workspace.study
    if not nodes and not dead_runs(study):
        return
    import dagster as dg

    from topology_recovery.definitions import defs
    from topology_recovery.resources.dagster_resources import lending
    from topology_recovery.resources.placement import EXPERIMENT, REFRESH

    job = defs.resolve_job_def(EXPERIMENT + experiment if experiment else REFRESH)
    keys = [dg.AssetKey(table.name) for node in nodes for table in node.asset_tables]
    with open_instance(study) as instance:
        end_dead_runs(study, instance)
        if not nodes:
            return
        with alive(study, run_id := str(uuid.uuid4())), lending(workspace):
            try:
                job.execute_in_process(
                    instance=instance,
                    asset_selection=keys,
                    tags=study_tag(study),
                    run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
                    run_id=run_id,
                )
            except dg.Failure as failure:
                raise StudyError(failure.description) from None
            except dg.DagsterExecutionInterruptedError:
                raise StudyError("Interrupted. Finished work is kept; run again.") from None


def _summary(
    workspace: Workspace, targets: Sequence[Node], before: Path | None, outcome: str
) -> Path | None:
    affected: dict[str, list[str]] = {}
    for node in with_ancestors(targets):
        record = workspace.records[node.name]
        if record.shortfall:
            affected.setdefault(record.shortfall, []).append(node.name)
        for message in record.warnings.values():
            print(f"\nNote on {node.name}: {message}")
    for reason, names in affected.items():
        print(f"\nNot enough data: {reason}")
        print(
            textwrap.fill(
                ", ".join(names), 96, initial_indent="  Left empty: ", subsequent_indent="  "
            )
        )
    print(f"\n{outcome}")
    release = current_release(workspace) if "release" in [t.name for t in targets] else None
    if release:
        kind = "Report of the synthetic study" if workspace.is_synthetic else "Report"
        print(f"{kind}{' (unchanged)' * (release == before)}: {release / 'report.html'}")
    return release
