"""Erasing the people in forgotten.txt from everything that the study stores.

That file is written first, and every writer checks it. So an erasure that was killed, or a
warehouse restored from before one, is finished by the next command.
"""

import json
import re
import shutil
from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl

from topology_recovery.digests import digest
from topology_recovery.files import write_whole
from topology_recovery.fits import fit_id
from topology_recovery.ingest.exclusions import Exclusions, Forgotten
from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.release.manifest import WITHDRAWN
from topology_recovery.resources.database import open_read_only, quoted
from topology_recovery.resources.file_cache import store_posts
from topology_recovery.resources.tracking import Tracking
from topology_recovery.resources.warehouse import Warehouse
from topology_recovery.study import Study

_TABLES_WITH = """SELECT schema_name, table_name FROM duckdb_columns()
                  WHERE column_name = ? AND NOT internal AND database_name = current_database()"""


def releases_holding(study: Study, users: Collection[str]) -> list[Path]:
    def holds(results: Path) -> bool:
        with open_read_only(results) as connection:
            return any(
                connection.execute(
                    f"FROM {quoted(table)} WHERE user_id IN ?::VARCHAR[] LIMIT 1", [list(users)]
                ).fetchall()
                for _, table in connection.execute(_TABLES_WITH, ["user_id"]).fetchall()
            )

    databases = (release / "results.duckdb" for release in study.all_releases())
    return [results.parent for results in databases if results.exists() and holds(results)]


def tables_with(warehouse: Warehouse, column: str) -> list[str]:
    found = warehouse.query(_TABLES_WITH, [column]).rows()
    return [f"{schema}.{quoted(table)}" for schema, table in found]


def names_a_user(file: str, pseudonyms: Pseudonyms, users: Collection[str]) -> bool:
    """Whether a path holds a username, as in `export_NAME_20240101/posts.csv`."""
    for word in re.findall(r"[\w-]+", file):
        cuts = [-1, *(match.start() for match in re.finditer("[_-]", word)), len(word)]
        if any(pseudonyms.of(word[a + 1 : b]) in users for a, b in combinations(cuts, 2)):
            return True
    return False


def finish_erasure(study: Study, warehouse: Warehouse, pseudonyms: Pseudonyms) -> bool:
    """Whether there was anything left to do."""
    forgotten = Forgotten.read(study.forgotten_file)
    done = f"erased {digest(forgotten.as_text())}"
    if not forgotten.users or done in warehouse.pins():
        return False
    users = sorted(forgotten.users)
    shutil.rmtree(study.releases / ".draft", ignore_errors=True)
    for release in releases_holding(study, users):
        _withdraw(release)
    Tracking(study, 0).delete_models()
    with warehouse.transaction():
        _erase_rows(warehouse, Exclusions(pseudonyms, forgotten), users)
    warehouse.rewrite()
    warehouse.pin(done, lambda: "")
    return True


def _withdraw(release: Path) -> None:
    record = {
        "withdrawn_at": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "reason": "It held rows of a person who was erased from the study.",
    }
    write_whole(release / WITHDRAWN, json.dumps(record, indent=1), 0o444)
    (release / "results.duckdb").unlink()


