"""Nothing of a person reaches what is shared, and nothing stays once they are forgotten."""

import json
import shutil
import stat

import dagster as dg
import polars as pl
import pytest
from helpers import (
    authors,
    cli,
    comment,
    computed_by,
    configure,
    history,
    ingest,
    query,
    records,
    refresh,
    stored_study,
    write_dump,
    write_variables,
)

from topology_recovery.cli.forget import forget
from topology_recovery.errors import StudyError
from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.resources.tracking.store import Tracking
from topology_recovery.resources.warehouse import erasure

NAME, ID, PHRASE = "Quillfeather_77", "zq9planted", "my heliotrope zeppelin"
PLANTED = [NAME, NAME.lower(), ID, PHRASE]


def found_in(*places):
    files = [f for place in places for f in [place, *place.rglob("*")] if f.is_file()]
    assert files
    return {
        (mark, file.name)
        for file in files
        for mark in PLANTED
        if mark.encode() in file.read_bytes()
    }


def plant(study):
    theirs = history(NAME, 12, body=f"I was out walking with {PHRASE} again today, number {{}}.")
    theirs = [post | {"id": f"{ID}{n}"} for n, post in enumerate(theirs)]
    reply = comment("reply", "stranger", body=f"Well said, u/{NAME}", parent_id=f"t1_{ID}0")
    write_dump(study.raw / "planted.json", [*theirs, reply])
    write_dump(study.raw / "later copy.json", [theirs[1] | {"author": "[deleted]"}])
    return Pseudonyms(study.key()).of(NAME)


def test_forgetting_a_person(demo_copy, capsys):
    study, user = demo_copy, plant(demo_copy)
    refresh(study)
    clean, holding = study.all_releases()
    assert not found_in(study.releases, study.dagster_home, study.mlflow_home)
    assert {mark for mark, _ in found_in(study.warehouse)} >= {ID}
    for private in (study.warehouse, study.key_file):
        assert stat.S_IMODE(private.stat().st_mode) == 0o600
    others = query(study, f"FROM trajectories WHERE user_id <> '{user}'")
    hashes = query(study, f"SELECT text_hash FROM embeddings WHERE user_id = '{user}'")

    asked = cli("forget", study.folder, f"u/{NAME}", input="")
    assert asked.returncode and "their 12 posts" in asked.stdout and holding.name in asked.stdout
    assert "raw/" in asked.stdout and not study.forgotten_file.exists()
    forget(study, NAME.upper(), yes=True)

    def check_erased():
        everything = [path for path in study.folder.iterdir() if path != study.raw]
        assert not found_in(*everything) and user.encode() not in study.warehouse.read_bytes()
        for table in ("cache.vectors", "cache.scores", "projection"):
            assert (
                query(study, f"SELECT text_hash FROM {table}").join(hashes, "text_hash").is_empty()
            )
        assert query(study, "FROM trajectories").equals(others)
        reply = query(study, "SELECT text, parent_id FROM raw_posts WHERE post_id = 'reply'")
        assert reply.rows() == [("Well said, u/someone", None)]

    check_erased()
    assert Tracking(study, 0).count_models() == 0
    assert sorted(f.name for f in holding.iterdir()) == [
        "manifest.json",
        "report.html",
        "withdrawn.json",
    ]
    assert (clean / "results.duckdb").exists()
    latest = refresh(study)
    check_erased()
    assert records(study)["embeddings"]["notes"]["texts encoded in this run"] == 0
    assert json.loads((latest / "manifest.json").read_text())["tables"]["cohort"]["rows"] == 216
    shutil.copy(study.raw / "planted.json", study.raw / "again.json")
    shutil.copy(study.raw / "later copy.json", study.raw / "again too.json")
    refresh(study, ["raw_posts"])
    check_erased()
    assert records(study)["raw_posts"]["notes"]["months written"] == 0


def test_a_forget_that_was_cut_short_is_finished_by_the_next_run(study, monkeypatch):
    plant(study)
    (study.raw / "planted.json").rename(named := study.raw / f"u_{NAME}_comments.json")
    refresh(study, ["raw_posts"])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(erasure.Warehouse, "rewrite", lambda _: 1 / 0)
        forget(study, NAME, yes=True)
    named.rename(study.raw / "planted.json")
    refresh(study, ["raw_posts"])
    assert not found_in(study.warehouse) and len(query(study, "FROM raw_posts")) == 1


