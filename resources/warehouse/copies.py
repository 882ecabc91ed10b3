"""The SQL that merges the copies of a post that several files hold.

A row without an id gets one that is `made` from its content. If it is a copy of another post, that
post is its twin.
"""

from collections.abc import Sequence

import polars as pl

from topology_recovery.ingest.records import MADE_ID
from topology_recovery.ingest.times import DATE_ONLY, EXACT, ZONE_ASSUMED
from topology_recovery.resources.warehouse.storage import Warehouse
from topology_recovery.resources.warehouse.tables import Query

# `standing` ranks the rows, best first: a real id, then a more exact time, then a longer text.
# `wording` is a hash of the author and the words.
_POSTS = f"""
    held AS NOT MATERIALIZED (
        SELECT *, starts_with(post_id, '{MADE_ID}') AS made FROM cache.file_posts
        WHERE read_id IN $1::VARCHAR[]),
    posts AS MATERIALIZED (
        SELECT *, length(words) AS size,
               row_number() OVER (ORDER BY made, time_rank, size DESC, post_id, kind) AS standing,
               md5_number(user_id || ' ' || words) AS wording
        FROM (SELECT DISTINCT kind, post_id, user_id, created_at, time_rank, made,
                     regexp_replace(coalesce(text, ''), '\\s+', '', 'g') AS words
              FROM held SEMI JOIN (FROM held WHERE made) USING (user_id)))"""

# Candidate twins in the same second: the best row with a real id or, failing that, the best row
# whose words begin with this row's. Once sorted, such rows lie between `words` and `words || 0xFF`,
# since no UTF-8 byte is that high.
_SAME_SECOND = f"""
    crowded AS (
        SELECT user_id, kind, created_at, min(standing) FILTER (NOT made) AS with_real_id
        FROM posts GROUP BY ALL HAVING count(*) > 1),
    bounds AS (
        SELECT standing, with_real_id, time_rank, user_id, kind, created_at,
               encode(if(with_real_id IS NULL, words, ''))
               || unnest([''::BLOB, '\\xFF'::BLOB]) AS bound
        FROM posts JOIN crowded USING (user_id, kind, created_at) WHERE made),
    spans AS (
        SELECT standing, with_real_id, time_rank, min(place) AS start, max(place) - start AS width
        FROM (SELECT *, rank() OVER (ORDER BY user_id, kind, created_at, bound) AS place
              FROM bounds)
        GROUP BY standing, with_real_id, time_rank),
    same_second AS (
        SELECT standing, coalesce(with_real_id, min(standing) OVER continuations) AS twin
        FROM spans
        WINDOW continuations AS (ORDER BY start RANGE BETWEEN CURRENT ROW AND width FOLLOWING)
        QUALIFY time_rank <= {ZONE_ASSUMED})"""

# Candidate twins with the same words: the nearest earlier and later row, for each combination of
# `made` and `time_rank` that a twin could have. Time zones differ by multiples of 15 minutes, so
# two times of day must agree on the minute modulo 15.
_SAME_WORDS = f"""
    sorts AS (SELECT DISTINCT wording, made, time_rank FROM posts WHERE words <> ''),
    matchable AS (
        SELECT wording, own.time_rank AS own_rank, twin.made AS twin_made,
               twin.time_rank AS twin_rank, greatest(own_rank, twin_rank) AS coarser_rank
        FROM sorts AS own JOIN sorts AS twin USING (wording)
        WHERE own.made AND (NOT twin_made OR twin_rank < own_rank) AND coarser_rank <> {EXACT}),
    timelines AS (
        SELECT matchable.*, standing, created_at, unnest([-1, 1]) AS direction,
               made = twin_made AND time_rank = twin_rank AS is_twin,
               if(coarser_rank = {DATE_ONLY}, 0, minute(created_at) % 15) AS quarter_minute
        FROM posts JOIN matchable USING (wording)
        WHERE is_twin OR made AND time_rank = own_rank),
    same_words AS (
        SELECT standing, last_value(if(is_twin, standing, NULL) IGNORE NULLS) OVER (
            PARTITION BY wording, own_rank, twin_made, twin_rank, quarter_minute, direction
            ORDER BY direction * epoch_us(created_at), is_twin DESC, standing DESC
            ROWS UNBOUNDED PRECEDING) AS twin
        FROM timelines QUALIFY NOT is_twin)"""