def _erase_rows(warehouse: Warehouse, exclusions: Exclusions, users: list[str]) -> None:
    run = warehouse.execute
    _erase_posts(warehouse, exclusions)
    present = set(warehouse.query("SELECT table_name FROM duckdb_tables()")["table_name"])
    if "embeddings" in present:
        run("INSERT INTO cache.text_owners SELECT user_id, text_hash FROM embeddings")
    run(
        "CREATE TEMP TABLE theirs AS SELECT text_hash FROM cache.text_owners WHERE user_id IN ?",
        [users],
    )
    for table in tables_with(warehouse, "user_id"):
        run(f"DELETE FROM {table} WHERE user_id IN ?", [users])
    for table in tables_with(warehouse, "post_id"):
        run(f"DELETE FROM {table} WHERE (kind, post_id) IN (SELECT (kind, post_id) FROM gone)")
    if "post_twins" in present:
        run(
            """DELETE FROM post_twins
               WHERE (twin_kind, twin_id) IN (SELECT (kind, post_id) FROM gone)"""
        )
    if "raw_posts" in present:
        run(
            """UPDATE raw_posts SET parent_id = NULL
               WHERE (parent_kind, parent_id) IN (SELECT (kind, post_id) FROM gone);
               UPDATE raw_posts SET thread_id = NULL
               WHERE thread_id IN (SELECT post_id FROM gone WHERE kind = 'submission')"""
        )
        for user in users:
            mention = "UPDATE raw_posts SET text = replace(text, $1, 'u/someone') WHERE $1 IN text"
            run(mention, [f"u/{user}"])
    _erase_texts(warehouse, "cohort_posts" in present)
    for table in tables_with(warehouse, "file"):
        files = warehouse.query(f"SELECT DISTINCT file FROM {table}")["file"]
        named = [file for file in files if names_a_user(file, exclusions.pseudonyms, users)]
        run(f"DELETE FROM {table} WHERE file IN ?::VARCHAR[]", [named])
    run("DELETE FROM cache.experiments; DROP TABLE theirs; DROP TABLE gone")
    warehouse.outdate(warehouse.records(), "a person was forgotten")


def _erase_posts(warehouse: Warehouse, exclusions: Exclusions) -> None:
    """Give the stored copies what a new read would, and list the posts that go as `gone`."""
    links = "user_id, kind, post_id, parent_kind, parent_id, thread_id"
    mentions = "|".join(f"u/{user}" for user in exclusions.forgotten.users)
    warehouse.execute("CREATE TEMP TABLE gone (kind VARCHAR, post_id VARCHAR)")
    last = warehouse.query("SELECT coalesce(max(rowid), 0) FROM cache.file_posts").item()
    touched = []
    for start in range(0, last + 1, 500_000):
        before = warehouse.query(
            f"""SELECT rowid AS row, {links}, regexp_extract(text, ?) AS text FROM cache.file_posts
                WHERE rowid BETWEEN ? AND ?""",
            [mentions, start, start + 499_999],
        )
        after = exclusions.apply(before)
        touched += before.join(after, before.columns, "anti", nulls_equal=True)["row"].to_list()
        warehouse.append("gone", before.join(after, "row", "anti").select("kind", "post_id"))
    chosen = "FROM cache.file_posts WHERE rowid IN (SELECT unnest(?::BIGINT[]))"
    rows = warehouse.query(f"SELECT * EXCLUDE (row_digest) {chosen}", [touched])
    warehouse.execute(f"DELETE {chosen}", [touched])
    store_posts(warehouse, exclusions.apply(rows))


def _erase_texts(warehouse: Warehouse, has_cohort: bool) -> None:
    """Keep only vectors, scores and places of texts that others wrote, or that fit the projection.

    That also clears those of wordings that the study no longer holds.
    """
    variants = "UNION SELECT hash_text(unnest([text, other_text])) FROM cohort_posts" * has_cohort
    warehouse.execute(
        f"""CREATE TEMP TABLE living AS
            SELECT hash_text(text) AS text_hash FROM cache.file_posts {variants}"""
    )
    if fit := warehouse.fit("projection"):
        only_theirs = warehouse.query("FROM theirs EXCEPT FROM living")["text_hash"].to_numpy()
        stays = ~np.isin(fit.arrays["hashes"], only_theirs)
        kept = {name: fit.arrays[name][stays] for name in ("hashes", "positions")}
        arrays = {**fit.arrays, **kept}
        smaller = replace(fit, id=fit_id(arrays), arrays=arrays)
        warehouse.store_fit("projection", smaller)
        move = "UPDATE cache.positions SET model_id = ? WHERE model_id = ?"
        warehouse.execute(move, [smaller.id, fit.id])
        warehouse.append("living", pl.DataFrame({"text_hash": kept["hashes"]}))
    for table in tables_with(warehouse, "text_hash"):
        if "text_owners" not in table:
            warehouse.execute(
                f"""DELETE FROM {table} AS t
                    WHERE NOT EXISTS (FROM living WHERE living.text_hash = t.text_hash)"""
            )
    warehouse.execute("DROP TABLE living")
