"""Nothing of a person reaches what is shared, and nothing stays once they are forgotten."""

import json
import shutil
import stat

import polars as pl
import pytest
from helpers import cli, comment, configure, history, query, records, write_dump, write_variables

from topology_recovery.cli.forget import forget
from topology_recovery.cli.run import refresh
from topology_recovery.errors import StudyError
from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.resources import erasure
from topology_recovery.resources.tracking import Tracking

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