# A row without an id is a copy of another by the same author if they share the second, or share
# the words at times that a zone or a coarser clock could explain. $1 lists the reads.
# Sorting leaves each row a few candidates, whereas joining all matching rows would be quadratic.
# Keep `fits` out of a WHERE: DuckDB would join `a` with `b` on it before it reads `pair`, which is
# quadratic too.
TWINS = f"""
    WITH {_POSTS}, {_SAME_SECOND}, {_SAME_WORDS},
    best AS (
        SELECT a.kind, a.post_id, b.kind AS twin_kind, b.post_id AS twin_id,
               abs(b.created_at::DATE - a.created_at::DATE) <= 1
               AND (b.made, b.time_rank, -b.size, b.post_id)
                 < (a.made, a.time_rank, -a.size, a.post_id) AS fits
        FROM (FROM same_second UNION ALL FROM same_words) AS pair
        JOIN posts AS a ON a.standing = pair.standing JOIN posts AS b ON b.standing = pair.twin
        QUALIFY fits AND row_number() OVER (
            PARTITION BY a.kind, a.post_id
            ORDER BY fits DESC, b.made, b.time_rank, abs(epoch(a.created_at - b.created_at)),
                     b.standing) = 1)
    SELECT own.kind, own.post_id, coalesce(further.twin_kind, own.twin_kind) AS twin_kind,
           coalesce(further.twin_id, own.twin_id) AS twin_id
    FROM best AS own
    LEFT JOIN best AS further ON (further.kind, further.post_id) = (own.twin_kind, own.twin_id)
    ORDER BY ALL
"""

# A post takes its time from the copy whose time is most exact.
BEST_TIME = "arg_min(created_at, (time_rank, created_at))"


def copies(reads: str, twins: str) -> str:
    """The rows of these reads, each under the id of the post that it is a copy of."""
    return f"""(
        SELECT * EXCLUDE (twin_kind, twin_id)
                 REPLACE (coalesce(twin_kind, kind) AS kind, coalesce(twin_id, post_id) AS post_id,
                          CASE WHEN twin_id IS NULL THEN thread_id END AS thread_id)
        FROM cache.file_posts JOIN ({reads}) USING (read_id) LEFT JOIN {twins} USING (kind, post_id)
    )"""


def count_copies(
    warehouse: Warehouse, reads_by_file: Sequence[Sequence[str]]
) -> tuple[dict[int, int], pl.DataFrame, pl.DataFrame]:
    """The rows by each file's place; the `counts` of `ingest.accounting`; and the twins."""
    read_ids = [read_id for ids in reads_by_file for read_id in ids]
    values = [read_ids, [place for place, ids in enumerate(reads_by_file) for _ in ids]]
    reads = "SELECT unnest($1::VARCHAR[]) AS read_id, unnest($2::INTEGER[]) AS place"
    with warehouse.connect(), warehouse.scratch(Query(TWINS, [read_ids])) as twins:
        rows = copies(reads, twins)
        stored = warehouse.query(f"SELECT place, count(*) FROM {rows} GROUP BY 1", values)
        counts = warehouse.query(
            f"""SELECT month, place, count(*) AS posts, sum(digests)::VARCHAR AS digest,
                       count(*) FILTER (kind = 'submission' AND NOT is_context) AS submissions,
                       count(*) FILTER (kind = 'comment' AND NOT is_context) AS comments,
                       count(*) FILTER (lacks_community) AS posts_without_community,
                       count(*) FILTER (disputed) AS disputed
                FROM (SELECT date_trunc('month', {BEST_TIME})::DATE AS month, min(place) AS place,
                             kind, sum(DISTINCT row_digest) AS digests,
                             min(is_context) AS is_context, count(community) = 0 AS lacks_community,
                             min(user_id) <> max(user_id) AS disputed
                      FROM {rows} GROUP BY kind, post_id)
                GROUP BY month, place""",
            values,
        )
        return dict(stored.rows()), counts, warehouse.query(f"FROM {twins}")


_COPIES = copies("SELECT read_id FROM cache.file_reads WHERE in_use", "post_twins")
# The parameter of these two lists the months.
POSTS_IN_MONTHS = f"""
    SELECT kind, post_id, {BEST_TIME} AS best_time, date_trunc('month', best_time)::DATE AS month
    FROM {_COPIES}
    GROUP BY kind, post_id HAVING month::VARCHAR IN ?::VARCHAR[]
"""
# The longest text wins, so real text beats [removed] whichever file came first.
MERGED_POSTS = f"""
    SELECT post_id, kind, month, best_time AS created_at, text,
           min(user_id) OVER copies AS user_id, max(is_bot) OVER copies AS is_bot,
           min(community) OVER copies AS community, min(is_context) OVER copies AS is_context,
           min(parent_id) OVER copies AS parent_id, min(parent_kind) OVER copies AS parent_kind,
           min(thread_id) OVER copies AS thread_id
    FROM {_COPIES}
    JOIN ({POSTS_IN_MONTHS}) USING (kind, post_id)
    WINDOW copies AS (PARTITION BY kind, post_id)
    QUALIFY row_number() OVER (copies ORDER BY length(text) DESC NULLS LAST, text) = 1
    ORDER BY best_time, post_id, kind
"""
