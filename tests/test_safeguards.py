"""What protects people holds, or the run stops, when a file is lost or written another way."""

import shutil
import stat
import subprocess

import pytest
from helpers import authors, configure, history, ingest, query, records, refresh, write_dump

from topology_recovery.cli.forget import forget
from topology_recovery.errors import StudyError
from topology_recovery.ingest.name_lists import spellings
from topology_recovery.study import Study

PEOPLE = ["ann", "bob", "cat", "dave", "eve"]


def add_posts(study):
    write_dump(study.raw / "a.json", [post for name in PEOPLE for post in history(name, 3)])
    return study


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    ingest(study := add_posts(Study.create(tmp_path_factory.mktemp("safeguards") / "study")))
    forget(study, "bob", yes=True)
    ingest(study)
    return study


@pytest.fixture
def without_bob(template, tmp_path):
    return Study.open(shutil.copytree(template.folder, tmp_path / "study"))


@pytest.mark.parametrize(
    ("lost", "message"),
    [
        (["secret.key"], "secret.key is missing"),
        (["secret.key", "warehouse.duckdb"], "secret.key is missing"),
        (["forgotten.txt", "warehouse.duckdb"], "forgotten.txt is missing"),
    ],
)
def test_no_lost_file_lets_a_forgotten_person_back(without_bob, lost, message):
    for name in lost:
        (without_bob.folder / name).unlink()
    with pytest.raises(StudyError, match=message) as refusal:
        ingest(without_bob)
    assert "backup" in str(refusal.value)
    assert without_bob.key_file.exists() == ("secret.key" not in lost)


def test_another_key_is_refused_even_without_a_warehouse(without_bob):
    without_bob.key_file.write_text("ab" * 32)
    without_bob.warehouse.unlink()
    with pytest.raises(StudyError, match="not the key"):
        ingest(without_bob)
    without_bob.safeguards_file.unlink()
    with pytest.raises(StudyError, match="under another secret"):
        ingest(without_bob)


def test_a_study_with_no_release_and_nobody_forgotten_can_start_under_a_new_key(study):
    ingest(add_posts(study))
    study.key_file.unlink()
    study.warehouse.unlink()
    ingest(study)
    assert authors(study, PEOPLE) == PEOPLE


@pytest.mark.parametrize("damage", [lambda p: p.unlink(), lambda p: p.write_text("")])
def test_a_lost_list_of_the_forgotten_is_put_back(without_bob, damage):
    before = without_bob.forgotten_file.read_text()
    damage(without_bob.forgotten_file)
    ingest(without_bob)
    assert without_bob.forgotten_file.read_text() == before
    assert authors(without_bob, PEOPLE) == ["ann", "cat", "dave", "eve"]


def test_a_name_typed_into_the_list_of_the_forgotten_is_not_passed_over(without_bob):
    without_bob.forgotten_file.write_text(without_bob.forgotten_file.read_text() + "ann\n")
    with pytest.raises(StudyError, match="not written by `forget`"):
        ingest(without_bob)


def test_a_consent_list_is_never_lost_in_silence(study):
    add_posts(study).consent_file.symlink_to("/nowhere/consent.txt")
    with pytest.raises(StudyError, match=r"consent.txt is no file"):
        ingest(study)
    study.consent_file.unlink()
    study.consent_file.write_text("ann\n")
    ingest(study)
    study.consent_file.unlink()
    for _ in range(2):
        with pytest.raises(StudyError, match=r"consent.txt is gone"):
            ingest(study)
        assert authors(study, PEOPLE) in (["ann"], [])
        study.warehouse.unlink()
    configure(study, ingest={"without_consent": True})
    ingest(study)
    assert authors(study, PEOPLE) == PEOPLE


def test_a_consent_list_under_a_near_name_stops_the_run(study):
    (add_posts(study).folder / "Consent.txt.txt").write_text("ann\n")
    with pytest.raises(StudyError, match="looks like a consent list"):
        ingest(study)


@pytest.mark.parametrize(
    "line",
    [
        "bob # signed 3 May",
        "@bob",
        "/u/bob/",
        "https://www.reddit.com/user/bob/comments/?sort=new",
        "<https://old.reddit.com/u/bob>",
        '- "bob",',
        "[Bob](https://reddit.com/u/bob)",
    ],
)
def test_a_name_is_read_as_people_write_it(line):
    assert spellings(line)[0] == "bob"


@pytest.mark.parametrize(
    "line", ["bob, withdrew", "WITHDREW: https://reddit.com/user/bob", "reddit.com/u/bob/,withdrew"]
)
def test_a_line_with_further_words_names_nobody(line):
    assert "bob" not in spellings(line)


def test_lines_that_match_no_author_are_counted_and_admit_nobody(study):
    lines = ["# Wave 1", "bob # signed 3 May", "@Dave", "reddit.com/u/eve", "cat, withdrew", "zed"]
    add_posts(study).consent_file.write_text("\n".join(lines))
    ingest(study)
    assert authors(study, PEOPLE) == ["bob", "dave", "eve"]
    warning = records(study)["source_files"]["warnings"]["lists_match"]
    assert "2 of 5 (line 5, 6)" in warning and "zed" not in warning
    forget(study, "https://www.reddit.com/user/Dave/", yes=True)
    assert authors(study, PEOPLE) == ["bob", "eve"]


@pytest.mark.parametrize("rules", [None, "*.pyc", "*\n!*/\n!*.txt\n!*.csv\n!*.json\n!secret.key\n"])
def test_git_is_offered_nothing_private(tmp_path, rules):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    if rules:
        (tmp_path / ".gitignore").write_text(rules)
    study = add_posts(Study.create(tmp_path, {"behavior": {"variables": "my data.csv"}}))
    (tmp_path / "my data.csv").write_text("user,group,window,depression\nann,recovery,0,1\n")
    study.consent_file.write_text("ann\nbob\n")
    refresh(study, ["source_files"])
    forget(study, "bob", yes=True)
    command = ["git", "ls-files", "--others", "--exclude-standard"]
    offered = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout.split()
    assert {*offered} <= {".gitignore", "phrases.txt", "study.toml"}
    assert (tmp_path / ".gitignore").read_text().startswith(rules or "#")
    assert stat.S_IMODE(study.dagster_home.stat().st_mode) == 0o700
    assert len(query(study, "FROM cache.file_posts")) == 3
