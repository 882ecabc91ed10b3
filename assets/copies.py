"""The SQL that makes one post of its copies in several files."""

from topology_recovery.ingest.records import MADE_ID
from topology_recovery.ingest.times import DATE_ONLY, EXACT, ZONE_ASSUMED

# A row without an id is a copy of another by the same author if they share the second, or share
# the words at times that a zone or a coarser clock could explain. $1 lists the reads.
TWINS = f"""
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

# The copy that knows its time best gives it.
BEST_TIME = "arg_min(created_at, (time_rank, created_at))"


def copies(reads: str, twins: str) -> str:
    """The rows of these reads, each under the id of the post that it is a copy of."""
    return f"""(
        SELECT * EXCLUDE (twin_kind, twin_id)
                 REPLACE (coalesce(twin_kind, kind) AS kind, coalesce(twin_id, post_id) AS post_id,
                          CASE WHEN twin_id IS NULL THEN thread_id END AS thread_id)
        FROM cache.file_posts JOIN ({reads}) USING (read_id) LEFT JOIN {twins} USING (kind, post_id)
    )"""
