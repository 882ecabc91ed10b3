import csv

import polars as pl
import pytest
from helpers import comment, history, query, refresh, write_dump

from topology_recovery.errors import StudyError
from topology_recovery.operations.ratings import export_sequences, import_ratings
from topology_recovery.validation.annotation import without_identifiers
from topology_recovery.validation.proxies import behavioral_proxies

POST = "Thanks u/helper, see https://example.org or <b>write</b> to me@example.org on day {}."


@pytest.fixture
def labelled(study):
    """Twenty users, of whom the first eight report improvement in their last post."""
    posts = []
    for user in range(20):
        posts += history(f"user{user}x", body=POST)
        posts[-1]["body"] += " I'm feeling better." * (user < 8)
    write_dump(study.raw / "a.json", posts)
    return study


def measures(study):
    refresh(study, ["proxies"])
    return {row["measure"]: row for row in query(study, "FROM proxies").to_dicts()}


def test_behavioural_proxies_on_paper():
    posts = pl.DataFrame({"user_id": "a", "day": [0, 10, 50, 100], "replies": [0, 1, 2, 5]})
    assert behavioral_proxies(posts).row(0) == ("a", -0.5, 2, 4)
    assert behavioral_proxies(posts.with_columns(replies=0)).row(0) == ("a", -0.5, None, None)


def test_identifiers_are_removed():
    text = "ask u/0123abcd or @someone, a.b@example.org, example.com/me, +1 (555) 010-9999 in 2020"
    assert without_identifiers(text) == "ask [name] or [name], [e-mail], [link] [number] in 2020"


def test_deleted_accounts_leave_the_cohort_and_become_controls(labelled):
    assert set(measures(labelled)) == {"share improved", "kappa: posting rate fell"}
    labelled.deleted_accounts_file.write_text("\n".join(f"USER{n}x" for n in (0, 10, 11, 12, 99)))
    rows_by_measure = measures(labelled)
    assert rows_by_measure["share improved: deleted accounts"]["estimate"] == 1 / 4
    assert rows_by_measure["share improved: cohort"]["estimate"] == 7 / 16
    assert rows_by_measure["odds ratio"]["estimate"] == pytest.approx((1 / 3) / (7 / 9))


def test_sequences_go_out_blank_and_ratings_come_back(labelled, tmp_path):
    export_sequences(labelled, out := tmp_path / "out", count=10)
    page = (out / "PRIVATE-sequences.html").read_text()
    assert not any(secret in page for secret in ("user0", "helper", "example.org", "<b>", "u/"))
    sequences = {part.split("<")[0]: "feeling better" in part for part in page.split("<h2>")[1:]}
    assert sum(sequences.values()) == 5 and len(sequences) == 10
    assert not any(user in page for user in query(labelled, "FROM cohort")["user_id"])
    with pytest.raises(StudyError, match="has no rating"):
        import_ratings(labelled, [out / "ratings.csv"])

    files = []
    for rater in "abc":  # the third rater always disagrees, and is outvoted
        files.append(out / f"{rater}.csv")
        with files[-1].open("w", newline="") as stream:
            rows = [
                (s, rater, "Improvement" if yes != (rater == "c") else "stagnation")
                for s, yes in sequences.items()
            ]
            csv.writer(stream, delimiter=";").writerows([("Sequence", "Rater", "Rating"), *rows])
    import_ratings(labelled, files[:2])
    import_ratings(labelled, files[1:])
    # Later posts change the labels, but not those of what the raters read.
    write_dump(
        labelled.raw / "b.json",
        [comment(f"n{u}-{n}", f"user{u}x", "2020-09-01") for u in range(20) for n in range(5)],
    )
    rows_by_measure = measures(labelled)
    assert (
        rows_by_measure["kappa: majority vote"]["estimate"],
        rows_by_measure["kappa: majority vote"]["users"],
    ) == (
        1,
        10,
    )
    assert rows_by_measure["Fleiss' kappa among raters"]["estimate"] == pytest.approx(-1 / 3)
    files[0].write_text(files[0].read_text().replace("stagnation", "worse"))
    with pytest.raises(StudyError, match='rating is "worse"'):
        import_ratings(labelled, files[:1])
