"""Fingerprints, and the graph as Dagster's UI runs it."""

import re
import shutil
from collections import defaultdict

import dagster as dg
import pytest
from helpers import (
    computed_by,
    configure,
    history,
    query,
    records,
    refresh,
    write_dump,
    write_variables,
)

from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.graph import NODES
from topology_recovery.assets.release import PUBLIC_TABLES
from topology_recovery.definitions import REFRESH, defs
from topology_recovery.errors import StudyError
from topology_recovery.resources.compute.encoder import EncoderResource
from topology_recovery.resources.warehouse.database import tables_in
from topology_recovery.resources.workspace import open_workspace
from topology_recovery.study import STUDY_VARIABLE, Study

DEMO = {"study": {"synthetic": True}, "behavior": {"year": 2020}}


def materialize(study, monkeypatch, name, overrides=None, **options):
    monkeypatch.setenv(STUDY_VARIABLE, str(study.folder))
    return defs.resolve_job_def(REFRESH).execute_in_process(
        asset_selection=[dg.AssetKey(name)],
        run_config={"resources": {"study": {"config": overrides or {}}}},
        **options,
    )


def test_every_asset_says_what_one_row_is():
    dg.Definitions.validate_loadable(defs)
    specs = defs.resolve_all_asset_specs()
    assert {spec.key.to_user_string() for spec in specs} == {
        *NODES,
        *(t.name for t in PUBLIC_TABLES),
    }
    assert all(
        s.description.startswith("One row is") and s.metadata["dagster/column_schema"]
        for s in specs
    )


def test_a_moved_study_is_up_to_date(demo_copy):
    assert computed_by(demo_copy, lambda: refresh(demo_copy)) == set()
    assert len(demo_copy.all_releases()) == 1


def test_a_setting_recomputes_what_reads_it_and_stops_where_results_hold(demo_copy):
    configure(demo_copy, **DEMO, topology={"max_points": 400}, encoder={"device": "cpu"})
    readers = {"persistence_diagrams", "holdout_features", "robustness"}
    assert computed_by(demo_copy, lambda: refresh(demo_copy)) == readers
    assert len(demo_copy.all_releases()) == 1
    configure(demo_copy, study=DEMO["study"], behavior={"year": 2020, "min_support": 0.2})
    changed = computed_by(demo_copy, lambda: refresh(demo_copy))
    assert changed == readers | {"patterns", "release"}
    assert len(demo_copy.all_releases()) == 2


def test_computing_everything_again_gives_the_same_release_and_reads_what_the_graph_shows(
    demo_copy, monkeypatch
):
    read, sql, record = defaultdict(set), Step.sql, Step.record

    def noted_sql(step, text, *parameters):
        read[step.node.name] |= tables_in(text)
        return sql(step, text, *parameters)

    def noted_record(step, parent):
        read[step.node.name].add(parent.name)
        return record(step, parent)

    monkeypatch.setattr(Step, "sql", noted_sql)
    monkeypatch.setattr(Step, "record", noted_record)
    before = {name: record["version"] for name, record in records(demo_copy).items()}
    with open_workspace(demo_copy) as workspace:
        workspace.warehouse.execute("DELETE FROM meta.assets; DELETE FROM meta.fits")
        workspace.warehouse.execute("DROP TABLE raw_posts")
    refresh(demo_copy)
    assert {name: record["version"] for name, record in records(demo_copy).items()} == before
    read["release"] |= {table.name for table in PUBLIC_TABLES}  # it copies them whole
    graph = defs.resolve_asset_graph()
    assets = {key.to_user_string() for key in graph.get_all_asset_keys()}
    undeclared, unread = set(), set()
    for name, node in NODES.items():
        edges = {key.to_user_string() for key in graph.get(dg.AssetKey(name)).parent_keys}
        tables = read[name] & assets - {table.name for table in node.tables}
        undeclared |= {(name, table) for table in tables - edges}
        unread |= {(name, table) for table in edges - tables}
    assert not undeclared
    assert unread == {
        ("fine_tuned_predictions", "cohort_posts"),  # read when the experiment runs
        ("robustness", "cohort_posts"),  # likewise
        ("proxies", "cohort"),  # read when the study lists deleted accounts
    }


