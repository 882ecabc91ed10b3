"""Erasing people from the warehouse's tables and fits."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from topology_recovery.ingest.exclusions import Exclusions
from topology_recovery.resources.warehouse.database import quoted, text_columns
from topology_recovery.resources.warehouse.file_cache import store_posts
from topology_recovery.resources.warehouse.storage import Warehouse

_POSTS_AT_ONCE = 500_000


def tables_with(warehouse: Warehouse, column: str) -> list[str]:
    query = """SELECT schema_name, table_name FROM duckdb_columns()
               WHERE column_name = ? AND NOT internal AND database_name = current_database()"""
    return [
        f"{schema}.{quoted(table)}" for schema, table in warehouse.query(query, [column]).rows()
    ]


def rows_of(warehouse: Warehouse, users: Sequence[str]) -> int:
    with warehouse.connect():
        return sum(
            warehouse.query(f"SELECT count(*) FROM {table} WHERE user_id IN ?", [users]).item()
            for table in tables_with(warehouse, "user_id")
        )


def mention_pattern(users: Sequence[str]) -> str:
    """A mention of one of them, or the community that is their profile page."""
    return f"u([/_])(?:{'|'.join(users)})"


def erase_rows(warehouse: Warehouse, exclusions: Exclusions, was_analysed: bool) -> None:
    """Call it within a transaction. Unless `was_analysed`, no fit or experiment rests on them."""
    run, users = warehouse.execute, sorted(exclusions.forgotten.users)
    tables = set(warehouse.query("SELECT table_name FROM duckdb_tables()")["table_name"])
    if "embeddings" in tables:
        run(
            """INSERT INTO cache.text_owners
               SELECT user_id, text_hash FROM embeddings EXCEPT FROM cache.text_owners"""
        )
    run(
        """CREATE TEMP TABLE theirs AS
           SELECT text_hash FROM cache.text_owners WHERE user_id IN $1
           UNION SELECT hash_text(text) FROM cache.file_posts
                 WHERE user_id IN $1 AND text NOT NULL""",
        [users],
    )
    _erase_posts(warehouse, exclusions, users)
    for table in tables_with(warehouse, "user_id"):
        run(f"DELETE FROM {table} WHERE user_id IN ?", [users])
    for table in tables_with(warehouse, "post_id"):
        run(f"DELETE FROM {table} WHERE (kind, post_id) IN (SELECT (kind, post_id) FROM gone)")
    if "post_twins" in tables:
        run(
            """DELETE FROM post_twins
               WHERE (twin_kind, twin_id) IN (SELECT (kind, post_id) FROM gone)"""
        )
    if "raw_posts" in tables:
        run(
            """UPDATE raw_posts SET parent_id = NULL
               WHERE (parent_kind, parent_id) IN (SELECT (kind, post_id) FROM gone);
               UPDATE raw_posts SET thread_id = NULL
               WHERE thread_id IN (SELECT post_id FROM gone WHERE kind = 'submission')"""
        )
    _erase_mentions(warehouse, users)
    for table in tables_with(warehouse, "file"):
        files = warehouse.query(f"SELECT DISTINCT file FROM {table}")["file"]
        # The rows stay, since the next run tells by them whether input has gone missing.
        for file in files:
            if (masked := exclusions.pseudonyms.masked(file, users)) != file:
                run(f"UPDATE {table} SET file = ? WHERE file = ?", [masked, file])
    if was_analysed:
        # A provisional fit can rest on few people. The one in use is replaced by the next run.
        run("DELETE FROM cache.experiments; DELETE FROM meta.fits WHERE NOT (frozen OR in_use)")
    _erase_texts(warehouse, "cohort_posts" in tables)
    run("DROP TABLE theirs; DROP TABLE gone")
    warehouse.outdate(warehouse.records(), "a person was forgotten")


def _erase_posts(warehouse: Warehouse, exclusions: Exclusions, users: list[str]) -> None:
    """Apply the exclusions to the cached posts. The table `gone` lists those that are deleted."""
    link_columns = "user_id, kind, post_id, community, parent_kind, parent_id, thread_id"
    warehouse.execute("CREATE TEMP TABLE gone (kind VARCHAR, post_id VARCHAR)")
    last_row = warehouse.query("SELECT coalesce(max(rowid), 0) FROM cache.file_posts").item()
    touched = []
    for start in range(0, last_row + 1, _POSTS_AT_ONCE):
        before = warehouse.query(
            f"""SELECT rowid AS row, {link_columns}, regexp_extract(text, ?) AS text
                FROM cache.file_posts WHERE rowid >= ? AND rowid < ?""",
            ["|".join(f"u/{user}" for user in users), start, start + _POSTS_AT_ONCE],
        )
        after = exclusions.apply(before)
        touched += before.join(after, before.columns, "anti", nulls_equal=True)["row"].to_list()
        warehouse.append("gone", before.join(after, "row", "anti").select("kind", "post_id"))
    from_touched = "FROM cache.file_posts WHERE rowid IN (SELECT unnest(?::BIGINT[]))"
    rows = warehouse.query(f"SELECT * EXCLUDE (row_digest) {from_touched}", [touched])
    warehouse.execute(f"DELETE {from_touched}", [touched])
    store_posts(warehouse, exclusions.apply(rows))


def _erase_mentions(warehouse: Warehouse, users: list[str]) -> None:
    """Search every text column, so that a new table needs no rule of its own."""
    with warehouse.connect() as connection:
        for table, column in text_columns(connection):
            connection.execute(
                rf"""UPDATE {table} SET {column} = regexp_replace({column}, $1, 'u\1someone', 'g')
                     WHERE regexp_matches({column}, $1)""",
                [mention_pattern(users)],
            )


def _erase_texts(warehouse: Warehouse, has_cohort: bool) -> None:
    """Keep a text's vector, score and position only if someone else wrote it or a fit uses it.

    This also clears the texts whose author is no longer known.
    """
    run = warehouse.execute
    run("DELETE FROM cache.text_owners WHERE user_id IS NULL AND text_hash IN (FROM theirs)")
    run(
        """CREATE TEMP TABLE kept_texts AS SELECT text_hash FROM cache.text_owners
           UNION SELECT hash_text(text) FROM cache.file_posts"""
    )
    if has_cohort:
        run("INSERT INTO kept_texts SELECT hash_text(unnest([text, other_text])) FROM cohort_posts")
    erased_hashes = warehouse.query("FROM theirs EXCEPT FROM kept_texts")["text_hash"].to_numpy()
    for fit in warehouse.fits("projection"):
        stays = ~np.isin(fit.arrays["hashes"], erased_hashes)
        kept = {name: fit.arrays[name][stays] for name in ("hashes", "positions")}
        warehouse.amend_fit(fit.id, {**fit.arrays, **kept})
        warehouse.append("kept_texts", pl.DataFrame({"text_hash": kept["hashes"]}))
    for table in tables_with(warehouse, "text_hash"):
        run(
            f"""DELETE FROM {table} AS t
                WHERE NOT EXISTS (FROM kept_texts WHERE kept_texts.text_hash = t.text_hash)"""
        )
    run("DROP TABLE kept_texts")
