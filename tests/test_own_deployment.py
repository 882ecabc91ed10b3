"""The example of docs/dagster.md, in a team's deployment with a process per step."""

import os
import pickle
import re
import subprocess
from pathlib import Path

import dagster as dg
import duckdb
import pandas as pd
import polars as pl
import pytest
from dagster_duckdb import DuckDBResource
from filelock import FileLock
from helpers import query, refresh, write_variables
from servers import PATH

import topology_recovery as tr
from topology_recovery.definitions import build_definitions
from topology_recovery.resources.orchestration.liveness import STUDY_TAG
from topology_recovery.resources.orchestration.warehouse_access import WarehouseResource
from topology_recovery.study import Study

PAGE = Path(__file__).parents[1] / "docs/dagster.md"


def two_studies(folder):
    studies = []
    for name, users in (("reddit", 6), ("forum", 4)):
        studies.append(Study.create(folder / f"{name}-study", {"behavior": {"variables": "v.csv"}}))
        write_variables(studies[-1].folder / "v.csv", users=users, windows=2)
    return studies


def test_a_teams_asset_reads_a_table_under_their_executor_and_io_manager(tmp_path):
    reddit, forum = two_studies(tmp_path)
    (example,) = re.findall(r"(?s)```python\n(.*?)```", PAGE.read_text("utf-8"))
    (tmp_path / "team.py").write_text(example)
    (home := tmp_path / "home").mkdir()
    (home / "dagster.yaml").write_text("telemetry:\n  enabled: false\n")
    selection = ["--select", "*group_sizes,user_count", "--partition", "2020-01-01"]
    done = subprocess.run(
        ["dagster", "asset", "materialize", "-f", "team.py", *selection],
        cwd=tmp_path,
        env=os.environ | {"PATH": PATH, "DAGSTER_HOME": str(home)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "multiprocess executor" in done.stderr, done.stderr[-3000:]
    sizes = pickle.loads((tmp_path / "team-storage/group_sizes").read_bytes())
    assert sizes.rows() == [("deterioration", 3), ("recovery", 3)]
    assert pickle.loads((tmp_path / "team-storage/user_count").read_bytes()) == 6
    assert len(query(reddit, "FROM behavior_groups")) == 6 and not forum.warehouse.exists()


def test_two_studies_and_an_asset_on_both_run_in_one_process(tmp_path):
    @dg.asset(ins={name: dg.AssetIn([name, "behavior_groups"]) for name in ("reddit", "forum")})
    def sizes(reddit, forum):
        return len(reddit), len(forum)

    reddit, forum = two_studies(tmp_path)
    job = dg.define_asset_job("both", dg.AssetSelection.assets(sizes).upstream())
    defs = dg.Definitions.merge(
        build_definitions(reddit.folder, "reddit"),
        build_definitions(forum.folder, ["forum"]),
        dg.Definitions(assets=[sizes], jobs=[job]),
    )
    dg.Definitions.validate_loadable(defs)
    result = defs.resolve_job_def("both").execute_in_process()
    assert result.output_for_node("sizes") == (6, 4) and not result.dagster_run.tags.get(STUDY_TAG)


def test_the_study_writes_through_its_duckdb_resource_and_a_team_only_reads(tmp_path, monkeypatch):
    @dg.asset(deps=[dg.AssetKey(["reddit", "behavior_groups"])])
    def user_count(reddit_duckdb: DuckDBResource):
        assert isinstance(reddit_duckdb, DuckDBResource)
        with reddit_duckdb.get_connection() as connection:
            with pytest.raises(duckdb.Error, match="read-only"):
                connection.execute("DELETE FROM behavior_groups")
            return connection.execute("SELECT count(*) FROM behavior_groups").fetchone()[0]

    def noted_connection(resource):
        writers.append(type(resource))
        return get_connection(resource)

    writers, get_connection = [], DuckDBResource.get_connection
    monkeypatch.setattr(DuckDBResource, "get_connection", noted_connection)
    reddit, _ = two_studies(tmp_path)
    job = dg.define_asset_job("all", dg.AssetSelection.assets(user_count).upstream())
    job = dg.Definitions.merge(
        build_definitions(reddit.folder, "reddit"), dg.Definitions(assets=[user_count], jobs=[job])
    ).resolve_job_def("all")
    assert job.execute_in_process().output_for_node("user_count") == 6
    assert writers[-1] is WarehouseResource

    with FileLock(reddit.folder / ".writer.lock"):  # as another run would hold it
        alone = job.execute_in_process(asset_selection=[user_count.key])
    assert alone.output_for_node("user_count") == 6


def test_a_table_loads_outside_a_run_as_the_frame_that_is_asked_for(tmp_path):
    study, _ = two_studies(tmp_path)
    defs = build_definitions(tr.open_study(study.folder), key_prefix=None)
    for _ in range(2):  # without a warehouse, and then without the table
        with pytest.raises(dg.Failure, match="Materialize that asset first"):
            defs.load_asset_value("behavior_groups")
        refresh(study, ["source_files"])
    refresh(study, ["behavior_groups"])
    for kind in (pl.DataFrame, pl.LazyFrame, pd.DataFrame):
        assert isinstance(defs.load_asset_value("behavior_groups", python_type=kind), kind)
    with pytest.raises(tr.StudyError, match="begin with a letter"):
        build_definitions(study.folder, key_prefix="2020")


def test_a_teams_asset_can_ask_for_pseudonyms_in_the_same_run(tmp_path):
    study, _ = two_studies(tmp_path)

    @dg.asset(deps=["source_files"])
    def own_ids() -> list[str]:
        return tr.open_study(study.folder).pseudonyms(["u0"])

    defs = dg.Definitions.merge(build_definitions(study.folder), dg.Definitions([own_ids]))
    done = dg.materialize(
        defs.assets, selection=["source_files", "own_ids"], resources=defs.resources
    )
    assert done.output_for_node("own_ids") == tr.open_study(study.folder).pseudonyms(["u0"])