@pytest.mark.parametrize(
    "text", ["select * from raw_posts", 'FROM stages, "Raw_Posts"', "FROM group_flow"]
)
def test_a_query_of_an_undeclared_table_is_refused(text):
    with pytest.raises(LookupError, match="without declaring"):
        Step(NODES["patterns"], None, None, None, "run").sql(text)


def test_a_deleted_release_is_written_again(demo_copy):
    (release,) = demo_copy.all_releases()
    shutil.rmtree(release)
    assert refresh(demo_copy) == release and (release / "report.html").exists()


def test_one_asset_alone_is_returned_from_store(demo_copy, monkeypatch):
    result = materialize(demo_copy, monkeypatch, "topological_features")
    metadata = result.asset_materializations_for_node("topological_features")[0].metadata
    assert metadata["dagster/row_count"].value == 216
    assert (
        metadata["outcome"].value.startswith("up to date") and "image/png" in metadata["plot"].value
    )


def test_an_out_of_date_ancestor_is_named_and_never_read(demo_copy, monkeypatch):
    with pytest.raises(dg.Failure, match=r"depends on projection.*topology\.neighbors changed"):
        materialize(demo_copy, monkeypatch, "topological_features", {"topology": {"neighbors": 20}})


def test_a_wrong_value_blames_the_launchpad_and_not_the_file(study, monkeypatch):
    for overrides, blame in [
        ({"topology": {"seeds": 0}}, "correct the launchpad's settings"),
        ({"behavior": {"variables": "none.csv"}}, r"the launchpad sets behavior\.variables"),
    ]:
        write_dump(study.raw / "a.json", history("ann"))
        refresh(study, ["behavior_period"])
        with pytest.raises(Exception) as raised:
            materialize(study, monkeypatch, "behavior_groups", overrides)
        assert re.search(blame, str(raised.value.__cause__ or raised.value))


def test_the_launchpad_overrides_a_setting_for_one_run(demo_copy, monkeypatch):
    materialize(demo_copy, monkeypatch, "stages", {"behavior": {"stages": 3}})
    assert query(demo_copy, "SELECT max(stage) FROM stages").item() == 3
    assert records(demo_copy)["stages"]["lineage"]["settings"]["behavior.stages"] == 3
    refresh(demo_copy)
    assert query(demo_copy, "SELECT max(stage) FROM stages").item() == 6
    assert len(demo_copy.all_releases()) == 1


def test_ready_made_variables_need_no_model_and_results_ignore_the_key(tmp_path, monkeypatch):
    monkeypatch.delattr(EncoderResource, "identify")
    tables = []
    for name in "ab":
        study = Study.create(
            tmp_path / name, {"preset": "paper", "behavior": {"variables": "v.csv"}}
        )
        write_variables(study.folder / "v.csv")
        refresh(study)
        tables.append([query(study, f"FROM {t}").rows() for t in ("patterns", "stage_profiles")])
    assert tables[0] == tables[1] and tables[0][0]
    checks = materialize(study, monkeypatch, "cohort").get_asset_check_evaluations()
    assert [(c.passed, c.description) for c in checks if not c.passed] == [
        (False, "The study has no posts in raw/.")
    ]


def test_a_model_that_cannot_be_had_stops_the_run_before_it_starts(study, monkeypatch):
    import transformers.utils

    def gated(*_, **__):
        raise OSError("You are trying to access a gated repo.")

    monkeypatch.setattr(transformers.utils, "cached_file", gated)
    configure(study, preset="paper")
    (study.raw / "a.json").write_text("{}")
    with pytest.raises(StudyError, match=r"mental/mental-bert-base-uncased.*hf auth login"):
        refresh(study)
    assert records(study) == {}
