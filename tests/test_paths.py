"""Studies in folders whose names a library could read as a URL, a pattern or SQL."""

import os
import shlex
import shutil
import signal
from urllib.request import urlopen

import pytest
from helpers import COMMAND, cli, comment, configure, query, refresh, write_dump, write_variables
from servers import HOST, free_port, listens, post, running, wait_until
from sklearn.ensemble import RandomForestClassifier

from topology_recovery.errors import StudyError
from topology_recovery.operations.export import export_table
from topology_recovery.resources.orchestration.instance import open_instance
from topology_recovery.resources.tracking.store import Tracking
from topology_recovery.resources.workspace import open_workspace
from topology_recovery.study import Study

AWKWARD = "Zoë's 50% data%20set #2 [draft] *; {a} &b=c"


def log_a_model(study):
    with Tracking(study, 0).run("validation", "forest", {}, {}) as run:
        run.log_classifier(RandomForestClassifier(1).fit([[0], [1]], [0, 1]))
    return run


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paths") / AWKWARD
    study = Study.create(folder, {"behavior": {"variables": "v.csv"}})
    write_variables(folder / "v.csv", users=40, windows=10)
    write_dump(study.raw / f"{AWKWARD}?.zst", [comment("c1")])
    refresh(study)
    return study


@pytest.mark.parametrize("name", ["a%20b", "a[1]"])
def test_dagster_reads_its_settings_and_keeps_its_records_in_the_study(tmp_path, name):
    """It would miss the settings in a folder with brackets, and so send telemetry."""
    study = Study.create(tmp_path / name)
    with open_instance(study) as instance:
        assert not instance.telemetry_enabled and instance.get_runs() == []
    assert (study.dagster_home / "history/runs.db").stat().st_size
    assert list(tmp_path.iterdir()) == [study.folder]


def test_a_study_with_an_awkward_path_is_run_rewritten_verified_and_exported(awkward):
    with open_workspace(awkward) as workspace:
        workspace.warehouse.rewrite()
    assert len(query(awkward, "FROM raw_posts")) == 1
    assert cli("verify", *awkward.all_releases()).returncode == 0
    export_table(awkward.folder, "stages", file := awkward.folder / "a.parquet")
    assert file.stat().st_size
    suggested = cli("init", new := awkward.folder / "new").stdout.splitlines()[-1]
    assert shlex.split(suggested) == ["topology-recovery", "run", str(new)]
    assert list(awkward.folder.parent.iterdir()) == [awkward.folder]


def test_both_uis_serve_a_study_with_an_awkward_path(awkward, tmp_path):
    ports = {"dagster_port": free_port(), "mlflow_port": free_port()}
    configure(awkward, behavior={"variables": "v.csv"}, ui=ports)
    run = log_a_model(awkward)
    with running([COMMAND, "ui", awkward.folder, "--read-only"], tmp_path) as ui:
        try:
            wait_until(lambda: ui.poll() is not None or all(map(listens, ports.values())))
            dagster, mlflow = (f"http://{HOST}:{port}" for port in ports.values())
            runs = "{ runsOrError { ... on Runs { results { status } } } }"
            assert "SUCCESS" in str(post(f"{dagster}/graphql", {"query": runs}))
            with urlopen(f"{mlflow}/get-artifact?path=model/MLmodel&run_uuid={run.id}") as file:
                assert b"skops" in file.read()
        finally:
            ui.send_signal(signal.SIGINT)
            ui.wait(60)
    assert Tracking(awkward, 0).delete_models() == 1
    assert not list(awkward.folder.parent.rglob("*.skops"))
    assert list(awkward.folder.parent.iterdir()) == [awkward.folder]


@pytest.mark.parametrize(
    ("name", "fault"),
    [("why?", "question mark"), ("a\\b", "backslash"), (os.fsdecode(b"caf\xe9"), "UTF-8")],
    ids=["question mark", "backslash", "Latin-1"],
)
def test_a_path_that_duckdb_cannot_open_is_refused_before_anything_is_made(tmp_path, name, fault):
    with pytest.raises(StudyError, match=f"{fault}.*Rename"):
        Study.create(tmp_path / name / "study")
    assert not list(tmp_path.iterdir())


def test_a_study_moved_under_a_question_mark_is_not_called_damaged(awkward, tmp_path):
    moved = Study.open(shutil.copytree(awkward.folder, tmp_path / "why?"))
    refused = cli("verify", *moved.all_releases())
    assert refused.returncode and "question mark" in refused.stderr
    assert "damaged" not in refused.stdout + refused.stderr
    with pytest.raises(StudyError, match=r"question mark.*Rename"):
        refresh(moved)
    assert list(tmp_path.iterdir()) == [moved.folder]
