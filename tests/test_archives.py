"""Many files as one study: their accounts, copies across formats, the filter and consent."""

import random
from datetime import datetime

import polars as pl
import pytest
from helpers import comment, configure, history, query, records, refresh, seconds, write_dump
from test_formats import EPOCH, NOON, write_csv

from topology_recovery.errors import StudyError
from topology_recovery.ingest.coverage import thin_months
from topology_recovery.threads import interleaved

ACCOUNT = "SELECT file, rows_read, rows_kept, rows_duplicate, rows_rejected, rows_filtered"


def test_every_row_of_every_file_is_accounted_for(study, tmp_path):
    write_dump(study.raw / "a.json", [comment("a"), comment("a"), comment("b"), b"{oops"])
    (elsewhere := tmp_path / "other disk").mkdir()
    (study.raw / "linked").symlink_to(elsewhere)
    (elsewhere / "loop").symlink_to(study.raw)
    write_dump(elsewhere / "b.gz", [comment("b"), comment("c")])
    for name in ("README.md", "posts.zip", "c.zst.part", ".DS_Store"):
        (study.raw / name).write_text("x")
    refresh(study, ["raw_posts"])
    assert query(study, f"{ACCOUNT} FROM source_files").rows() == [
        ("README.md", 0, 0, 0, 0, 0),
        ("a.json", 4, 2, 1, 1, 0),
        ("linked/b.gz", 2, 1, 1, 0, 0),
        ("posts.zip", 0, 0, 0, 0, 0),
    ]
    warning = records(study)["source_files"]["warnings"]["all_read"]
    assert "not valid JSON" in warning and "may hold posts: 1" in warning and "unpack" in warning


def test_a_post_is_one_row_across_formats_with_or_without_its_id(study):
    post = {"id": "s", "author": "ann", "subreddit": "BPD", "created_utc": EPOCH, "title": "Title"}
    again = comment("c", body="Thanks", created_utc=EPOCH + 100)
    write_dump(study.raw / "m.json", [post | {"selftext": "[removed]"}, again])
    header = ["author", "created_utc", "title", "selftext"]
    write_csv(study.raw / "kaggle.csv", [header, ["Ann", EPOCH, "Title", "The body"]])
    write_csv(
        study.raw / "a_low.csv",
        [
            ["author", "date", "post"],
            *([who, "2020/03/14", "Title The body"] for who in ("ann", "bob")),
        ],
    )
    write_csv(
        study.raw / "z_praw.csv",
        [["id", "author", "created", "title"], ["s", "ann", EPOCH - 28_800, "Title"]],
    )
    twice = [["ann", EPOCH + offset, "Thanks"] for offset in (100, 1000)]
    write_csv(study.raw / "repeats.csv", [["author", "created_utc", "body"], *twice])
    refresh(study, ["raw_posts"])
    rows = query(
        study, "SELECT left(post_id, 4), created_at, text, thread_id FROM raw_posts"
    ).rows()
    assert [row[0] for row in rows] == ["row-", "s", "c", "row-"]
    assert rows[1] == ("s", NOON, "Title\nThe body", "s")
    assert query(study, "SELECT sum(rows_kept)::INTEGER FROM source_files").item() == 4


def test_a_failed_run_goes_on_at_the_next_file(study):
    configure(study, ingest={"threads": 1})
    write_dump(study.raw / "a.json", history("ann"))
    broken = write_dump(study.raw / "b.zst", history("bob"))
    broken.write_bytes(broken.read_bytes()[:-9])
    with pytest.raises(StudyError, match=r"b\.zst is truncated"):
        refresh(study, ["raw_posts"])
    write_dump(broken, history("bob"))
    refresh(study, ["raw_posts"])
    assert records(study)["source_files"]["notes"]["passes made"] == 1
    assert len(query(study, "FROM raw_posts")) == 20


def reddit(months=8, posts=150):
    """Comments and submissions that share ids, with crossposts and links across months."""
    rng, everything = random.Random(0), []
    for month in range(1, months + 1):
        for n in range(posts):
            author = rng.choice([f"User{rng.randrange(200)}"] * 8 + ["[deleted]", "AutoModerator"])
            community = "Depression" if rng.random() < 0.04 else rng.choice(["cats", "depression2"])
            post = comment(f"m{month}n{n // 2}", author, f"2020-{month:02}-01", subreddit=community)
            post["created_utc"] += n * 15_000
            if n % 2 and everything:
                post["parent_id"] = name(rng.choice(everything[-posts * 3 :]))
            else:
                original = {"id": "m1n1", "author": "User1", "subreddit": "depression"}
                post = {"crosspost_parent_list": [original]} | post | {"title": post.pop("body")}
            everything.append(post)
    return everything


