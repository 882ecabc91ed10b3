"""No command loses a user's files, and no run goes on from half of the input."""

import json
import os
import shutil

import dagster as dg
import duckdb
import polars as pl
import pytest
from helpers import (
    cli,
    comment,
    configure,
    history,
    ingest,
    query,
    refresh,
    stored_study,
    write_dump,
    write_variables,
)

from topology_recovery.cli.forget import forget
from topology_recovery.cli.operation_commands import prune
from topology_recovery.definitions import REFRESH, defs
from topology_recovery.digests import file_checksum
from topology_recovery.errors import StudyError
from topology_recovery.operations.export import export_table
from topology_recovery.operations.ratings import export_sequences
from topology_recovery.release.library import Library, open_release
from topology_recovery.study import STUDY_VARIABLE


@pytest.mark.parametrize(
    "name", ["raw/a.csv", "variables.csv", "link.csv", "../disk/b.csv", "labels.csv"]
)
def test_export_replaces_no_input(tmp_path, name):
    study = stored_study(1, tmp_path / "study")
    (tmp_path / "disk").mkdir()
    (study.raw / "linked").symlink_to(tmp_path / "disk")
    (study.folder / "link.csv").symlink_to(study.raw / "a.csv")
    (file := study.folder / name).write_text("author,body\nann,Hello\n")
    for source in (study.folder, *study.all_releases()):
        with pytest.raises(StudyError, match=r"among the inputs|no earlier export"):
            export_table(source, "stages", file)
    assert file.read_text() == "author,body\nann,Hello\n"


@pytest.mark.parametrize("name", ["stages.csv", "stages.parquet"])
def test_export_replaces_its_own_file(tmp_path, name):
    study = stored_study(1, tmp_path)
    for _ in range(2):
        export_table(study.folder, "stages", study.folder / name)
    stored = query(study, "SELECT count(*) FROM stages").item()
    assert duckdb.sql(f"SELECT count(*) FROM '{study.folder / name}'").fetchall() == [(stored,)]
    with pytest.raises(StudyError, match="among the inputs"):
        export_table(study.folder, "stages", study.raw / name)
    duckdb.sql(
        f"COPY (SELECT *, 1 AS coded FROM '{study.folder / name}') TO '{study.folder}/my-{name}'"
    )
    with pytest.raises(StudyError, match="no earlier export"):
        export_table(study.folder, "stages", study.folder / f"my-{name}")


def test_a_copied_release_is_never_taken_for_the_latest(tmp_path):
    study = stored_study(2, tmp_path)
    _, latest = study.all_releases()
    copies = [
        shutil.copytree(latest, study.releases / name)
        for name in ("0001-x-submitted", f"{latest.name} (copy)")
    ]
    assert Library.open(study.folder).latest().folder == latest == open_release(study.folder).folder
    prune(study.folder, keep=1, yes=True)
    assert all((folder / "results.duckdb").exists() for folder in (latest, *copies))


def test_an_unmounted_folder_stops_the_run_until_the_loss_is_confirmed(
    study, tmp_path, monkeypatch
):
    (disk := tmp_path / "disk").mkdir()
    (study.raw / "more").symlink_to(disk)
    write_dump(study.raw / "a.json", history("ann", 100))
    write_dump(disk / "b.json", history("bob", 5))
    ingest(study)
    (disk / "b.json").unlink()
    refused = cli("run", study.folder)
    assert refused.returncode == 1 and "lost 5 of the study's 105 posts" in refused.stderr
    assert len(query(study, "FROM cache.file_posts")) == 105 and not study.all_releases()
    monkeypatch.setenv(STUDY_VARIABLE, str(study.folder))
    defs.resolve_job_def(REFRESH).execute_in_process(
        asset_selection=[dg.AssetKey("source_files")],
        run_config={"resources": {"study": {"config": {"accept_loss": True}}}},
    )
    assert len(query(study, "FROM cache.file_posts")) == 100


def test_only_a_large_loss_of_posts_needs_confirming(study):
    posts = history("ann", 100)
    write_dump(study.raw / "a.json", posts)
    ingest(study)
    (study.raw / "a.json").unlink()
    write_dump(study.raw / "b.zst", posts[:95])
    ingest(study)
    write_dump(study.raw / "b.zst", posts[:50])
    with pytest.raises(StudyError, match="--accept-loss"):
        ingest(study)
    assert cli("run", study.folder, "--accept-loss", "--select", "raw_posts").returncode == 0
    assert len(query(study, "FROM raw_posts")) == 50


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_file_may_be_edited_but_not_replaced_by_other_posts(study, has_ids):
    def save(posts):
        table = pl.DataFrame(posts)
        (table if has_ids else table.drop("id")).write_csv(study.raw / "export.csv")
        ingest(study)

    save(history("ann", 20))
    save(history("ann", 20, body="Corrected throughout, number {}."))
    with pytest.raises(StudyError, match="lost 20 of the study's 20 posts"):
        save(history("bob", 25))


