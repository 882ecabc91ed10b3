import signal
import subprocess
import sys

import duckdb
import polars as pl
import pytest
from helpers import query

from topology_recovery.errors import StudyError
from topology_recovery.resources.warehouse.tables import Query, Record, Staged, Table
from topology_recovery.resources.workspace import open_workspace

TABLE = Table("numbers", "a number", "a INTEGER First\nb DOUBLE Second")


def staged(workspace, rows, **options):
    tables = {"numbers": workspace.warehouse.stage(TABLE, rows)}
    return Staged(Record("numbers", str(tables), "", tables, None, {}, {}, {}, {}), **options)


def test_rows_go_in_by_name_and_are_never_rounded(study):
    with open_workspace(study) as workspace:
        workspace.commit(staged(workspace, pl.DataFrame({"b": [0.7], "a": [2]})))
        for wrong in ({"a": [0.7], "b": [1.0]}, {"a": [1]}):
            with pytest.raises(ValueError, match="numbers"):
                staged(workspace, pl.DataFrame(wrong))
    assert query(study, "FROM numbers").to_dicts() == [{"a": 2, "b": 0.7}]


def test_a_digest_ignores_order_and_sees_one_cell(study):
    with open_workspace(study) as workspace:
        frames = [pl.DataFrame({"a": a, "b": 0.5}) for a in ([1, 2], [2, 1], [1, 3])]
        first, shuffled, other = (workspace.warehouse.stage(TABLE, frame) for frame in frames)
    assert first == shuffled != other


def test_a_failed_commit_changes_neither_table_nor_fingerprint(study):
    with open_workspace(study) as workspace:
        workspace.commit(old := staged(workspace, pl.DataFrame({"a": [1], "b": [1.0]})))
        failing = [Query("SELECT error('disk full')")]
        with pytest.raises(duckdb.Error):
            workspace.commit(
                staged(workspace, pl.DataFrame({"a": [2], "b": [2.0]}), statements=failing)
            )
        assert workspace.warehouse.records() == {"numbers": old.record}
    assert query(study, "SELECT a FROM numbers").item() == 1


def test_a_kill_in_mid_commit_loses_nothing_and_frees_the_lease(study):
    with open_workspace(study) as workspace:
        workspace.commit(staged(workspace, Query("SELECT range AS a, 1 AS b FROM range(100000)")))
    script = f"""
import os, sys
sys.path[:0] = {sys.path!r}
from test_warehouse import *
from topology_recovery.study import Study
def statements():
    yield os.kill(os.getpid(), signal.SIGKILL)
with open_workspace(Study.open({str(study.folder)!r})) as workspace:
    workspace.commit(staged(workspace, Query("SELECT 1 AS a, 2 AS b"), statements=statements()))
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    with open_workspace(study) as workspace:
        assert workspace.records["numbers"].tables["numbers"]["rows"] == 100_000
    assert query(study, "SELECT count(*) FROM numbers").item() == 100_000
    assert query(study, "SHOW TABLES")["name"].to_list() == ["numbers"]


def test_the_key_and_the_warehouse_are_private_and_belong_together(study):
    with open_workspace(study):
        assert {path.stat().st_mode & 0o777 for path in (study.key_file, study.warehouse)} == {
            0o600
        }
    study.key_file.write_text("ab" * 32)
    with pytest.raises(StudyError, match="not the key"), open_workspace(study):
        pass
    study.key_file.unlink()
    with pytest.raises(StudyError, match="missing or damaged"), open_workspace(study):
        pass


def test_a_newer_format_is_refused(study):
    with open_workspace(study) as workspace:
        workspace.warehouse.execute(
            "UPDATE meta.pins SET value = '99' WHERE name = 'format_version'"
        )
    with pytest.raises(StudyError, match="Upgrade"), open_workspace(study):
        pass