def name(post):
    return f"t{3 if 'title' in post else 1}_{post['id']}"


def by_definition(posts, months):
    chosen = [post for post in posts if post["subreddit"] == "Depression"]
    since = {}
    for post in reversed(chosen):
        if post["author"].startswith("User"):
            month = datetime.utcfromtimestamp(post["created_utc"]).month - months
            since[post["author"]] = seconds(f"2020-{month:02}-01") if month > 0 else 0
    own = {name(p): p for p in posts if p["created_utc"] >= since.get(p["author"], 2e9)}
    everything, linked = {name(post): post for post in posts}, set()
    for reply in (post for post in posts if "parent_id" in post):
        parent = everything[reply["parent_id"]]
        if reply["created_utc"] - parent["created_utc"] <= (31 * months + 1) * 86_400:
            linked |= {name(a) for a, b in [(reply, parent), (parent, reply)] if name(b) in own}
    return set(map(name, chosen)), {*own, *linked} - set(map(name, chosen))


def kept(study):
    names = "SELECT if(kind = 'comment', 't1_', 't3_') || post_id AS name FROM raw_posts WHERE"
    return tuple(set(query(study, f"{names} {no} is_context")["name"]) for no in ("NOT", ""))


def test_the_filter_keeps_what_its_definition_says_in_any_order_of_arrival(study):
    configure(study, ingest={"filter": True, "look_back_months": 1})
    posts = reddit()
    for months in ([3, 6, 1, 7], [2, 4, 5], [8]):
        for month in months:
            write_dump(study.raw / f"{month}.zst", posts[(month - 1) * 150 : month * 150])
        refresh(study, ["raw_posts"])
    chosen, context = by_definition(posts, months=1)
    assert kept(study) == (chosen, context) and 100 < len(context) < 800
    # The new file's three passes, and a look back that stops well short of the first month.
    assert 3 < records(study)["source_files"]["notes"]["passes made"] <= 7
    totals = query(study, f"{ACCOUNT} FROM source_files").sum().row(0)[1:]
    assert totals == (1200, len(chosen | context), 0, 0, 1200 - len(chosen | context))
    configure(study, ingest={"filter": True, "context": False})
    refresh(study, ["raw_posts"])
    assert kept(study) == (chosen, set())


def test_context_is_no_part_of_the_topology(study):
    configure(study, ingest={"filter": True})
    elsewhere = [post | {"subreddit": "cats", "id": f"x{post['id']}"} for post in history("ann")]
    write_dump(study.raw / "a.json", history("ann") + elsewhere)
    refresh(study, ["cohort"])
    assert len(query(study, "FROM raw_posts")) == 20
    assert query(study, "SELECT post_count FROM cohort").item() == 10


def test_only_those_who_consented_are_stored(study):
    write_dump(study.raw / "a.json", history("ann") + history("bob", body="Unasked words {}"))
    study.consent_file.write_text("u/Ann\n")
    refresh(study, ["raw_posts"])
    assert query(study, f"{ACCOUNT} FROM source_files").rows() == [("a.json", 20, 10, 0, 0, 10)]
    assert b"Unasked" not in study.warehouse.read_bytes()
    study.consent_file.write_text("")
    with pytest.raises(StudyError, match=r"All 20 posts .* consent\.txt"):
        refresh(study, ["raw_posts"])


def test_missing_and_thin_months_are_told_by_kind():
    rows = [(1, 90, 900), (2, 100, 800), (4, 110, 0), (5, 20, 900), (6, 60, 700)]
    counts = pl.DataFrame(
        [(datetime(2020, month, 1).date(), *rest) for month, *rest in rows],
        ["month", "submissions", "comments"],
        orient="row",
    )
    assert thin_months(counts) == (["2020-03", "2020-04 (comments)"], ["2020-05 (submissions)"])


def test_a_missing_month_is_an_asset_check(study):
    posts = [comment(f"c{m}x{n}", day=f"2020-0{m}-05") for m in (1, 3) for n in range(60)]
    write_dump(study.raw / "a.json", posts)
    refresh(study, ["source_files"])
    assert "2020-02" in records(study)["source_files"]["warnings"]["no_missing_month"]


def test_threads_keep_each_order_and_stop_at_an_error():
    def numbers(start, fail=False):
        yield from range(start, start + 50)
        if fail:
            raise StudyError("broken")

    found = list(interleaved(map(numbers, range(0, 500, 100)), 3))
    assert sorted(found, key=lambda n: n // 100) == [n for n in range(500) if n % 100 < 50]
    endless = (n for n in iter(int, 1))
    with pytest.raises(StudyError, match="broken"):
        sum(interleaved([endless, numbers(0, fail=True)], 2))