def test_ready_made_variables_obey_forget_and_consent(study):
    configure(study, behavior={"variables": "v.csv"})
    write_variables(study.folder / "v.csv", users=6, windows=4)
    refresh(study, ["behavior_variables"])
    forget(study, Pseudonyms(study.key()).of("u1"), yes=True)
    study.consent_file.write_text("u0\nu1\nu2\n")
    refresh(study, ["behavior_variables"])
    stored = query(study, "FROM behavior_variables").select(pl.col("user_id").unique())
    assert set(stored["user_id"]) == set(map(Pseudonyms(study.key()).of, ["u0", "u2"]))
    study.consent_file.write_text("u1\n")
    with pytest.raises(StudyError, match="Nobody"):
        refresh(study, ["behavior_variables"])


def test_a_mistyped_name_changes_nothing(study, capsys):
    plant(study)
    ingest(study)
    (model := study.mlflow_home / "artifacts/validation/1/artifacts/model").mkdir(parents=True)
    before = study.warehouse.read_bytes()
    refused = cli("forget", study.folder, NAME + "x", "--yes")
    assert refused.returncode == 1 and "Check the spelling" in refused.stderr
    assert study.warehouse.read_bytes() == before and not study.forgotten_file.exists()
    forget(study, "newcomer", yes=True, in_advance=True)
    write_dump(study.raw / "new.json", history("newcomer"))
    ingest(study)
    assert model.exists() and authors(study, ["newcomer", NAME]) == [NAME]
    for _ in range(2):
        forget(study, NAME, yes=True)
    assert not model.exists() and capsys.readouterr().out.endswith("forgotten already.\n")


def test_a_profile_page_never_names_its_owner(study):
    user = Pseudonyms(study.key()).of(NAME)
    posts = [
        comment(f"v{n}m{month}", f"visitor{n}", f"2020-{month:02}-15", subreddit=community)
        for n in range(5)
        for month, community in enumerate(["depression"] * 6 + [f"u_{NAME}"] * 6, 1)
    ]
    write_dump(study.raw / "a.json", posts)
    configure(study, behavior={"year": 2020, "min_posts_per_month": 1})
    refresh(study, ["behavior_groups"])
    assert query(study, "FROM recovery_destinations").rows() == [("u_someone", 5)]
    forget(study, NAME, yes=True)
    for _ in range(2):
        assert user.encode() not in study.warehouse.read_bytes()
        assert len(query(study, "FROM raw_posts WHERE community = 'u_someone'")) == 30
        ingest(study)


def test_a_release_that_names_a_profile_loses_it_wherever_it_was_copied(tmp_path):
    study = stored_study(2, tmp_path)
    user, (_, whole) = Pseudonyms(study.key()).of(NAME), study.all_releases()
    copy = shutil.copytree(whole, study.releases / "sent" / "to the journal")
    for name in ("report.html", "manifest.json"):
        (copy / name).write_text((copy / name).read_text().replace("Included", f"u_{user}"))
    forget(study, NAME, yes=True)
    assert sorted(file.name for file in copy.iterdir()) == ["manifest.json", "withdrawn.json"]
    assert user not in (copy / "manifest.json").read_text() and (whole / "results.duckdb").exists()
    verified = cli("verify", copy).stdout
    assert "WITHDRAWN" in verified and "FAILED" not in verified


def test_a_name_in_the_path_of_a_failed_file_leaves_dagsters_history(study):
    plant(study)
    ingest(study)
    (study.raw / f"{NAME}_comments.zst").write_bytes(b"")
    with pytest.raises(StudyError, match=NAME):
        ingest(study)
    (log := study.dagster_home / "ui.log").write_text(f"Failure: {NAME}_comments.zst\n")
    assert len(found_in(study.dagster_home)) > 1
    forget(study, NAME, yes=True)
    assert not found_in(study.dagster_home) and log.read_text().startswith("Failure")
    with pytest.raises(StudyError, match=r"\[forgotten\]_comments.zst"):
        ingest(study)
    assert not found_in(study.dagster_home)
    with dg.DagsterInstance.from_config(str(study.dagster_home)) as instance:
        assert [run.is_success for run in instance.get_runs()] == [False, True]


