"""Telling a killed run from a live one. Dagster would show it as started for ever."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import BaseFileLock, FileLock, Timeout

from topology_recovery.errors import StudyError
from topology_recovery.study import Study

if TYPE_CHECKING:
    import dagster as dg

SECONDS_TO_START = 600
_OUR_JOBS = ("refresh", "experiment_", "__ASSET_JOB")


def _folder(study: Study) -> Path:
    return study.dagster_home / "alive"


@contextmanager
def alive(study: Study, run_id: str) -> Iterator[None]:
    """Hold a lock for the run. A kill frees the lock and leaves its file."""
    with FileLock(path := _folder(study) / run_id):
        try:
            yield
        except StudyError:
            path.unlink()
            raise
        # After any other error, such as a full disk, Dagster may have failed to record the end.
        path.unlink()


def is_held(lock: BaseFileLock) -> bool:
    try:
        with lock.acquire(timeout=0):
            return False
    except Timeout:
        return True


def dead_runs(study: Study) -> list[str]:
    return [path.name for path in _folder(study).glob("*") if not is_held(FileLock(path))]


def end_dead_runs(study: Study, instance: "dg.DagsterInstance") -> None:
    """Mark them failed, with those that died before they could take their lock."""
    import dagster as dg

    status, dead = dg.DagsterRunStatus, dead_runs(study)
    unfinished = [status.NOT_STARTED, status.STARTING, status.STARTED, status.CANCELING]
    for run in instance.get_runs(dg.RunsFilter(statuses=unfinished)):
        if run.run_id not in dead:
            if (_folder(study) / run.run_id).exists() or not run.job_name.startswith(_OUR_JOBS):
                continue
            last = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
            if not last or time.time() - last[0].timestamp < SECONDS_TO_START:
                continue
        instance.report_run_failed(run, "The run's process was killed. Its finished work is kept.")
    for run_id in dead:
        (_folder(study) / run_id).unlink(missing_ok=True)
