"""Tracing, checking and comparing releases, as a reviewer with only their folders would."""

import json
import re
import shutil
import subprocess
import sys

import duckdb
import polars as pl
import pytest
from browser import _NAMES
from fastapi.testclient import TestClient
from helpers import cli, configure, refresh, write_variables
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

from topology_recovery.cli import review_commands
from topology_recovery.digests import file_checksum
from topology_recovery.errors import StudyError
from topology_recovery.explorer.app import create_app
from topology_recovery.release.blocks import Grid, Section
from topology_recovery.release.library import Library, open_release
from topology_recovery.release.manifest import content_id
from topology_recovery.release.numbers import list_numbers
from topology_recovery.release.reader import Release
from topology_recovery.release.report import render_report
from topology_recovery.resources.warehouse.database import table_digest
from topology_recovery.review import verify
from topology_recovery.review.diff import diff
from topology_recovery.review.explain import explain
from topology_recovery.review.recompute import STEPS
from topology_recovery.review.rows import compare
from topology_recovery.study import Study

# A cell of every table that is recomputed, by asset. The demo subsamples no diagram.
CELLS = {
    "persistence_diagrams": {"persistence_diagrams": "death"},
    "topological_features": {"topological_features": "flare_index", "vignettes": "place"},
    "betti_curves": {"betti_curves": "betti_1", "betti_windows": "betti_0"},
    "feature_statistics": {"feature_statistics": "estimate"},
    "validation_metrics": {
        "validation_metrics": "mean",
        "auc_gains": "low",
        "validation_predictions": "probability",
    },
    "verdicts": {"verdicts": "users", "effects": "estimate", "community_effects": "cases"},
    "proxies": {"proxies": "users"},
    "behavior_types": {"behavior_types": "mean", "type_diagnostics": "silhouette"},
    "behavior_sequences": {"behavior_sequences": "depression"},
    "stages": {"stages": "stage", "stage_summaries": "users", "stage_diagnostics": "similarity"},
    "stage_profiles": {"stage_profiles": "share"},
    "patterns": {"patterns": "positivity", "pattern_flows": "users"},
    "stage_transitions": {"stage_transitions": "rate", "trigger_variables": "change"},
    "cluster_stability": {"cluster_stability": "stability"},
}
# None of these reads another's tables, nor does any of the rest, so each half is altered at once.
LATER = {"topological_features", "betti_curves", "stage_profiles", "patterns", "stage_transitions"}


def run_verify(folder):
    """In this process, which has the science loaded."""
    return CliRunner().invoke(review_commands.app, ["verify", str(folder)])


def writable_copy(folder, target):
    return shutil.copytree(folder, target, copy_function=shutil.copyfile)


@pytest.fixture
def release(demo, tmp_path):
    """Away from its study."""
    return writable_copy(demo.all_releases()[-1], tmp_path / "release")


@pytest.fixture(scope="module")
def two_releases(tmp_path_factory):
    """A study of ready-made variables, before and after a change of one setting."""
    study = Study.create(tmp_path_factory.mktemp("review") / "study")
    write_variables(study.folder / "v.csv")
    for stages in (4, 3):
        configure(study, behavior={"variables": "v.csv", "stages": stages})
        refresh(study)
    return study


@pytest.fixture
def shelf(two_releases, tmp_path):
    study = Study.create(tmp_path / "shelf")
    writable_copy(two_releases.releases, study.releases)
    return study


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def execute(folder, sql):
    with duckdb.connect(folder / "results.duckdb") as connection:
        connection.execute(sql)


def alter(folder, table, column):
    """A count by one, and any other number by a millionth."""
    step = f"CASE typeof({column}) WHEN 'DOUBLE' THEN 1e-6 ELSE 1 END"
    last = f"(SELECT max(rowid) FROM {table} WHERE isfinite({column}))"
    execute(folder, f"UPDATE {table} SET {column} = {column} + {step} WHERE rowid = {last}")


def rehash(folder):
    def change(manifest):
        with duckdb.connect(folder / "results.duckdb") as connection:
            for name, table in manifest["tables"].items():
                table["rows"], table["digest"] = table_digest(connection, name)
            manifest["release"] = f"0001-{content_id(manifest)}"
            connection.execute("UPDATE about SET release_id = ?", [manifest["release"]])
        manifest["files"] = {name: file_checksum(folder / name) for name in manifest["files"]}

    edit_manifest(folder, change)


