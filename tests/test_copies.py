import json
from datetime import datetime, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest

from topology_recovery.ingest.records import MADE_ID
from topology_recovery.ingest.times import DATE_ONLY, EXACT, MINUTE_ONLY, ZONE_ASSUMED
from topology_recovery.resources.warehouse.copies import TWINS

# The rule as it reads, which compares every pair of rows that match.
EVERY_PAIR = f"""
    WITH held AS NOT MATERIALIZED (
        SELECT *, starts_with(post_id, '{MADE_ID}') AS made FROM cache.file_posts
        WHERE read_id IN $1::VARCHAR[]),
    posts AS (
        SELECT DISTINCT kind, post_id, user_id, created_at, time_rank, made,
               regexp_replace(coalesce(text, ''), '\\s+', '', 'g') AS words
        FROM held SEMI JOIN (FROM held WHERE made) USING (user_id)),
    pairs AS (
        SELECT a, b FROM posts AS a JOIN posts AS b USING (user_id, kind, created_at)
        WHERE a.made AND a.time_rank <= {ZONE_ASSUMED}
          AND (NOT b.made OR starts_with(b.words, a.words))
        UNION ALL
        SELECT a, b FROM (
            SELECT a, a.created_at::DATE + unnest([-1, 0, 1]) AS day FROM posts AS a
            WHERE made AND words <> ''
        ) JOIN posts AS b
          ON b.user_id = a.user_id AND b.words = a.words AND b.created_at::DATE = day
        WHERE (NOT b.made OR b.time_rank < a.time_rank)
          AND CASE greatest(a.time_rank, b.time_rank)
                  WHEN {EXACT} THEN false WHEN {DATE_ONLY} THEN true
                  ELSE date_diff('minute', a.created_at, b.created_at) % 15 = 0 END),
    best AS (
        SELECT a.kind AS kind, a.post_id AS post_id, b.kind AS twin_kind, b.post_id AS twin_id
        FROM pairs
        WHERE (b.made, b.time_rank, -length(b.words), b.post_id)
            < (a.made, a.time_rank, -length(a.words), a.post_id)
        QUALIFY row_number() OVER (
            PARTITION BY a.kind, a.post_id
            ORDER BY b.made, b.time_rank, abs(epoch(a.created_at - b.created_at)),
                     length(b.words) DESC, b.post_id, b.kind) = 1)
    SELECT own.kind, own.post_id, coalesce(further.twin_kind, own.twin_kind) AS twin_kind,
           coalesce(further.twin_id, own.twin_id) AS twin_id
    FROM best AS own
    LEFT JOIN best AS further ON (further.kind, further.post_id) = (own.twin_kind, own.twin_id)
    ORDER BY ALL
"""
COLUMNS = ["read_id", "kind", "post_id", "user_id", "created_at", "time_rank", "text"]
NOON = datetime(2020, 3, 1, 12)


def holding(rows):
    connection = duckdb.connect()
    connection.register("given", pl.DataFrame(rows, COLUMNS, orient="row"))
    connection.execute("CREATE SCHEMA cache; CREATE TABLE cache.file_posts AS FROM given")
    return connection


def confusable_rows(random):
    """Few words and times, so that ties, prefixes, chains and repeated ids are common."""

    def one_of(values):
        return values[random.integers(len(values))]

    texts = [None, " ", "a", "a b", "ab", "abc", "abd", "aé", "b", "a\U0010ffff", "a\U0010ffffz"]
    seconds = [0, 1, 59, 60, 900, -900, 930, 3600, -43_200, 43_200, 86_400, 129_599, 129_600]
    for author in range(150):
        count, share_made = random.integers(1, 40), one_of([0.5, 0.9, 1])
        own_texts = [one_of(texts) for _ in range(one_of([1, 3, 10]))]
        own_seconds = [one_of(seconds) for _ in range(one_of([1, 3, 10]))]
        for _ in range(count):
            prefix = MADE_ID if random.random() < share_made else ""
            yield (
                one_of(["used"] * 9 + ["unused"]),
                one_of(["comment", "comment", "submission"]),
                f"{prefix}{author}-{random.integers(2 * count)}",
                one_of([f"author {author}"] * 30 + [None]),
                NOON + timedelta(seconds=one_of(own_seconds)),
                int(random.integers(4)),
                one_of(own_texts),
            )


@pytest.mark.parametrize("seed", range(4))
def test_twins_are_those_found_by_comparing_every_pair(seed):
    with holding(list(confusable_rows(np.random.default_rng(seed)))) as connection:
        expected = connection.execute(EVERY_PAIR, [["used"]]).fetchall()
        assert len(expected) > 500
        assert connection.execute(TWINS, [["used"]]).fetchall() == expected


# Row n of one author's day: whether it lacks an id, its second, its time's rank and its text.
BUSY_DAYS = {
    "real ids in one second": lambda n: (n % 2, 0, EXACT, f"text {n}"),
    "prefixes in one second": lambda n: (True, 0, ZONE_ASSUMED, "a" * n),
    "same words, by date": lambda n: (n % 2, n, DATE_ONLY if n % 2 else EXACT, "thanks"),
    "same words, by minute": lambda n: (True, n % 40 * 900, MINUTE_ONLY if n % 2 else EXACT, "ok"),
}


@pytest.mark.parametrize("day", BUSY_DAYS)
def test_no_step_handles_more_than_a_few_rows_a_post(day):
    def most_rows(step):
        return max([step["intermediate_rows"], *map(most_rows, step.get("children", []))])

    rows = []
    for n in range(600):
        made, second, rank, text = BUSY_DAYS[day](n)
        time = NOON + timedelta(seconds=second)
        rows.append(("used", "comment", f"{MADE_ID * made}{n}", "ann", time, rank, text))
    with holding(rows) as connection:
        plan = connection.execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {TWINS}", [["used"]]).fetchall()
        assert len(connection.execute(TWINS, [["used"]]).fetchall()) >= 300
    assert len(rows) <= most_rows(json.loads(plan[0][1])["operator"][0]) <= 10 * len(rows)
