import json
import os
import time
from datetime import date

import pytest
from helpers import comment, computed_by, configure, history, query, records, refresh, write_dump

from topology_recovery.assets.topology.embeddings import trajectory_encoder
from topology_recovery.errors import StudyError
from topology_recovery.resources.warehouse import passes
from topology_recovery.resources.workspace import open_workspace
from topology_recovery.text.network import Network


def test_an_empty_raw_folder_says_where_files_go(study):
    with pytest.raises(StudyError, match=f"Put Reddit dump files .* in {study.raw}"):
        refresh(study)
    (study.raw / "README.md").write_text("notes")
    with pytest.raises(StudyError, match="holds Reddit posts"):
        refresh(study, ["raw_posts"])


def test_files_are_read_once_and_only_changed_months_are_written(study, monkeypatch):
    reads, read_posts = [], passes.read_posts
    monkeypatch.setattr(
        passes, "read_posts", lambda s, *a: reads.append(s.name) or read_posts(s, *a)
    )
    write_dump(study.raw / "a.zst", [comment(f"c{m}", day=f"2020-0{m}-10") for m in (1, 2, 3)])
    refresh(study, ["raw_posts"])
    extra = write_dump(
        study.raw / "b.gz", [comment("d", day="2020-02-11"), comment("e", day="2020-04-01")]
    )
    refresh(study, ["raw_posts"])
    assert reads == ["a.zst", "b.gz"]
    assert (
        records(study)["raw_posts"]["notes"]["months written"],
        len(query(study, "FROM raw_posts")),
    ) == (2, 5)
    extra.unlink()
    refresh(study, ["raw_posts"])
    assert query(study, "SELECT post_id FROM raw_posts ORDER BY 1")["post_id"].to_list() == [
        "c1",
        "c2",
        "c3",
    ]
    assert query(study, "SELECT count(*) FROM cache.file_posts").item() == 3
    os.utime(study.raw / "a.zst", (0, 0))
    assert computed_by(study, lambda: refresh(study, ["raw_posts"])) == set()


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_copies_of_a_post_are_one_row_and_real_text_wins(study, names):
    write_dump(
        study.raw / f"{names[0]}.json", [comment("x", "[deleted]", "2020-02-01", "[removed]")]
    )
    twin = {"id": "x", "title": "Same id, other kind", "created_utc": 1580515200}
    write_dump(
        study.raw / f"{names[1]}.json", [comment("x", day="2020-01-31", body="Hi")] * 2 + [twin]
    )
    refresh(study, ["raw_posts"])
    assert query(
        study, "SELECT text, user_id NOT NULL, month FROM raw_posts ORDER BY kind"
    ).rows() == [
        ("Hi", True, date(2020, 1, 1)),
        ("Same id, other kind", False, date(2020, 2, 1)),
    ]


def test_months_are_utc_in_any_time_zone(study, monkeypatch):
    write_dump(
        study.raw / "a.json",
        [comment("a", day="2020-01-31T23:59:59"), comment("b", day="2020-02-01")],
    )
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Pacific/Auckland")
        time.tzset()
        refresh(study, ["raw_posts"])
    time.tzset()
    assert query(study, "SELECT month(month) AS m FROM raw_posts ORDER BY post_id")[
        "m"
    ].to_list() == [1, 2]


def test_a_truncated_file_fails_by_name_and_changes_nothing(study):
    write_dump(study.raw / "a.json", [*history("ann"), b"{oops"])
    refresh(study, ["raw_posts"])
    assert query(study, "FROM rejected_lines").rows() == [("a.json", 11, "not valid JSON")]
    before = records(study), query(study, "FROM raw_posts").rows()
    write_dump(study.raw / "b.json", history("bob"))
    broken = write_dump(study.raw / "c.zst", history("cy", posts=5000))
    broken.write_bytes(broken.read_bytes()[:-100])
    with pytest.raises(StudyError, match=r"c\.zst is truncated"):
        refresh(study, ["raw_posts"])
    assert (records(study), query(study, "FROM raw_posts").rows()) == before


def test_each_cohort_rule_removes_its_own(study):
    german = "Heute war ich lange im Wald spazieren und habe über vieles nachgedacht, Nummer {}."
    authors = [
        history("kept", days=90),
        history("HelperBot"),
        history("listed"),
        [*history("few", posts=9), comment("gone", "few", body="[removed]")],
        history("brief", days=89),
        history("german", body=german),
        history("[deleted]"),
    ]
    write_dump(study.raw / "a.json", [post for posts in authors for post in posts])
    study.bots_file.write_text("# known bots\nu/Listed\n")
    refresh(study, ["cohort"])
    assert query(study, "SELECT post_count, span_days FROM cohort").rows() == [(10, 90)]
    assert query(study, "FROM cohort_flow")["removed"].to_list() == [2, 1, 1, 1]


def test_encoding_resumes_from_its_checkpoints(study, tiny_bert, monkeypatch):
    configure(study, encoder={"model": str(tiny_bert), "max_tokens": 32, "precision": "fp32"})
    write_dump(study.raw / "a.json", history("ann", posts=2500) + history("bob", posts=2500))
    with open_workspace(study) as workspace:
        trajectory_encoder(workspace)  # tries the model, which is not to be counted
    seen, run = [], Network._run

    def failing_once(self, windows):
        if seen == [1024]:
            seen.append(0)
            raise StudyError("power cut")
        seen.append(len(windows.token_counts))
        return run(self, windows)

    monkeypatch.setattr(Network, "_run", failing_once)
    with pytest.raises(StudyError, match="power cut"):
        refresh(study, ["embeddings"])
    refresh(study, ["embeddings"])
    assert sum(seen) == query(study, "SELECT count(*) FROM cache.vectors").item() == 2500
    assert len(query(study, "FROM embeddings")) == 5000


def test_a_frozen_projection_moves_no_old_post(study, tiny_bert):
    topology = {"seeds": 2, "freeze_at_texts": 0}
    configure(study, encoder={"model": str(tiny_bert)}, topology=topology)
    write_dump(study.raw / "a.json", history("ann", posts=200))
    refresh(study, ["trajectories"])
    before = query(study, "FROM trajectories")
    write_dump(
        study.raw / "b.json", history("bob", posts=300, body="Zebras quiz my very big fox, {}")
    )
    refresh(study, ["trajectories"])
    after = query(study, "FROM trajectories")
    assert len(after) == 1000 and after.join(before, "user_id", how="semi").equals(before)
    assert "refit" in records(study)["trajectories"]["warnings"]["no_drift"]
    with open_workspace(study) as workspace:
        workspace.discard_fits()
    refresh(study, ["trajectories"])
    assert len(query(study, "FROM projection")) == 1000
    assert not records(study)["trajectories"]["warnings"]


def test_a_tiny_corpus_gives_a_release_that_says_what_is_missing(study, capsys):
    write_dump(study.raw / "u_secret_name_comments.jsonl", history("ann"))
    release = refresh(study)
    assert not any(b"secret_name" in path.read_bytes() for path in release.iterdir())
    reason = json.loads((release / "manifest.json").read_text())["assets"]["trajectories"][
        "shortfall"
    ]
    assert "10 distinct texts" in reason and "needs 30" in reason
    assert reason in capsys.readouterr().out and reason in (release / "report.html").read_text()
    assert query(study, "FROM topological_features").is_empty()