def withdraw(folder):
    (folder / "results.duckdb").unlink()
    notice = {"withdrawn_at": "2024-05-01T12:00:00Z", "reason": "a person asked to be erased"}
    (folder / "withdrawn.json").write_text(json.dumps(notice))


@pytest.fixture
def verified(monkeypatch):
    """The failed checks and the output, with only the named steps recomputed."""

    def run(folder, *steps):
        monkeypatch.setattr(verify, "STEPS", {name: STEPS[name] for name in steps})
        found = verify.Verification(Release(folder))
        text = "\n".join(found.lines())
        found.release.close()
        return found.failed, text

    return run


def explained(folder, wanted=""):
    return "\n".join(explain(open_release(folder), wanted))


def compared(old, new, everything=False):
    return "\n".join(diff(Release(old), Release(new), everything))


def test_a_release_verifies_alone(release):
    done = run_verify(release)
    assert done.exit_code == 0 and "FAILED" not in done.stdout, done.stdout
    assert (
        all(f"ok      {name}\n" in done.stdout for name in CELLS) and CELLS.keys() == STEPS.keys()
    )
    private = done.stdout.split("Needs the private study")[1]
    assert "trajectories" in private and "trigger_terms" in private and "patterns" not in private
    assert "SYNTHETIC" in done.stdout and "other software" not in done.stdout


def test_one_altered_cell_of_a_private_step_fails_its_digest(release, verified):
    alter(release, "cohort", "span_days")
    failed, text = verified(release)
    assert [name.split()[0] for name in failed] == ["checksum", "digests"]
    assert "cohort does not have the manifest's digest" in text


@pytest.mark.parametrize("assets", [LATER, CELLS.keys() - LATER], ids=["later", "earlier"])
def test_one_altered_cell_fails_though_the_hashes_were_made_again(release, verified, assets):
    cells = {table: column for asset in assets for table, column in CELLS[asset].items()}
    for table, column in cells.items():
        alter(release, table, column)
    rehash(release)
    failed, text = verified(release, *assets)
    assert set(failed) - {"report against tables"} == assets
    for table, column in cells.items():
        assert re.search(rf" {table}: 1 row (changed, in {column} \(1\)|too many)", text), text


def test_a_forgery_that_agrees_with_itself_fails_the_command(shelf):
    folder = shelf.all_releases()[-1]
    execute(folder, "UPDATE patterns SET recovery_share = 0.42 WHERE rowid = 0")
    opened = Release(folder)
    sections = opened.report_sections()
    opened.close()
    (folder / "report.html").write_text(render_report(opened.manifest, sections))
    edit_manifest(folder, lambda manifest: manifest.update(numbers=list_numbers(sections)))
    rehash(folder)
    done = run_verify(folder)
    assert done.exit_code == 1 and "patterns: 1 row changed, in recovery_share" in done.stdout
    assert done.stdout.splitlines()[-1].startswith("FAILED: patterns.")
    assert re.search(r"Empty for lack of data\n.*topological_features", done.stdout)


def test_an_edited_page_or_stated_result_fails(release, verified):
    page = release / "report.html"
    page.write_text(re.sub(r'(id="verdict.auc-with"[^>]*>)[\d.]+', r"\g<1>0.99", page.read_text()))
    edit_manifest(
        release, lambda m: m["assets"]["patterns"]["facts"].update({"with q under 0.05": 0})
    )
    edit_manifest(release, lambda m: m["assets"]["patterns"].update(software={"numpy": "0.1"}))
    assert "release id" in verified(release)[0]
    rehash(release)
    failed, text = verified(release, "patterns")
    assert failed == ["report against manifest", "report against tables", "patterns"]
    assert "verdict.auc-with (0.99, not" in text and "with q under 0.05: 0 ->" in text
    assert "numpy 0.1 then" in text


def test_only_rounding_and_order_are_overlooked():
    old = pl.DataFrame({"user_id": ["a", "b", "c"], "x": [1.0, None, float("inf")]})
    assert not compare(old, old.reverse().with_columns(pl.col("x") * (1 + 1e-13))).describe()
    new = pl.DataFrame({"user_id": ["b", "c", "d"], "x": [0.0, float("inf"), 1.0]})
    assert compare(old, new).describe() == "1 row added; 1 row removed; 1 row changed, in x (1)"


