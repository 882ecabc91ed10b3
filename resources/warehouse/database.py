"""The warehouse file's own tables, and how it is opened. Imports no Dagster, so `sql` is quick."""

import re
import time
from functools import cache
from pathlib import Path

import duckdb

from topology_recovery.errors import StudyError, TransientError
from topology_recovery.machine import usable_cores, usable_memory
from topology_recovery.paths import require_usable_path
from topology_recovery.study import FORMAT_VERSION

# DuckDB spills to disk, but each of its threads needs some memory that it cannot spill.
MEGABYTES_PER_THREAD = 512
SECONDS_TO_WAIT_FOR_WRITER = 30
SECONDS_TO_WAIT_FOR_OWN_RUN = 1.5

# Format 1. migrations.py has what has changed since.
BOOKKEEPING = """
CREATE SCHEMA meta;
CREATE TABLE meta.pins (name VARCHAR, value VARCHAR);
CREATE TABLE meta.assets (asset VARCHAR, record JSON);
CREATE TABLE meta.fits (asset VARCHAR, id VARCHAR, basis VARCHAR, frozen BOOLEAN, arrays BLOB);

CREATE SCHEMA cache;
CREATE TABLE cache.checksums (file VARCHAR, stamp VARCHAR, checksum VARCHAR);
CREATE TABLE cache.file_reads (read_id VARCHAR, tally JSON, in_use BOOLEAN);
CREATE TABLE cache.file_posts (
    read_id VARCHAR, row_digest UBIGINT, post_id VARCHAR, kind VARCHAR, user_id VARCHAR,
    is_bot BOOLEAN, community VARCHAR, created_at TIMESTAMP, text VARCHAR, parent_id VARCHAR,
    parent_kind VARCHAR, thread_id VARCHAR);
CREATE SEQUENCE cache.vector_slots;
CREATE TABLE cache.vectors (
    model_id VARCHAR, text_hash UBIGINT, vector FLOAT[], token_count INTEGER, was_cut BOOLEAN,
    slot BIGINT DEFAULT nextval('cache.vector_slots'));
CREATE TABLE cache.experiments (key VARCHAR, result JSON);
CREATE TABLE cache.scores (model_id VARCHAR, text_hash UBIGINT, score DOUBLE);
CREATE TABLE cache.positions (
    model_id VARCHAR, text_hash UBIGINT, coordinates FLOAT[], distance FLOAT);

-- Models read every mention as the same word, so that no result depends on the study's key.
CREATE MACRO model_text(text) AS regexp_replace(text, 'u/[0-9a-f]{16}', 'u/someone', 'g');
CREATE MACRO hash_text(text) AS md5_number_lower(model_text(text));
"""


def memory_limit_megabytes() -> int:
    """A quarter of the memory, since models and frames need the rest. Up to half if it is small."""
    megabytes = usable_memory() // 2**20
    return max(megabytes // 4, min(megabytes // 2, 2048))


@cache  # DuckDB refuses a second connection to a file under other settings
def connection_config() -> dict[str, str]:
    megabytes = memory_limit_megabytes()
    threads = max(1, min(usable_cores(), megabytes // MEGABYTES_PER_THREAD))
    return {
        "autoinstall_known_extensions": "false",
        "memory_limit": f"{megabytes}MiB",
        "threads": str(threads),
    }


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    """For the statements that take no parameters, such as ATTACH and COMMENT."""
    return "'" + text.replace("'", "''") + "'"


@cache
def tables_in(query: str) -> frozenset[str]:
    """The names that a query reads from, in lower case, by DuckDB's own parser."""
    (tree,) = _parser().cursor().execute("SELECT json_serialize_sql(?)", [query]).fetchall()[0]
    return frozenset(map(str.lower, re.findall(r'"table_name":"(\w+)"', tree)))


@cache
def _parser() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1})


def text_columns(connection: duckdb.DuckDBPyConnection) -> list[tuple[str, str]]:
    """Each column of text in the file, with its table, quoted for use in a query."""
    query = """SELECT schema_name, table_name, column_name FROM duckdb_columns()
               WHERE data_type IN ('VARCHAR', 'JSON') AND NOT internal
                 AND database_name = current_database()"""
    return [
        (f"{quoted(schema)}.{quoted(table)}", quoted(column))
        for schema, table, column in connection.execute(query).fetchall()
    ]


def table_digest(connection: duckdb.DuckDBPyConnection, table: str) -> tuple[int, str]:
    """A table's row count, and a digest of its content that ignores the order of rows."""
    query = f"SELECT count(*), sum(md5_number_lower(t::VARCHAR)) FROM {quoted(table)} AS t"
    count, total = connection.execute(query).fetchall()[0]
    return count, f"{(total or 0) % 2**64:016x}"


def stored_format(connection: duckdb.DuckDBPyConnection) -> int:
    """The warehouse's format version. A newer one than this code knows is refused."""
    query = "SELECT value::INTEGER FROM meta.pins WHERE name = 'format_version'"
    version = connection.execute(query).fetchall()[0][0]
    if version > FORMAT_VERSION:
        raise StudyError(
            f"This study has format version {version}, and this topology-recovery reads up to "
            f"{FORMAT_VERSION}. Upgrade topology-recovery."
        )
    return int(version)


def open_read_only(path: Path) -> duckdb.DuckDBPyConnection:
    """A connection that can change nothing, in the file or outside it."""
    require_usable_path(path)
    config = {**connection_config(), "enable_external_access": "false"}
    started = time.monotonic()
    while True:
        try:
            connection = duckdb.connect(path, read_only=True, config=dict(config))
        except duckdb.IOException as error:
            if (
                "lock" not in str(error).lower()
                or time.monotonic() > started + SECONDS_TO_WAIT_FOR_WRITER
            ):
                raise TransientError(
                    f"{path} cannot be read now: {error}\nTry again later, or query a release."
                ) from None
        except duckdb.ConnectionException:
            # A run in this very process lets go of the file after an idle moment.
            if time.monotonic() > started + SECONDS_TO_WAIT_FOR_OWN_RUN:
                raise
        else:
            connection.execute("SET TimeZone = 'UTC'")
            return connection
        time.sleep(0.05)
