"""What is out of date, why, and what a run would do."""

import os

from topology_recovery.assets.freshness import plan
from topology_recovery.assets.node import Node
from topology_recovery.assets.release import current_release, release
from topology_recovery.assets.sources import raw_checksums, raw_files
from topology_recovery.resources.liveness import dead_runs
from topology_recovery.resources.workspace import Workspace, is_being_written, view_workspace
from topology_recovery.study import Study

FILES_NAMED = 5


def print_status(study: Study) -> None:
    if not (study.warehouse.exists() or os.access(study.folder, os.W_OK)):
        print("The study has not been run yet, and its folder is read-only.")
        return
    if is_being_written(study):
        print("A run is writing to this study now.")
    if dead_runs(study):
        print("A run was stopped. The next goes on from its finished work.")
    workspace = view_workspace(study)
    work, published = plan([release], workspace), current_release(workspace)
    name = f"{published.name}{' (synthetic data)' * workspace.is_synthetic}" if published else ""
    print(f"Release: {name}, {'out of date' if work else 'current'}" if name else "Release: none")
    facts = {asset: record.facts for asset, record in sorted(workspace.records.items())}
    if fits := {asset: own["fit_frozen"] for asset, own in facts.items() if "fit_id" in own}:
        states = (f"{name} ({'frozen' if fits[name] else 'provisional'})" for name in fits)
        print(f"Fits: {', '.join(states)}")
    _print_files(workspace)
    for record in workspace.records.values():
        for message in record.warnings.values():
            print(f"Note on {record.asset}: {message}")
    if work:
        _print_work(workspace, work)
    else:
        print("Everything is up to date.")


def _print_files(workspace: Workspace) -> None:
    stamps, now = workspace.once(raw_files), workspace.once(raw_checksums)
    before = {}
    if "source_files" in workspace.records:
        before = dict(workspace.warehouse.query("SELECT file, checksum FROM source_files").rows())
    changes = {
        "New": [name for name in now if name not in before],
        "Changed": [name for name in now if before.get(name, now[name]) != now[name]],
        "Removed": [name for name in before if name not in now],
    }
    for change, names in changes.items():
        if names:
            size = sum(int(stamps[name].split()[0]) for name in names if name in now)
            shown = ", ".join(repr(name)[1:-1] for name in names[:FILES_NAMED])
            more = f" and {len(names) - FILES_NAMED} more" * (len(names) > FILES_NAMED)
            print(f"{change} files: {shown}{more}" + f" ({size / 1e6:,.1f} MB)" * bool(size))


def _print_work(workspace: Workspace, work: dict[Node, str]) -> None:
    print("\nA run would compute these, and stop where a result turns out unchanged:")
    print(f"  {'Asset':<24}{'Last took':>10}  Why")
    for node, reason in work.items():
        record = workspace.records.get(node.name)
        took = f"{record.lineage['seconds']:.1f} s" if record else ""
        print(f"  {node.name:<24}{took:>10}  {reason}")
    print("Only new files are read, new texts encoded, and changed trajectories analysed.")
