"""The schedule and the sensors, alone and under the real daemon."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import dagster as dg
import pytest
from helpers import COMMAND, configure, history, refresh, write_dump

from topology_recovery.assets import automation
from topology_recovery.definitions import build_definitions, defs
from topology_recovery.errors import StudyError
from topology_recovery.resources.orchestration import liveness
from topology_recovery.resources.orchestration.dagster_resources import NEEDS_USER_TAG
from topology_recovery.resources.orchestration.liveness import alive, end_dead_runs, study_tag
from topology_recovery.resources.workspace import view_workspace
from topology_recovery.study import STUDY_VARIABLE, Study

STATUS = dg.DagsterRunStatus
new_files, retry_passing_faults = map(
    defs.resolve_sensor_def, ["new_files", "retry_passing_faults"]
)
monthly_refresh = defs.resolve_schedule_def("monthly_refresh")


@pytest.fixture
def instance(study, monkeypatch):
    monkeypatch.setenv(STUDY_VARIABLE, str(study.folder))
    with dg.DagsterInstance.from_config(str(study.dagster_home)) as opened:
        yield opened


def add_run(instance, status, **tags):
    return instance.add_run(dg.DagsterRun("refresh", status=status, tags=tags)).run_id


def quick(model):
    """Settings under which a refresh loads no real model."""
    return {"encoder": {"model": str(model)}, "communities": {"support": []}}


def test_the_sensor_waits_for_a_file_to_stop_growing(study, instance, monkeypatch, tiny_bert):
    configure(study, **quick(tiny_bert))
    context, clock = dg.build_sensor_context(instance=instance), [time.time()]
    monkeypatch.setattr(automation.time, "time", lambda: clock[0])

    def starts_a_run(after):
        clock[0] += after
        return isinstance(new_files(context), dg.RunRequest)

    assert not starts_a_run(0) and not starts_a_run(100)
    for posts in (10, 20):
        write_dump(study.raw / "a.json", history("ann", posts))
        assert not starts_a_run(59) and not starts_a_run(59)
    assert starts_a_run(2) and not starts_a_run(100)
    write_dump(study.raw / "a.json", history("ann", 5))
    refresh(study, ["source_files"])  # by hand, while the sensor waits
    assert not starts_a_run(1) and starts_a_run(100)
    write_dump(study.raw / "b.json", history("bob", 5))
    refresh(study)
    assert not starts_a_run(1) and not starts_a_run(100)


def test_the_schedule_starts_a_run_unless_a_file_is_being_copied(study, instance):
    write_dump(study.raw / "a.json", history("ann"))
    assert isinstance(monthly_refresh(), dg.SkipReason)
    configure(study, operations={"settle_seconds": 0})
    assert isinstance(monthly_refresh(), dg.RunRequest)


@pytest.mark.parametrize(
    ("tags", "retried"),
    [
        ({automation.ATTEMPT_TAG: "0"}, True),
        ({automation.ATTEMPT_TAG: "3"}, False),
        ({automation.ATTEMPT_TAG: "0", NEEDS_USER_TAG: "true"}, False),
        ({}, False),
    ],
)
def test_only_the_daemons_passing_faults_are_retried(instance, tags, retried):
    add_run(instance, STATUS.FAILURE, **tags)
    answer = retry_passing_faults(dg.build_sensor_context(instance=instance))
    assert isinstance(answer, dg.RunRequest) == retried


def test_correcting_a_setting_repeats_the_failed_refresh(study, instance):
    def asks():
        return retry_passing_faults(dg.build_sensor_context(instance=instance))

    configure(study, operations={"settle_seconds": 0})
    add_run(instance, STATUS.FAILURE, **monthly_refresh().tags, **{NEEDS_USER_TAG: "true"})
    one_asset = dg.DagsterRun(
        "refresh",
        status=STATUS.SUCCESS,
        tags=study_tag(study),
        asset_selection={dg.AssetKey("cohort")},
    )
    instance.add_run(one_asset)
    assert isinstance(asks(), dg.SkipReason)
    configure(study, operations={"settle_seconds": 0}, behavior={"year": 2020})
    add_run(instance, STATUS.FAILURE, **asks().tags, **{NEEDS_USER_TAG: "true"})
    assert isinstance(asks(), dg.SkipReason)


@pytest.mark.parametrize(
    "line", ["0 24 5 * *", "0 3 30 2 *", "0 0 3 5 * *", "monthly", "0 3 * * 5L"]
)
def test_a_wrong_cron_line_is_named_and_leaves_the_definitions_whole(study, line):
    study.settings_file.write_text(f'[operations]\nschedule = "{line}"')
    with pytest.raises(StudyError, match=r"operations\.schedule"):
        view_workspace(study)
    (schedule,) = build_definitions(study.folder).schedules
    assert schedule.cron_schedule == "0 3 5 * *"


def test_a_dead_run_is_ended_and_a_live_one_is_not(study, instance):
    dead, live = (add_run(instance, STATUS.STARTED) for _ in range(2))
    with alive(study, live):
        (study.dagster_home / "alive" / dead).touch()
        end_dead_runs(study, instance)
    assert [instance.get_run_by_id(run).status for run in (dead, live)] == [
        STATUS.FAILURE,
        STATUS.STARTED,
    ]


def test_other_teams_runs_are_left_alone(study, instance, monkeypatch, tmp_path):
    monkeypatch.setattr(liveness, "SECONDS_TO_START", 0)
    another_study = study_tag(Study.create(tmp_path / "another"))
    runs = [
        instance.add_run(dg.DagsterRun(job, status=STATUS.STARTED, tags=tags))
        for job, tags in [
            ("__ASSET_JOB", {}),
            ("refresh_sales", {}),
            ("refresh", another_study | {automation.ATTEMPT_TAG: "0"}),
            ("refresh", study_tag(study)),
        ]
    ]
    for run in runs:
        instance.report_engine_event("Working.", run)
    configure(study, operations={"settle_seconds": 0})
    write_dump(study.raw / "a.json", history("ann"))
    assert new_files(dg.build_sensor_context(instance=instance)).tags
    ended = [instance.get_run_by_id(run.run_id).is_failure for run in runs]
    assert ended == [False, False, False, True]


def test_a_dangling_link_starts_a_run_that_can_report_it(study, instance):
    configure(study, operations={"settle_seconds": 0})
    (study.raw / "disk").symlink_to("/nowhere")
    context = dg.build_sensor_context(instance=instance)
    answers = [type(new_files(context)) for _ in range(2)]
    assert answers == [dg.RunRequest, dg.SkipReason]


def test_old_posts_fail_the_freshness_check(study, instance):
    configure(study, operations={"fresh_within_days": 60})
    write_dump(study.raw / "a.json", history("ann"))
    result = defs.resolve_job_def("refresh").execute_in_process(
        asset_selection=[dg.AssetKey("source_files")]
    )
    assert [c.check_name for c in result.get_asset_check_evaluations() if not c.passed] == [
        "recent_posts"
    ]


def test_the_real_daemon_publishes_a_dropped_file_and_reports_a_broken_one_and_a_typo(
    study, tmp_path, tiny_bert
):
    hook = [sys.executable, "-c", "print(input(), file=open('notices', 'a'))"]
    notices = study.folder / "notices"
    configure(study, **quick(tiny_bert), operations={"settle_seconds": 0, "on_failure": hook})
    (study.raw / "a.zst").write_bytes(b"\x28\xb5\x2f\xfd")
    environment = {STUDY_VARIABLE: str(study.folder), "DAGSTER_HOME": str(study.dagster_home)}
    with (log := tmp_path / "daemon.log").open("w") as output:
        daemon = subprocess.Popen(
            [
                Path(COMMAND).with_name("dagster-daemon"),
                "run",
                "-m",
                "topology_recovery.definitions",
            ],
            env=os.environ | environment,
            cwd=tmp_path,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )

    def wait_for(condition):
        deadline = time.monotonic() + 180
        while not condition():
            assert daemon.poll() is None and time.monotonic() < deadline, log.read_text()[-3000:]
            time.sleep(0.2)

    def has_failed():
        with dg.DagsterInstance.from_config(str(study.dagster_home)) as instance:
            return any(run.is_failure for run in instance.get_runs())

    try:
        wait_for(lambda: "Launching run" in log.read_text() and has_failed())
        settings = study.settings_file.read_text()
        study.settings_file.write_text(settings + "\n[topology")
        write_dump(study.raw / "a.zst", history("ann", posts=5))
        wait_for(lambda: notices.exists() and "TOML" in notices.read_text())
        study.settings_file.write_text(settings)
        wait_for(study.all_releases)
    finally:
        os.killpg(daemon.pid, signal.SIGKILL)
        daemon.wait()
    broken, typo, *_ = map(json.loads, notices.read_text().splitlines())
    assert "a.zst is truncated" in broken["message"] and broken["asset"] == "source_files"
    assert "study.toml is not valid TOML" in typo["message"] and not broken["will_retry"]


@pytest.mark.parametrize("line", ["0 3 * * SAT-SUN", "0 22-2 * * *", "0 3 L * *"])
def test_any_cron_line_that_dagster_follows_is_taken(study, line):
    configure(study, operations={"schedule": line})
    assert view_workspace(study).settings.operations.schedule == line
    assert build_definitions(study.folder).schedules[0].cron_schedule == line


def test_a_lost_settings_file_starts_a_run_that_says_so(study, instance):
    configure(study, operations={"settle_seconds": 0})
    new_files(context := dg.build_sensor_context(instance=instance))
    study.settings_file.unlink()
    study.settings_file.symlink_to("nowhere")
    write_dump(study.raw / "a.json", history("ann"))
    assert isinstance(new_files(context), dg.RunRequest)
    with pytest.raises(dg.DagsterResourceFunctionError) as failure:
        defs.resolve_job_def("refresh").execute_in_process(instance=instance)
    assert "study.toml is missing" in str(failure.value.__cause__)
