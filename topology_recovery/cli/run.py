"""Bringing a study up to date, in its own Dagster instance."""

import os
import textwrap
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import dagster as dg

from topology_recovery.assets.experiments import EXPERIMENT_TAG
from topology_recovery.assets.freshness import plan
from topology_recovery.assets.graph import select
from topology_recovery.assets.materialize import MONTHS
from topology_recovery.assets.node import Node, with_ancestors
from topology_recovery.assets.release import current_release
from topology_recovery.errors import StudyError
from topology_recovery.resources.workspace import Workspace, open_workspace
from topology_recovery.study import STUDY_VARIABLE, Study


def refresh(study: Study, names: Sequence[str] = (), refit: bool = False) -> Path | None:
    """Run what these assets need, print a summary, and return the release if it was asked for."""
    started, targets = time.monotonic(), select(names)
    with open_workspace(study) as workspace:
        if refit:
            workspace.discard_fits()
        before = current_release(workspace)
        # Planning looks at every file and model, so a missing one stops the run before it starts.
        work = list(plan(targets, workspace))
        materialize(workspace, work)
        _print_warnings(workspace, with_ancestors(targets))
        print(
            f"Done in {time.monotonic() - started:.0f} s." if work else "Everything is up to date."
        )
        release = current_release(workspace) if "release" in [t.name for t in targets] else None
        if release:
            kind = "Report of the synthetic study" if workspace.is_synthetic else "Report"
            print(f"{kind}{' (unchanged)' * (release == before)}: {release / 'report.html'}")
    return release


@contextmanager
def current(study: Study, *nodes: Node) -> Iterator[Workspace]:
    """The study with these assets up to date and holding data, for what builds on them."""
    with open_workspace(study) as workspace:
        materialize(workspace, list(plan(nodes, workspace)))
        for node in nodes:
            if shortfall := workspace.records[node.name].shortfall:
                raise StudyError(shortfall)
        yield workspace


def materialize(workspace: Workspace, nodes: Sequence[Node], experiment: str | None = None) -> None:
    if not nodes:
        return
    from topology_recovery.definitions import REFRESH, defs

    os.environ[STUDY_VARIABLE] = str(workspace.study.folder)
    tags = {EXPERIMENT_TAG: experiment} if experiment else {}
    if any(node.monthly for node in nodes):
        tags["dagster/asset_partition_range_start"] = str(MONTHS.get_first_partition_key())
        tags["dagster/asset_partition_range_end"] = str(MONTHS.get_last_partition_key())
    with dg.DagsterInstance.from_config(str(workspace.study.dagster_home)) as instance:
        try:
            defs.resolve_job_def(REFRESH).execute_in_process(
                instance=instance,
                asset_selection=[dg.AssetKey(node.name) for node in nodes],
                tags=tags,
                run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            )
        except dg.Failure as failure:
            raise StudyError(failure.description) from None
        except dg.DagsterExecutionInterruptedError:
            raise StudyError("Interrupted. Finished work is kept; run again to go on.") from None
    workspace.records = workspace.warehouse.records()


def _print_warnings(workspace: Workspace, nodes: Sequence[Node]) -> None:
    affected: dict[str, list[str]] = {}
    for node in nodes:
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
    print()
