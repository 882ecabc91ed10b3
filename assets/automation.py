"""Unattended runs: the schedule, the sensors, and the check that new data keep coming."""

import json
import os
import subprocess
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import dagster as dg

from topology_recovery.assets.freshness import plan
from topology_recovery.assets.materialize import MONTHS, range_tags
from topology_recovery.assets.release import release
from topology_recovery.digests import digest
from topology_recovery.errors import StudyError
from topology_recovery.ingest.folder import stamps
from topology_recovery.resources.checksums import stored_stamps
from topology_recovery.resources.dagster_resources import NEEDS_USER_TAG, current_study
from topology_recovery.resources.liveness import ATTEMPT_TAG, end_dead_runs, is_ours, study_tag
from topology_recovery.resources.workspace import view_workspace
from topology_recovery.settings import Operations
from topology_recovery.settings_file import load_settings
from topology_recovery.study import STUDY_VARIABLE, Study

REFRESH = "refresh"
NOTICE_SECONDS = 45
_ON = dg.DefaultSensorStatus.RUNNING
_STATUS = dg.DagsterRunStatus
_UNFINISHED = [_STATUS.QUEUED, _STATUS.STARTING, _STATUS.STARTED]


def _operations() -> Operations:
    return load_settings(current_study().settings_file).operations


def _request(key: str | None, attempt: int = 0) -> dg.RunRequest:
    months = [str(MONTHS.get_first_partition_key()), str(MONTHS.get_last_partition_key())]
    tags = range_tags(months) | study_tag(current_study()) | {ATTEMPT_TAG: str(attempt)}
    return dg.RunRequest(run_key=key, tags=tags)


def _files(study: Study) -> dict[str, str] | None:
    """None if raw/ cannot be listed. That is for a run to report, with a failure notice."""
    try:
        return stamps(study.raw)
    except (StudyError, OSError):
        return None


def _our_refreshes(
    instance: dg.DagsterInstance, statuses: list[dg.DagsterRunStatus] | None = None
) -> list[dg.RunRecord]:
    """Newest first. Other teams may share the instance."""
    records = instance.get_run_records(dg.RunsFilter(job_name=REFRESH, statuses=statuses), 100)
    return [record for record in records if is_ours(current_study(), record.dagster_run)]


def _cron() -> str:
    """A mistake in study.toml is for the run to report. It must not take down the code location."""
    try:
        return _operations().schedule if STUDY_VARIABLE in os.environ else Operations().schedule
    except StudyError:
        return Operations().schedule


@dg.schedule(
    job_name=REFRESH,
    cron_schedule=_cron(),
    execution_timezone="UTC",
    default_status=dg.DefaultScheduleStatus.RUNNING,
    description="Brings everything up to date, whatever has changed. Set by operations.schedule.",
)
def monthly_refresh() -> dg.RunRequest | dg.SkipReason:
    study = current_study()
    changed_at = max(
        ((study.raw / name).stat().st_ctime for name in _files(study) or ()), default=0
    )
    if time.time() - changed_at < _operations().settle_seconds:
        return dg.SkipReason("A file is still being copied. The sensor will start the run.")
    return _request(None)


@dg.sensor(
    job_name=REFRESH,
    minimum_interval_seconds=10,
    default_status=_ON,
    description="Starts a refresh when raw/ has changed and then stayed the same for a while.",
)
def new_files(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
    study = current_study()
    end_dead_runs(study, context.instance)
    files = _files(study)
    seen: dict[str, Any] = json.loads(context.cursor or "{}")
    if seen.get("files") != digest(files):
        seen = {"files": digest(files), "since": time.time(), "handled": files == {} and not seen}
        context.update_cursor(json.dumps(seen))
    if seen["handled"]:
        return dg.SkipReason("Nothing is new in raw/.")
    if time.time() - seen["since"] < _operations().settle_seconds:
        return dg.SkipReason("Waiting for raw/ to stop changing.")
    if _our_refreshes(context.instance, _UNFINISHED):
        return dg.SkipReason("Waiting for the current refresh to end.")
    is_known = False
    with suppress(StudyError):  # likewise for the run to report
        workspace = view_workspace(study)
        is_known = stored_stamps(workspace.warehouse) == files and not plan([release], workspace)
    context.update_cursor(json.dumps(seen | {"handled": True}))
    if is_known:
        return dg.SkipReason("A run has already published these files.")
    return _request(f"{seen['files']} {seen['since']}")


def _next_attempt(run: dg.DagsterRun) -> int | None:
    if ATTEMPT_TAG not in run.tags or NEEDS_USER_TAG in run.tags:
        return None
    attempt = int(run.tags[ATTEMPT_TAG]) + 1
    return attempt if attempt <= _operations().retries else None


@dg.sensor(
    job_name=REFRESH,
    minimum_interval_seconds=30,
    default_status=_ON,
    description="Repeats the daemon's refresh after a kill, a lock, a full disk or a lost link.",
)
def retry_passing_faults(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
    for latest in _our_refreshes(context.instance)[:1]:
        run = latest.dagster_run
        if run.is_failure and (attempt := _next_attempt(run)):
            waited = time.time() - (latest.end_time or 0)
            if waited < _operations().retry_seconds * 2 ** (attempt - 1):
                return dg.SkipReason(f"Waiting before retry {attempt}.")
            return _request(f"after {run.run_id}", attempt)
    return dg.SkipReason("There is nothing to retry.")


@dg.run_failure_sensor(monitor_all_code_locations=True, default_status=_ON)
def failure_notice(context: dg.RunFailureSensorContext) -> None:
    """Calls the program in operations.on_failure, also for a run of the command line."""
    run, folder = context.dagster_run, current_study().folder
    if not (is_ours(current_study(), run) and (program := _operations().on_failure)):
        return
    steps = context.get_step_failure_events()
    notice = {
        "study": folder.name,
        "run_id": run.run_id,
        "asset": steps[0].step_key if steps else None,
        "message": _cause((*steps, context.failure_event)[0]),
        "will_retry": _next_attempt(run) is not None,
    }
    subprocess.run(
        program, input=json.dumps(notice), text=True, cwd=folder, timeout=NOTICE_SECONDS, check=True
    )


def _cause(event: dg.DagsterEvent) -> str | None:
    """Only this product's own messages are sure to quote no post, and a notice leaves the study."""
    failure = getattr(event.event_specific_data, "user_failure_data", None)
    return str(failure.description) if failure else event.message


@dg.asset_check(asset="source_files", required_resource_keys={"study"})
def recent_posts(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
    """The newest post is within operations.fresh_within_days, where that is set."""
    workspace = context.resources.study
    limit = workspace.settings.operations.fresh_within_days
    newest = (
        limit and workspace.warehouse.query("SELECT max(created_at) FROM cache.file_posts").item()
    )
    if not newest:
        return dg.AssetCheckResult(passed=True, description="No limit applies.")
    days = (datetime.now(UTC) - newest.replace(tzinfo=UTC)).days
    return dg.AssetCheckResult(
        passed=days <= limit,
        severity=dg.AssetCheckSeverity.WARN,
        description=f"The newest post is {days // 7} weeks old. The limit is {limit} days.",
    )
