"""Unattended runs: the schedule, the sensors, and the check that new data keep coming."""

import json
import subprocess
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import dagster as dg

from topology_recovery.assets.framework.freshness import plan
from topology_recovery.assets.release import release
from topology_recovery.digests import digest
from topology_recovery.errors import StudyError
from topology_recovery.ingest.folder import stamps
from topology_recovery.resources.orchestration.daemon_settings import (
    correctable_state,
    daemon_settings,
)
from topology_recovery.resources.orchestration.dagster_resources import NEEDS_USER_TAG
from topology_recovery.resources.orchestration.liveness import (
    ATTEMPT_TAG,
    end_dead_runs,
    is_ours,
    study_tag,
)
from topology_recovery.resources.orchestration.placement import REFRESH, Placement
from topology_recovery.resources.warehouse.checksums import stored_stamps
from topology_recovery.resources.workspace import Workspace, view_workspace
from topology_recovery.settings import Operations
from topology_recovery.study import Study

STATE_TAG = "topology_recovery/settings_state"  # of the files that a user may correct
NOTICE_SECONDS = 45
_ON = dg.DefaultSensorStatus.RUNNING
_STATUS = dg.DagsterRunStatus
_UNFINISHED = [_STATUS.QUEUED, _STATUS.STARTING, _STATUS.STARTED]

Answer = dg.RunRequest | dg.SkipReason


def _request(study: Study, key: str | None, attempt: int = 0) -> dg.RunRequest:
    tags = {ATTEMPT_TAG: str(attempt), STATE_TAG: correctable_state(study)}
    return dg.RunRequest(run_key=key, tags=study_tag(study) | tags)


def _files(study: Study) -> dict[str, str] | None:
    """None if raw/ cannot be listed. That is for a run to report, with a failure notice."""
    try:
        return stamps(study.raw)
    except (StudyError, OSError):
        return None


def _our_refreshes(
    placement: Placement,
    instance: dg.DagsterInstance,
    statuses: list[dg.DagsterRunStatus] | None = None,
) -> list[dg.RunRecord]:
    """Newest first. Other teams may share the instance."""
    study = placement.study
    wanted = dg.RunsFilter(job_name=placement.name(REFRESH), statuses=statuses)
    return [r for r in instance.get_run_records(wanted, 100) if is_ours(study, r.dagster_run)]


def _on_schedule(study: Study) -> Answer:
    changes = ((study.raw / name).stat().st_ctime for name in _files(study) or ())
    if time.time() - max(changes, default=0) < daemon_settings(study).settle_seconds:
        return dg.SkipReason("A file is still being copied. The sensor will start the run.")
    return _request(study, None)


def _on_new_files(placement: Placement, context: dg.SensorEvaluationContext) -> Answer:
    study = placement.study
    end_dead_runs(study, context.instance)
    files, settle_seconds = _files(study), daemon_settings(study).settle_seconds
    seen: dict[str, Any] = json.loads(context.cursor or "{}")
    if seen.get("files") != digest(files):
        is_new_and_empty = files == {} and not seen
        seen = {"files": digest(files), "since": time.time(), "handled": is_new_and_empty}
        context.update_cursor(json.dumps(seen))
    if seen["handled"]:
        return dg.SkipReason("Nothing is new in raw/.")
    if time.time() - seen["since"] < settle_seconds:
        return dg.SkipReason("Waiting for raw/ to stop changing.")
    if _our_refreshes(placement, context.instance, _UNFINISHED):
        return dg.SkipReason("Waiting for the current refresh to end.")
    is_published = False
    with suppress(StudyError):  # a run will report the mistake, with a failure notice
        workspace = view_workspace(study)
        is_published = stored_stamps(workspace.warehouse) == files and not plan(
            [release], workspace
        )
    context.update_cursor(json.dumps(seen | {"handled": True}))
    if is_published:
        return dg.SkipReason("A run has already published these files.")
    return _request(study, f"{seen['files']} {seen['since']}")


def _next_attempt(study: Study, run: dg.DagsterRun) -> int | None:
    if ATTEMPT_TAG not in run.tags or NEEDS_USER_TAG in run.tags:
        return None
    attempt = int(run.tags[ATTEMPT_TAG]) + 1
    return attempt if attempt <= daemon_settings(study).retries else None