def test_a_file_of_variables_that_was_cut_short_needs_confirming_too(study):
    configure(study, behavior={"variables": "v.csv"})
    write_variables(study.folder / "v.csv", users=30, windows=2)
    refresh(study, ["behavior_groups"])
    write_variables(study.folder / "v.csv", users=15, windows=2)
    with pytest.raises(StudyError, match="lost 15 of its 30 users"):
        refresh(study, ["behavior_groups"])
    refresh(study, ["behavior_groups"], accept_loss=True)
    study.consent_file.write_text("u0\n")
    refresh(study, ["behavior_groups"])
    assert len(query(study, "FROM behavior_groups")) == 1


def test_a_file_edited_in_place_is_read_again(study):
    path = write_dump(study.raw / "a.json", [comment("a", body="A good day.")])
    ingest(study)
    before = path.stat()
    write_dump(path, [comment("a", body="A hard day.")])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    ingest(study)
    assert query(study, "SELECT text FROM raw_posts").item() == "A hard day."
    assert query(study, "SELECT checksum FROM source_files").item() == file_checksum(path)


def test_export_spares_a_linked_list_and_stays_out_of_git(tmp_path):
    study = stored_study(1, tmp_path / "study")
    (signed := tmp_path / "signed.csv").write_text("ann\n")
    study.consent_file.symlink_to(signed)
    with pytest.raises(StudyError, match="among the inputs"):
        export_table(study.folder, "stages", signed)
    with pytest.raises(StudyError, match="among the inputs"):
        export_sequences(study, study.raw / "raters", 5)
    (rules := study.folder / ".gitignore").write_text("*.pyc\n")
    export_table(study.folder, "stages", study.folder / "stages.csv")
    assert "/stages.csv" in rules.read_text().split()


def test_prune_spares_a_linked_release_and_a_copy_with_a_date(tmp_path):
    study = stored_study(2, tmp_path / "study")
    _, latest = study.all_releases()
    copy = shutil.copytree(latest, study.releases / "0001-20250115")
    (link := study.releases / "0000-0123abcd").symlink_to(shutil.copytree(latest, tmp_path / "old"))
    prune(study.folder, keep=1, yes=True)
    assert all((folder / "results.duckdb").exists() for folder in (copy, link, latest))


def test_a_loss_is_still_refused_after_forgetting_whom_its_folder_names(study, tmp_path):
    (study.raw / "bob_archive").mkdir()
    write_dump(study.raw / "a.json", history("ann", 20) + history("bob"))
    lost = write_dump(study.raw / "bob_archive" / "b.json", history("cat", 20))
    ingest(study)
    lost.unlink()
    forget(study, "bob", yes=True)
    with pytest.raises(StudyError, match=r"lost 20 .*\[forgotten\]_archive"):
        ingest(study)


def test_without_a_warehouse_the_latest_release_shows_the_loss(tmp_path):
    study = stored_study(2, tmp_path)
    study.warehouse.unlink()
    lines = (file := study.raw / "posts.json").read_text().splitlines(keepends=True)
    file.write_text("".join(lines[:30]))
    with pytest.raises(StudyError, match="posts of the latest release"):
        ingest(study)
    file.write_text("".join(lines[1:]))
    study.consent_file.write_text("nobody\n" + json.loads(lines[1])["author"])
    (study.all_releases()[0] / "manifest.json").unlink()
    ingest(study)  # a list is the user's own choice


def test_variables_that_lose_half_of_their_windows_are_refused(study):
    configure(study, behavior={"variables": "v.csv"})
    write_variables(study.folder / "v.csv", users=6, windows=8)
    refresh(study, ["behavior_variables"])
    write_variables(study.folder / "v.csv", users=6, windows=4)
    with pytest.raises(StudyError, match="lost 24 of its 48 windows"):
        refresh(study, ["behavior_variables"])


def test_a_name_that_is_no_text_is_named(study):
    write_dump(study.raw / os.fsdecode(b"caf\xe9.json"), history("ann"))
    with pytest.raises(StudyError, match=r"raw/caf\?\.json cannot be read as UTF-8"):
        ingest(study)
    (study.raw / os.fsdecode(b"caf\xe9.json")).unlink()
    refused = cli("forget", study.folder, os.fsdecode(b"jos\xe9"), "--yes")
    assert refused.stderr.startswith("Error: An argument is not in this locale's encoding")
