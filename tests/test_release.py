import base64
import json
import re

import duckdb
import mlflow.sklearn
from helpers import configure, query, refresh, write_variables
from xopen import xopen

from topology_recovery.digests import file_checksum
from topology_recovery.privacy import hidden_cells
from topology_recovery.release.blocks import Grid, Results, count_rows
from topology_recovery.release.pattern_report import pattern_row
from topology_recovery.resources.tracking.store import Tracking
from topology_recovery.resources.warehouse.database import table_digest


def test_the_manifest_describes_the_files_beside_it(demo):
    (release,) = demo.all_releases()
    manifest = json.loads((release / "manifest.json").read_text())
    assert manifest["synthetic"] and manifest["settings"]["behavior"]["year"] == 2020
    assert manifest["files"] == {
        name: file_checksum(release / name) for name in ("results.duckdb", "report.html")
    }
    assert all(
        f["checksum"] == file_checksum(demo.raw / f["name"]) for f in manifest["source_files"]
    )
    with duckdb.connect(release / "results.duckdb", read_only=True) as results:
        for name, stated in manifest["tables"].items():
            assert table_digest(results, name) == (stated["rows"], stated["digest"])
        columns = results.sql("SELECT * FROM duckdb_columns() WHERE NOT internal").pl()
        [(tags,)] = results.sql("SELECT tags FROM duckdb_databases() WHERE NOT internal").fetchall()
    assert tags["storage_version"].startswith("v1.0.0")
    assert not set(columns["column_name"]) & {"text", "post_id", "text_hash"}
    assert not set(columns["data_type"]) & {"DATE", "TIMESTAMP"}


def test_nothing_shared_holds_a_name_an_id_or_a_phrase(demo):
    first = json.loads(xopen(demo.raw / "RC_2020-03.zst").readline())
    secrets = [
        b"synthetic_person",
        b"bystander_",
        first["id"].encode(),
        b"lay awake",
        demo.key().hex().encode(),
    ]
    for folder in (demo.releases, demo.dagster_home, demo.mlflow_home):
        files = [path for path in folder.rglob("*") if path.is_file()]
        assert files and not [(p, s) for p in files for s in secrets if s in p.read_bytes()]
    assert b"synthetic_person" not in demo.warehouse.read_bytes()


def test_the_report_is_self_contained_marked_and_about_nobody(demo, truth):
    page = (demo.all_releases()[0] / "report.html").read_text()
    assert all(
        link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="([^"]*)', page)
    )
    downloads = [
        base64.b64decode(d).decode() for d in re.findall(r'href="data:[^,]*,([^"]*)', page)
    ]
    assert len(downloads) > 10 and all("ynthetic" in download for download in downloads)
    assert not any(user in page for user in truth["user_id"])
    auc = query(demo, "FROM validation_metrics").filter(feature_set="combined", metric="auc")
    assert f"{auc['mean'][0]:.2f} ± {auc['sd'][0]:.2f}" in page
    assert "Synthetic data" in page and "What these results do not mean" in page


def test_small_cells_cannot_be_worked_out():
    assert hidden_cells([3, 40, 9, 0]) == [True, False, True, False]
    assert [row[1] for row in count_rows(Results({}, None), {"a": 13, "b": 79, "c": 4})] == [
        "13",
        "about 80",
        "fewer than 5",
    ]
    assert hidden_cells([3, 40, 2]) == [True, False, True]
    row = {"pattern": "1-2", "recovery_users": 2, "deterioration_users": 9, "q_value": 0.0123}
    row |= {"impact_low": None, "impact_high": None}
    row |= {"recovery_share": 0.04, "deterioration_share": 0.18, "positivity": -0.14, "impact": 0.5}
    assert pattern_row(row)[1:5] == ["<5 users", "18%", "hidden", "<0.05"]


def test_users_words_stay_text(study):
    grid = Grid("a", "A & B", ["name", "value"], [["=1+1", "-0.50 ± 0.10"], [r"\input{x}", "5%"]])
    assert "'=1+1,-0.50 ± 0.10" in grid.as_csv(False)
    assert r"\textbackslash{}input\{x\} & 5\%" in grid.as_latex(False)
    path = write_variables(study.folder / "v.csv")
    path.write_text(path.read_text().replace("response_count", "<script>$x$"))
    configure(study, behavior={"variables": "v.csv", "reactive": ["<script>$x$"]})
    assert "<script" not in (refresh(study) / "report.html").read_text()


def test_mlflow_has_the_runs_and_their_models_after_a_move(demo_copy):
    client = Tracking(demo_copy, 5001).open()
    runs = client.search_runs([client.get_experiment_by_name("validation").experiment_id])
    run = next(run for run in runs if run.info.run_name == "topological")
    stored = query(demo_copy, "FROM validation_metrics").filter(
        feature_set="topological", metric="auc"
    )
    assert run.data.metrics["auc"] == stored["mean"][0] and run.data.tags["dagster_run_id"]
    assert run.info.artifact_uri.startswith(demo_copy.folder.as_uri())
    assert mlflow.sklearn.load_model(f"{run.info.artifact_uri}/model").n_features_in_ == 3
