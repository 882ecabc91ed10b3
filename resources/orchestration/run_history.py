"""Taking usernames out of Dagster's history. They get there in the path of a file that failed."""

import json
import shutil
import sqlite3
from collections.abc import Collection
from contextlib import closing
from typing import TYPE_CHECKING

from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.resources.orchestration.instance import open_instance
from topology_recovery.resources.orchestration.liveness import is_ours
from topology_recovery.study import Study

if TYPE_CHECKING:
    import dagster as dg

_LOGS = (".log", ".out", ".err")


def runs_naming(study: Study, pseudonyms: Pseudonyms, users: Collection[str]) -> list[str]:
    """This study's ended runs that name one of them, in their settings or in an error."""
    with open_instance(study) as instance:
        texts = {
            run.run_id: _settings_and_errors(study, instance, run) for run in instance.get_runs()
        }
    return [run_id for run_id, text in texts.items() if pseudonyms.named_in(text, users)]


def _settings_and_errors(study: Study, instance: "dg.DagsterInstance", run: "dg.DagsterRun") -> str:
    if not run.is_finished:
        return ""
    words = [json.dumps(run.run_config.get("resources", {}))]
    if not run.is_success:
        events = (entry.dagster_event for entry in instance.all_logs(run.run_id))
        errors = (getattr(event.event_specific_data, "error", None) for event in events if event)
        words += [error.to_string() for error in errors if error]
    text = "\n".join(words)
    # A run of format 2 has no tag that says whose it is, but its traceback does.
    return text if is_ours(study, run) or "topology_recovery" in text else ""


def erase_from_history(study: Study, pseudonyms: Pseudonyms, users: Collection[str]) -> None:
    """Those runs are deleted whole, since Dagster cannot edit an event."""
    home = study.dagster_home
    runs = runs_naming(study, pseudonyms, users)
    with open_instance(study) as instance:
        for run_id in runs:
            shutil.rmtree(home / "storage" / run_id, ignore_errors=True)
            instance.delete_run(run_id)
        _purge_failed_ticks(instance, pseudonyms, users)
    for log in (path for path in home.rglob("*") if path.suffix in _LOGS and path.is_file()):
        text = log.read_text("utf-8", "surrogateescape")
        if (masked := pseudonyms.masked(text, users)) != text:
            # In place, since a server may have it open.
            log.write_text(masked, "utf-8", "surrogateescape")
    for database in home.rglob("*.db"):  # SQLite keeps deleted rows in its free pages and its log
        with closing(sqlite3.connect(database, timeout=60)) as store:
            store.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")


def _purge_failed_ticks(
    instance: "dg.DagsterInstance", pseudonyms: Pseudonyms, users: Collection[str]
) -> None:
    """A sensor or schedule that looks at raw/ can fail on a path too."""
    # Dagster has no public name for the status of a tick.
    from dagster._core.scheduler.instigation import TickStatus

    failed = [TickStatus.FAILURE]
    for state in instance.all_instigator_state():
        ids = (state.instigator_origin_id, state.selector_id)
        ticks = instance.get_ticks(*ids, statuses=failed)
        text = "\n".join({tick.error.to_string() for tick in ticks if tick.error})
        if "topology_recovery" in text and pseudonyms.named_in(text, users):
            instance.purge_ticks(*ids, max(tick.timestamp for tick in ticks) + 1, failed)