def _on_failed_refresh(placement: Placement, instance: dg.DagsterInstance) -> Answer:
    study = placement.study
    latest = next((r for r in _our_refreshes(placement, instance) if _decides_retry(r)), None)
    if not (latest and (run := latest.dagster_run).is_failure):
        return dg.SkipReason("There is nothing to retry.")
    if run.tags.get(STATE_TAG) not in (None, correctable_state(study)):
        return _request(study, f"corrected after {run.run_id}")
    if not (attempt := _next_attempt(study, run)):
        return dg.SkipReason("The last refresh failed. Correcting a setting or a file repeats it.")
    wait = daemon_settings(study).retry_seconds * 2 ** (attempt - 1)
    if time.time() - (latest.end_time or 0) < wait:
        return dg.SkipReason(f"Waiting before retry {attempt}.")
    return _request(study, f"after {run.run_id}", attempt)


def _decides_retry(record: dg.RunRecord) -> bool:
    """The daemon's own runs do, and so does any that publishes. A run of one asset does not."""
    run = record.dagster_run
    selected = [key.path[-1] for key in run.asset_selection or ()]
    publishes = not selected or release.name in selected
    return ATTEMPT_TAG in run.tags or (publishes and not run.is_failure)


def _on_failure(study: Study, context: dg.RunFailureSensorContext) -> None:
    run = context.dagster_run
    if not (is_ours(study, run) and (program := daemon_settings(study).on_failure)):
        return
    steps = context.get_step_failure_events()
    notice = {
        "study": study.folder.name,
        "run_id": run.run_id,
        "asset": steps[0].step_key if steps else None,
        "message": _cause((*steps, context.failure_event)[0]),
        "will_retry": _next_attempt(study, run) is not None,
    }
    message = json.dumps(notice).encode()
    subprocess.run(program, input=message, cwd=study.folder, timeout=NOTICE_SECONDS, check=True)


def _cause(event: dg.DagsterEvent) -> str | None:
    """Only this product's own messages are sure to quote no post, and a notice leaves the study."""
    error = getattr(event.event_specific_data, "error", None)
    while error and error.cls_name != dg.Failure.__name__:
        error = error.cause
    return error.message.split(": ", 1)[-1].strip() if error else event.message


def _recent_posts(workspace: Workspace) -> dg.AssetCheckResult:
    limit = workspace.settings.operations.fresh_within_days
    newest = workspace.warehouse.query("SELECT max(created_at) FROM cache.file_posts").item()
    if not (limit and newest):
        return dg.AssetCheckResult(passed=True, description="No limit applies.")
    days = (datetime.now(UTC) - newest.replace(tzinfo=UTC)).days
    return dg.AssetCheckResult(
        passed=days <= limit,
        severity=dg.AssetCheckSeverity.WARN,
        description=f"The newest post is {days // 7} weeks old. The limit is {limit} days.",
    )


def _cron(placement: Placement) -> str:
    """A missing study is for a run to report. It must not take down the code location."""
    with suppress(StudyError):
        return daemon_settings(placement.study).schedule
    return Operations().schedule


def build_automation(placement: Placement) -> dg.Definitions:
    name, job = placement.name, placement.name(REFRESH)

    @dg.schedule(
        _cron(placement),
        name=name("monthly_refresh"),
        job_name=job,
        execution_timezone="UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def monthly_refresh() -> Answer:
        """Brings everything up to date, whatever has changed. Set by operations.schedule."""
        return _on_schedule(placement.study)

    @dg.sensor(job, name=name("new_files"), minimum_interval_seconds=10, default_status=_ON)
    def new_files(context: dg.SensorEvaluationContext) -> Answer:
        """Starts a refresh when raw/ has changed and then stayed the same for a while."""
        return _on_new_files(placement, context)

    @dg.sensor(job, name=name("retry_passing_faults"), default_status=_ON)
    def retry_passing_faults(context: dg.SensorEvaluationContext) -> Answer:
        """Repeats the daemon's failed refresh after a transient fault, or once it is corrected."""
        return _on_failed_refresh(placement, context.instance)

    @dg.run_failure_sensor(
        name=name("failure_notice"), monitor_all_code_locations=True, default_status=_ON
    )
    def failure_notice(context: dg.RunFailureSensorContext) -> None:
        """Calls the program in operations.on_failure, also for a run of the command line."""
        _on_failure(placement.study, context)

    @dg.asset_check(asset=placement.key("source_files"), required_resource_keys={name("study")})
    def recent_posts(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
        """The newest post is within operations.fresh_within_days, where that is set."""
        return _recent_posts(getattr(context.resources, name("study")))

    return dg.Definitions(
        asset_checks=[recent_posts],
        schedules=[monthly_refresh],
        sensors=[new_files, retry_passing_faults, failure_notice],
    )
