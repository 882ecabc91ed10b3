"""Printing a study's status."""

from topology_recovery.operations.status import Status, study_status
from topology_recovery.study import Study
from topology_recovery.wording import some


def print_status(study: Study) -> None:
    if not (status := study_status(study)):
        print("The study has not been run yet, and its folder is read-only.")
        return
    if status.is_running:
        print("A run is writing to this study now.")
    if status.was_stopped:
        print("A run was stopped. The next goes on from its finished work.")
    if status.release:
        name = status.release.name + (" (synthetic data)" if status.is_synthetic else "")
        print(f"Release: {name}, {'out of date' if status.work else 'current'}")
    else:
        print("Release: none")
    if fits := [
        f"{asset} ({'frozen' if record.facts['fit_frozen'] else 'provisional'})"
        for asset, record in sorted(status.records.items())
        if "fit_id" in record.facts
    ]:
        print(f"Fits: {', '.join(fits)}")
    for change, sizes in status.files.items():
        if sizes:
            total = sum(sizes.values())
            size = f" ({total / 1e6:,.1f} MB)" if total else ""
            escaped_names = (repr(name)[1:-1] for name in sizes)
            print(f"{change.capitalize()} files: {some(escaped_names)}{size}")
    for record in status.records.values():
        for message in record.warnings.values():
            print(f"Note on {record.asset}: {message}")
    _print_work(status)


def _print_work(status: Status) -> None:
    if not status.work:
        print("Everything is up to date.")
        return
    print("\nA run would compute these, and stop where a result turns out unchanged:")
    print(f"  {'Asset':<24}{'Last took':>10}  Why")
    for asset, reason in status.work.items():
        record = status.records.get(asset)
        took = f"{record.lineage['seconds']:.1f} s" if record else ""
        print(f"  {asset:<24}{took:>10}  {reason}")
    print("Only new files are read, new texts encoded, and changed trajectories analysed.")
