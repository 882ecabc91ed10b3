import csv
import io
import os
import shutil
import subprocess
import sys
from unittest.mock import Mock

import dagster as dg
import pytest
from helpers import COMMAND, cli, comment, write_dump

from topology_recovery.assets.ingest import sources
from topology_recovery.cli import main
from topology_recovery.resources.workspace import open_workspace
from topology_recovery.study import Study


def test_help_imports_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", COMMAND, "--help"], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "demo" in result.stdout and "typer" in imported
    assert not imported & {"dagster", "duckdb", "mlflow", "numpy", "polars", "pydantic", "torch"}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli") / "study"
    assert cli("init", folder).returncode == 0
    write_dump(folder / "raw" / "a.zst", [comment("a", body='=HYPERLINK("x")\nline, two')])
    assert cli("run", folder, "--select", "raw_posts", "cohort").returncode == 0
    return folder


def test_runs_appear_in_the_studys_dagster_instance(small):
    with dg.DagsterInstance.from_config(str(Study.open(small).dagster_home)) as instance:
        (run,) = instance.get_runs()
        assert run.is_success
        assert {dg.AssetKey("raw_posts"), dg.AssetKey("cohort")} <= run.asset_selection
        assert not instance.telemetry_enabled


def test_sql_prints_csv_that_a_spreadsheet_reads_as_text(small):
    def rows(*options):
        output = cli(
            "sql", small, "SELECT text, -1 AS n, created_at FROM raw_posts", *options
        ).stdout
        return list(csv.reader(io.StringIO(output)))

    assert rows() == [
        ["text", "n", "created_at"],
        ['\'=HYPERLINK("x")\nline, two', "-1", "2020-01-15 00:00:00"],
    ]
    assert rows("--verbatim")[1][0].startswith("=")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sql", "{}", "DELETE FROM raw_posts"], "read-only"),
        (["sql", "{}", "COPY raw_posts TO '{}/out.csv'"], "disabled"),
        (["sql", "{}", "FROM raw_post"], "raw_posts"),
        (["run", "{}", "--select", "cohorts"], "Did you mean cohort?"),
        (["run", "{}/raw"], "topology-recovery init"),
        (["init", "{}"], "already a study"),
        (["demo", "{}"], "not empty"),
    ],
)
def test_a_mistake_ends_in_a_short_message(small, arguments, message):
    result = cli(*(argument.format(small) for argument in arguments))
    assert result.returncode == 1 and message in result.stderr and "Traceback" not in result.stderr


def test_a_failing_asset_ends_in_its_message_alone(study):
    (study.raw / "RC_2020-01.zst").write_bytes(b"")
    result = cli("run", study.folder)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert result.stderr.splitlines()[-1].startswith("Error: RC_2020-01.zst is truncated")


def test_a_second_run_waits_its_turn(small):
    with open_workspace(Study.open(small)):
        command = [COMMAND, "run", small, "--select", "cohort"]
        waiting = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        assert "Waiting" in waiting.stderr.readline() and waiting.poll() is None
    assert "up to date" in waiting.communicate()[0]


def test_an_unreadable_file_is_named_and_a_bug_shows_as_itself(study, monkeypatch):
    write_dump(study.raw / "a.json", [comment("a")])
    monkeypatch.setattr(sys, "argv", ["topology-recovery", "run", str(study.folder)])
    denied = PermissionError(13, "Permission denied", "raw/a.json")
    monkeypatch.setattr(sources, "survey", Mock(side_effect=[denied, KeyError("a bug")]))
    with pytest.raises(SystemExit, match=r"^Error: raw/a.json: Permission denied.$"):
        main.main()
    with pytest.raises(KeyError, match="a bug"):
        main.main()


def test_piped_sql_is_utf_8_under_any_locale(small):
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    result = cli(
        "sql", small, "SELECT chr(233) AS a", env=os.environ | ascii_only, encoding="utf-8"
    )
    assert result.stdout == "a\né\n"


def test_status_writes_nothing_so_a_read_only_study_has_one(small, tmp_path):
    def files():
        return {path: path.stat().st_ctime_ns for path in [folder, *folder.rglob("*")]}

    folder = shutil.copytree(small, tmp_path / "study", ignore=shutil.ignore_patterns("*.lock"))
    before = files()
    assert "Release: none" in cli("status", folder).stdout and files() == before
