"""Kills, a full disk, rivals for the study, and studies of other versions."""

import json
import re
import resource
import shutil
import subprocess

import duckdb
import pytest
from helpers import (
    COMMAND,
    cli,
    history,
    query,
    records,
    refresh,
    stored_study,
    write_dump,
    write_variables,
)
from kills import copy_of, kill_and_resume, run
from polars.testing import assert_frame_equal

from topology_recovery.digests import digest
from topology_recovery.errors import StudyError
from topology_recovery.operations.fits import import_fits
from topology_recovery.resources.warehouse.database import table_digest
from topology_recovery.resources.workspace import open_workspace
from topology_recovery.study import FORMAT_VERSION, Study


@pytest.fixture
def old(tmp_path):
    return stored_study(1, tmp_path / "old")


def assert_a_refresh_keeps(study, tables):
    """The stored studies come from another CPU, whose BLAS rounds the last digit its own way."""
    before = [query(study, f"FROM {name} ORDER BY ALL") for name in tables]
    refresh(study)
    for name, table in zip(tables, before, strict=True):
        after = query(study, f"FROM {name} ORDER BY ALL")
        assert_frame_equal(after, table, rel_tol=1e-12, abs_tol=1e-14)
    assert records(study)["embeddings"]["notes"]["texts encoded in this run"] == 0


def test_a_study_of_format_1_opens_whole_and_keeps_its_fits_and_vectors(old):
    before, fits = records(old), query(old, "SELECT asset, id FROM meta.fits ORDER BY 1")
    posts = query(old, "FROM raw_posts")
    assert "out of date" in cli("status", old.folder).stdout
    with open_workspace(old) as workspace, workspace.warehouse.connect() as connection:
        assert workspace.warehouse.pins()["format_version"] == str(FORMAT_VERSION)
        for record in (record for name, record in before.items() if name != "raw_posts"):
            for table, listed in record["tables"].items():
                assert table_digest(connection, table) == (listed["rows"], listed["digest"])
    assert query(old, "FROM raw_posts").drop("is_context").equals(posts)
    assert_a_refresh_keeps(old, ["cohort", "trajectories", "stages", "patterns"])
    assert query(old, "SELECT asset, id FROM meta.fits ORDER BY 1").equals(fits)
    assert cli("verify", old.all_releases()[0]).returncode == 0


def test_a_study_of_format_2_opens_whole_and_keeps_its_fits_and_safeguards(tmp_path):
    """It has a consent list, a pinned default period, and a release withdrawn by `forget`."""
    old, new = stored_study(2, tmp_path / "old"), Study.create(tmp_path / "new")
    fitted = "SELECT asset, id FROM meta.fits WHERE asset <> 'behavior_period' ORDER BY 1"
    fits = query(old, fitted)
    shutil.copy(old.settings_file, new.settings_file)
    shutil.copy(old.raw / "posts.json", new.raw)
    import_fits(new, old)
    assert query(new, fitted).equals(fits) and "out of date" in cli("status", old.folder).stdout
    away = old.forgotten_file.rename(tmp_path / "away")
    with pytest.raises(StudyError, match=r"forgotten\.txt is missing"):
        refresh(old)
    away.rename(old.forgotten_file)
    kept = ["raw_posts", "cohort", "trajectories", "topological_features", "stages"]
    assert_a_refresh_keeps(old, kept)
    assert query(old, fitted).equals(fits)
    assert [cli("verify", release).returncode for release in old.all_releases()] == [1, 0, 0]


def test_a_study_of_format_2_shows_by_its_digest_whether_it_had_a_consent_list(tmp_path):
    limited, open_to_all = (stored_study(2, tmp_path / name) for name in ("limited", "open"))
    for study in (limited, open_to_all):
        study.consent_file.unlink()
    with pytest.raises(StudyError, match=r"consent\.txt is gone"):
        refresh(limited, ["raw_posts"])
    stamps = dict(query(open_to_all, "SELECT file, stamp FROM cache.checksums").rows())
    forgotten = re.findall(r"user (\w+)", open_to_all.forgotten_file.read_text())
    record = records(open_to_all)["source_files"]
    record["lineage"]["files"] = digest([stamps, [], None, None, forgotten])  # as format 2 made it
    with duckdb.connect(open_to_all.warehouse) as connection:
        update = "UPDATE meta.assets SET record = ? WHERE asset = 'source_files'"
        connection.execute(update, [json.dumps(record)])
        connection.execute("INSERT INTO cache.checksums VALUES ('of a failed run', '0 0', '')")
    refresh(open_to_all, ["raw_posts"])
    assert query(open_to_all, "SELECT count(DISTINCT user_id) FROM raw_posts").item() == 6


def test_a_study_of_a_newer_format_is_refused_untouched(old):
    with duckdb.connect(old.warehouse) as connection:
        connection.execute("UPDATE meta.pins SET value = '99' WHERE name = 'format_version'")
    before = old.warehouse.read_bytes()
    with pytest.raises(StudyError, match=r"format version 99.*Upgrade"):
        refresh(old)
    assert old.warehouse.read_bytes() == before


@pytest.fixture(scope="module")
def waiting(tmp_path_factory):
    """A study with a release and new input, how long its refresh takes, and what that gives."""
    folder = tmp_path_factory.mktemp("faults")
    study = Study.create(folder / "study", {"behavior": {"variables": "v.csv"}})
    write_variables(study.folder / "v.csv", users=40, windows=10)
    refresh(study)
    write_variables(study.folder / "v.csv", users=44, windows=10)
    write_dump(study.raw / "a.zst", history("ann", posts=5))
    return study, *run(copy_of(study, folder / "undisturbed"))


@pytest.mark.parametrize("share", [0.2, 0.55, 0.85])
def test_a_kill_loses_nothing(waiting, tmp_path, share):
    study, seconds, expected = waiting
    assert kill_and_resume(copy_of(study, tmp_path / "study"), share * seconds) == expected


def test_a_full_disk_is_named_and_two_runs_at_once_then_finish_the_work(waiting, tmp_path):
    study, expected = copy_of(waiting[0], tmp_path / "study"), waiting[2]

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    failed = cli("run", study.folder, preexec_fn=no_room)
    assert (
        failed.returncode and "disk is full" in failed.stderr and "Traceback" not in failed.stderr
    )
    rival = subprocess.Popen([COMMAND, "run", study.folder], stdout=subprocess.DEVNULL)
    assert run(study)[1] == expected and rival.wait() == 0


def test_readers_do_not_stop_a_run(waiting, tmp_path):
    study, expected = copy_of(waiting[0], tmp_path / "study"), waiting[2]
    (first,) = study.all_releases()
    with duckdb.connect(first / "results.duckdb", read_only=True) as release:
        notebook = duckdb.connect(study.warehouse, read_only=True)
        runner = subprocess.Popen([COMMAND, "run", study.folder], stdout=subprocess.DEVNULL)
        with pytest.raises(subprocess.TimeoutExpired):
            runner.wait(2.5)
        notebook.close()
        assert runner.wait() == 0
        listed = json.loads((first / "manifest.json").read_text())["tables"]["stages"]
        assert table_digest(release, "stages") == (listed["rows"], listed["digest"])
    assert run(study)[1] == expected
