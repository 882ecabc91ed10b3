"""Telling a killed run from a live one. Dagster would show it as started for ever."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from topology_recovery.digests import digest
from topology_recovery.errors import StudyError
from topology_recovery.study import Study

if TYPE_CHECKING:
    import dagster as dg

SECONDS_TO_START = 600
STUDY_TAG = "topology_recovery/study"
ATTEMPT_TAG = "topology_recovery/attempt"  # only the daemon's own runs have it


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


def is_held(path: Path) -> bool:
    """Whether a process holds this FileLock. Nothing is written, so a reader may ask too."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def dead_runs(study: Study) -> list[str]:
    return [path.name for path in _folder(study).glob("*") if not is_held(path)]


def study_tag(study: Study) -> dict[str, str]:
    """Tells this study's runs from others on a shared instance, even those of its copy."""
    key = b""
    with suppress(StudyError):  # the run that reports a lost key is ours too
        key = study.key()
    return {STUDY_TAG: digest("Dagster", str(study.folder), key.hex())}


def is_ours(study: Study, run: "dg.DagsterRun") -> bool:
    """A job's name says nothing: any team may have a `refresh` or an `__ASSET_JOB`."""
    if STUDY_TAG in run.tags:
        return study_tag(study).items() <= run.tags.items()
    return ATTEMPT_TAG in run.tags  # queued before an upgrade


def end_dead_runs(study: Study, instance: "dg.DagsterInstance") -> None:
    """Mark them failed, with those that died before they could take their lock."""
    import dagster as dg

    status, dead = dg.DagsterRunStatus, dead_runs(study)
    unfinished = [status.NOT_STARTED, status.STARTING, status.STARTED, status.CANCELING]
    for run in instance.get_runs(dg.RunsFilter(statuses=unfinished)):
        if run.run_id not in dead:
            if (_folder(study) / run.run_id).exists() or not is_ours(study, run):
                continue
            last = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
            if not last or time.time() - last[0].timestamp < SECONDS_TO_START:
                continue
        instance.report_run_failed(run, "The run's process was killed. Its finished work is kept.")
    for run_id in dead:
        (_folder(study) / run_id).unlink(missing_ok=True)