def test_ids_come_from_names_and_stay_distinct():
    def ids(rows):
        found = list_numbers([Section("", [Grid("t", "", ["", "Cohen's d", "p"], rows)])])
        return {name: number["value"] for name, number in found.items()}

    rows = [["2 → 5", "0.1", "–"], ["a_b", "0.2", "–"]]
    assert ids(rows) == ids(rows[::-1]) == {"t.2-5.cohens-d": "0.1", "t.a-b.cohens-d": "0.2"}
    assert len(ids([*rows, ["a-b", "0.3", "–"]])) == 3


def test_every_cell_has_an_id_that_a_reader_can_copy(release):
    numbers = Release(release).manifest["numbers"]
    with sync_playwright() as playwright:
        path = next(filter(None, map(shutil.which, _NAMES)), None)
        page = playwright.chromium.launch(executable_path=path).new_page(java_script_enabled=False)
        page.goto((release / "report.html").as_uri())
        assert page.locator("[id]:is(.number)").count() == len(numbers)
        bare = page.locator("td:not(.text, :has(.number))").all_inner_texts()
        assert set(bare) == {"–"} and page.locator("img:not(.number img)").count() == 0
        assert page.locator("code:visible").count() == 0
        page.locator('[id="table1.combined.auc"]').click()
        page.mouse.move(0, 0)
        assert page.locator("code:visible").all_inner_texts() == ["table1.combined.auc"]
    assert numbers["labels.excluded"]["value"] == "fewer than 5"


def test_explain_follows_a_number_to_its_own_sources(demo, release):
    manifest, text = Release(release).manifest, explained(demo.folder, "verdict.auc-gain")
    assets = manifest["assets"]
    gain = Release(release).table("auc_gains", baseline="activity_sentiment")["estimate"][0]
    for expected in (
        "SYNTHETIC",
        f"verdict.auc-gain = {gain:.2f} [",
        manifest["tables"]["auc_gains"]["digest"],
        file_checksum(demo.raw / "RC_2020-03.zst"),
        "validation.trees = 100",
        "seed      0",
        assets["embeddings"]["models"]["revision"],
        assets["projection"]["code"],
        assets["validation_metrics"]["dagster_run_id"],
        assets["validation_metrics"]["mlflow"],
        f"umap-learn {manifest['software']['umap-learn']}",
    ):
        assert expected in text
    assert "stages" not in text and "projection" not in explained(release, "stages.1.users")
    assert manifest["numbers"]["archetypes.mixed"]["tables"] == ["topological_features"]
    assert "quoted from the paper" in explained(release, "table1.combined.published-auc")


def test_explain_lists_ids_and_suggests_the_nearest(release):
    listed = explained(release, "table1.combined").splitlines()[2:]
    assert len(listed) == 6 and len(explained(release).splitlines()) > 500
    with pytest.raises(StudyError, match=r"nearest: table1\.combined\.auc,"):
        explained(release, "tabel1.combined.auc")


def test_the_commands_load_no_dagster():
    modules = ", ".join(
        f"topology_recovery.{m}" for m in ("cli.main", "review.diff", "review.verify")
    )
    script = f"import sys, {modules}; print({{'dagster', 'torch', 'mlflow'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_diff_tells_the_cause_from_what_followed(two_releases):
    old, new = two_releases.all_releases()
    text = compared(old, new, everything=True)
    assert "Settings\n  behavior.stages: 4 -> 3\n" in text
    assert "Root causes\n  stages: setting behavior.stages\n\n" in text
    assert "patterns follows stages" in text and "behavior_types" not in text
    users = Release(old).manifest["numbers"]["stages.4.users"]["value"]
    assert f"stages.4.users: {users} -> (absent)" in text
    assert re.search(r"stage_summaries: 3 rows removed; \d rows changed", text)
    assert "which --all shows" in compared(old, new) and "No difference" in compared(old, old)


