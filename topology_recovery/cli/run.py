"""Bringing a study up to date, in its own Dagster instance."""

import textwrap
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from topology_recovery.assets.experiments import EXPERIMENT_TAG
from topology_recovery.assets.freshness import plan
from topology_recovery.assets.graph import select
from topology_recovery.assets.node import Node, with_ancestors
from topology_recovery.assets.posts import raw_posts, stale_months
from topology_recovery.assets.release import current_release
from topology_recovery.assets.sources import source_files
from topology_recovery.errors import StudyError
from topology_recovery.resources.instance import open_instance
from topology_recovery.resources.liveness import alive, dead_runs, end_dead_runs
from topology_recovery.resources.workspace import (
    Workspace,
    is_being_written,
    open_workspace,
    view_workspace,
)
from topology_recovery.study import Study

_NOTHING = "Everything is up to date."


def refresh(study: Study, names: Sequence[str] = ()) -> Path | None:
    """Run what these assets need, print a summary, and return the release if it was asked for."""
    started, targets = time.monotonic(), select(names)
    is_quiet = not is_being_written(study) and not dead_runs(study)
    # Planning looks at every file and model, so a missing one stops the run before it starts.
    if is_quiet and not plan(targets, seen := view_workspace(study)):
        return _summary(seen, targets, current_release(seen), _NOTHING)
    with open_workspace(study) as workspace:
        before = current_release(workspace)
        worked = bring_up_to_date(workspace, targets)
        outcome = f"Done in {time.monotonic() - started:.0f} s." if worked else _NOTHING
        return _summary(workspace, targets, before, outcome)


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
    if source_files in (work := plan(targets, workspace)):
        # In a run of its own, so that the next can name only the months that changed.
        materialize(workspace, [source_files])
    materialize(workspace, list(plan(targets, workspace)))
    return bool(work)


def materialize(workspace: Workspace, nodes: Sequence[Node], experiment: str | None = None) -> None:
    study = workspace.study
    if not nodes and not dead_runs(study):
        return
    import dagster as dg

    from topology_recovery.assets.materialize import MONTHS, range_tags
    from topology_recovery.definitions import REFRESH, defs
    from topology_recovery.resources.dagster_resources import lending

    tags = {EXPERIMENT_TAG: experiment} if experiment else {}
    if raw_posts in nodes:
        months = list(stale_months(workspace, raw_posts)) or [str(MONTHS.get_last_partition_key())]
        tags |= range_tags(months)
    with open_instance(study) as instance:
        end_dead_runs(study, instance)
        if not nodes:
            return
        with alive(study, run_id := str(uuid.uuid4())), lending(workspace):
            try:
                defs.resolve_job_def(REFRESH).execute_in_process(
                    instance=instance,
                    asset_selection=[dg.AssetKey(node.name) for node in nodes],
                    tags=tags,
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