def test_notes_on_a_person_go_and_others_stay(study):
    user = plant(study)
    ingest(study)
    notes = [
        {"id": "short id", "text": f"{user[:8].upper()} loops.", "view": "tab=cohort"},
        {"id": "name", "text": f"Ask about u/{NAME}.", "view": "tab=cohort"},
        {"id": "page", "text": "A wide loop.", "view": f"tab=person&user={user}"},
        {
            "id": "other",
            "text": f"{NAME}_too is another person.",
            "view": f"tab=stages&user={user}&group=a",
        },
    ]
    (path := study.folder / "notes.json").write_text(json.dumps(notes))
    forget(study, user[:8], yes=True)
    assert json.loads(path.read_text()) == [notes[3] | {"view": "tab=stages&group=a"}]


def test_later_posts_do_not_come_back_as_copies_under_deleted(study):
    write_dump(study.raw / "a.json", history("ann") + history(NAME, 2))
    ingest(study)
    forget(study, NAME, yes=True)
    later = comment(ID, NAME, "2020-06-01", PHRASE)
    reply = comment("reply", "ann", "2020-06-02", parent_id=f"t1_{ID}")
    write_dump(study.raw / "b.json", [later | {"author": "[deleted]"}, reply])
    ingest(study)
    write_dump(study.raw / "c.json", [later])  # only now is it known to be theirs
    (unreadable := study.releases / "0001-0123abcd").mkdir(parents=True)
    (unreadable / "results.duckdb").write_text("No release needs searching for posts alone.")
    refresh(study, ["cohort"])
    assert not found_in(study.warehouse) and len(query(study, "FROM raw_posts")) == 11
    assert not computed_by(study, lambda: refresh(study, ["cohort"]))


def test_a_short_id_is_found_in_a_release_when_the_warehouse_is_gone(tmp_path):
    study = stored_study(2, tmp_path)
    user = query(study, "SELECT min(user_id) FROM cohort").item()
    study.warehouse.unlink()
    with pytest.raises(StudyError, match="Check the spelling"):
        forget(study, "0123abcd", yes=True)
    forget(study, user[:8], yes=True)
    assert user in study.forgotten_file.read_text()
    assert not list(study.releases.rglob("results.duckdb"))


def test_a_linked_warehouse_is_erased_where_it_lies(study, tmp_path):
    plant(study)
    ingest(study)
    elsewhere = study.warehouse.rename(tmp_path / "big.db")
    study.warehouse.symlink_to(elsewhere)
    forget(study, NAME, yes=True)
    ingest(study)
    assert study.warehouse.is_symlink() and not found_in(elsewhere)
    elsewhere.unlink()
    with pytest.raises(StudyError, match="a link to one that is not there"):
        ingest(study)


def test_every_spelling_of_an_author_is_forgotten_and_no_longer_name(study):
    spelled = ["bob", "@bob", "/user/bob", "https://www.reddit.com/user/bob/", "eve_adams"]
    posts = [comment(f"post{n}", author) for n, author in enumerate(spelled)]
    write_dump(study.raw / "export_eve_adams.json", posts)
    ingest(study)
    with pytest.raises(StudyError, match="Check the spelling"):
        forget(study, "eve", yes=True)
    forget(study, "@bob", yes=True)
    ingest(study)
    write_dump(study.raw / "later.json", [comment("later", "https://reddit.com/u/Bob")])
    ingest(study)
    assert query(study, "SELECT post_id FROM raw_posts").rows() == [("post4",)]


def test_a_database_of_ones_own_that_holds_them_is_named(tmp_path, capsys):
    study = stored_study(2, tmp_path)
    copy = shutil.copy(study.all_releases()[-1] / "results.duckdb", study.releases / "sent.duckdb")
    forget(study, query(study, "SELECT min(user_id) FROM cohort").item(), yes=True)
    assert f"{copy} holds them too" in capsys.readouterr().out