def test_diff_names_files_models_and_libraries(release, tmp_path):
    def change(manifest):
        manifest["source_files"][0]["checksum"] = "0" * 64
        manifest["source_files"].append({"name": "RC_2021-01.zst", "checksum": "1" * 64})
        manifest["assets"]["embeddings"]["models"]["revision"] = "abc"
        manifest["assets"]["embeddings"] |= {"version": "new", "software": {"torch": "9.0"}}

    edit_manifest(later := writable_copy(release, tmp_path / "later"), change)
    text = compared(release, later)
    assert "changed  RC_2019-01.zst\n  added    RC_2021-01.zst" in text and "SYNTHETIC" in text
    assert re.search(r"embeddings.revision: \w+ -> abc", text) and "embeddings: its models" in text
    assert re.search(r"torch: \S+ -> 9.0", text)


def test_a_release_of_format_1_still_works(release, verified):
    with_ids = explained(release, "holdout.combined.auc")
    execute(release, "DROP TABLE holdout_predictions")
    page = release / "report.html"
    page.write_text(
        re.sub(r'<span class="number"[^>]*>|<code>[^<]*</code></span>', "", page.read_text())
    )

    def as_format_1(manifest):
        del manifest["numbers"], manifest["code"], manifest["tables"]["holdout_predictions"]
        manifest["files"] = {name: file_checksum(release / name) for name in manifest["files"]}
        manifest["format_version"] = 1

    edit_manifest(release, as_format_1)
    assert explained(release, "holdout.combined.auc") == with_ids
    failed, text = verified(release, "validation_metrics")
    assert not failed and "the temporal holdout's rows" in text
    page.write_text(page.read_text().replace("<td>about 215</td>", "<td>about 220</td>"))
    assert verified(release)[0] == ["checksum of report.html", "report against tables"]


def test_a_withdrawn_release_is_explained_and_compared_but_not_verified(shelf):
    old, new = shelf.all_releases()
    withdraw(old)
    text = explained(old, "stages.4.users")
    assert "was withdrawn at 2024-05-01" in text and "behavior.stages = 4" in text
    assert file_checksum(write_variables(shelf.folder / "v.csv")) in text
    assert "stages: setting behavior.stages" in compared(old, new)
    done = run_verify(old)
    assert done.exit_code == 1 and "WITHDRAWN" in done.stdout and "FAILED" not in done.stdout


def test_the_explorer_stops_serving_what_is_withdrawn_or_gone(shelf):
    old, new = shelf.all_releases()
    client = TestClient(create_app(Library.open(shelf.folder)), "http://127.0.0.1:8050")
    routes = [f"/api/{r.name}/{view}" for r in (old, new) for view in ("behavior", "validation")]
    assert all(client.get(route).status_code == 200 for route in routes)
    withdraw(new)
    assert all("a person asked" in client.get(route).json()["detail"] for route in routes[2:])
    assert [r["id"] for r in client.get("/api/releases").json()["releases"]] == [old.name]
    assert Library.open(shelf.folder).latest().folder == old
    shutil.rmtree(old)
    assert all("no longer" in client.get(route).json()["detail"] for route in routes[:2])
    for folder in (shelf.folder, new):
        with pytest.raises(StudyError, match="was withdrawn"):
            Library.open(folder)


@pytest.mark.parametrize("name", ["manifest.json", "results.duckdb"])
@pytest.mark.parametrize("content", [None, b"", b'{"format_version": 1}', b"\xff" * 20_000])
def test_a_damaged_file_is_named(shelf, name, content):
    path = shelf.all_releases()[-1] / name
    path.unlink()
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(StudyError, match=f"{name} is (missing|damaged)"):
        Library.open(path.parent).latest().table("patterns")
    if name == "results.duckdb":
        assert "FAILED" in [*verify.Verification(Release(path.parent)).lines()][-1]


def test_a_release_cannot_write_control_codes(release):
    def change(manifest):
        manifest["numbers"]["verdict"]["value"] = "\x1b[2J\x9b\nVerified"
        manifest["numbers"]["odd\x1b[2J"] = manifest["numbers"]["verdict"]

    edit_manifest(release, change)
    shown, refused = (cli("explain", release, wanted) for wanted in ("verdict", "oddd[2j"))
    assert r"verdict = \x1b[2J\x9b\nVerified" in shown.stdout
    assert refused.returncode == 1 and r"odd\x1b[2J" in refused.stderr
