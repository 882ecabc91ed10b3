"""The study's DuckDB file: short connections, staged writes, one transaction per asset."""

import io
import json
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import polars as pl
from dagster_duckdb import DuckDBResource

from topology_recovery.errors import StudyError
from topology_recovery.resources.database import (
    BOOKKEEPING,
    CONFIG,
    quoted,
    table_digest,
)
from topology_recovery.resources.migrations import migrate
from topology_recovery.resources.tables import Column, Fit, Query, Record, Rows, Staged, Table

_SCRATCH = "_scratch_"


class Warehouse:
    """Only the holder of the study's writer lease may use this."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._open: duckdb.DuckDBPyConnection | None = None

    @contextmanager
    def connect(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """Nested uses share a connection. Keep it short: it shuts every reader out."""
        if self._open:
            yield self._open
            return
        resource = DuckDBResource(database=str(self.path), connection_config=CONFIG)
        with ExitStack() as stack:
            try:
                connection = stack.enter_context(resource.get_connection())
            except duckdb.IOException as error:
                raise StudyError(
                    f"{self.path} cannot be opened for writing: {error}\n"
                    "Close what has it open. Notebooks should read a release instead."
                ) from None
            self._open = stack.enter_context(closing(connection))
            stack.callback(setattr, self, "_open", None)
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield connection

    @contextmanager
    def transaction(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with self.connect() as connection:
            connection.begin()
            try:
                yield connection
            except BaseException:
                connection.rollback()
                raise
            connection.commit()

    def prepare(self) -> None:
        """Create the file if need be, and clear what a killed run left half done."""
        if not self.path.exists():
            unfinished = Warehouse(self.path.with_suffix(".new"))
            for leftover in self.path.parent.glob(f"{unfinished.path.name}*"):
                leftover.unlink()
            with unfinished.connect() as connection:
                connection.execute(BOOKKEEPING)
                unfinished.pin("format_version", lambda: "1")
            unfinished.path.chmod(0o600)
            unfinished.path.rename(self.path)
        with self.connect() as connection:
            migrate(connection)
            query = "SELECT table_name FROM duckdb_tables() WHERE starts_with(table_name, ?)"
            for (name,) in connection.execute(query, [_SCRATCH]).fetchall():
                connection.execute(f"DROP TABLE {quoted(name)}")

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> pl.DataFrame:
        with self.connect() as connection:
            return connection.sql(sql, params=list(parameters)).pl()

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        with self.connect() as connection:
            connection.execute(sql, parameters)

    def append(self, table: str, frame: pl.DataFrame) -> None:
        with self.connect() as connection:
            connection.register("incoming", frame.to_arrow())
            connection.execute(f"INSERT INTO {table} BY NAME SELECT * FROM incoming")
            connection.unregister("incoming")

    @contextmanager
    def scratch(self, query: Query) -> Iterator[str]:
        """A table that holds a query's rows, in order, until the block ends."""
        name = _SCRATCH + uuid.uuid4().hex
        self.execute(f"CREATE TABLE {name} AS {query.sql}", query.parameters)
        yield name
        self.execute(f"DROP TABLE {name}")

    def batches(self, scratch: str, rows: int) -> Iterator[pl.DataFrame]:
        """A scratch table piece by piece, with no connection open between the pieces."""
        for start in range(0, self.query(f"SELECT count(*) FROM {scratch}").item(), rows):
            yield self.query(
                f"SELECT * FROM {scratch} WHERE rowid >= ? AND rowid < ? ORDER BY rowid",
                [start, start + rows],
            )

    def stage(self, table: Table, rows: Rows) -> dict[str, Any]:
        """Write a table's next content out of sight. Returns its row count and digest."""
        staged, columns = _SCRATCH + table.name, table.columns
        if table.flexible and isinstance(rows, pl.DataFrame):
            declared = {column.name: column for column in columns}
            columns = [declared.get(name, Column(name, "DOUBLE", "")) for name in rows.columns]
        layout = ", ".join(f"{quoted(column.name)} {column.type}" for column in columns)
        self.execute(f"CREATE OR REPLACE TABLE {staged} ({layout})")
        if isinstance(rows, Query):
            self.execute(f"INSERT INTO {staged} BY NAME {rows.sql}", rows.parameters)
        else:
            for frame in [rows] if isinstance(rows, pl.DataFrame) else rows:
                _check_shape(table.name, columns, frame)
                self.append(staged, frame.fill_nan(None))
        with self.connect() as connection:
            count, digest = table_digest(connection, staged)
        return {"rows": count, "digest": digest}

    def commit(self, staged: Staged) -> None:
        """Swap in an asset's tables, its fit and its record: all of them, or none."""
        record = staged.record
        with self.transaction() as connection:
            for index, name in enumerate(record.tables):
                if index == 0 and staged.months is not None:
                    connection.execute(
                        f"CREATE TABLE IF NOT EXISTS {name} AS FROM {_SCRATCH}{name} LIMIT 0"
                    )
                    months = [list(staged.months)]
                    connection.execute(f"DELETE FROM {name} WHERE month::VARCHAR IN ?", months)
                    connection.execute(f"INSERT INTO {name} BY NAME FROM {_SCRATCH}{name}")
                    connection.execute(f"DROP TABLE {_SCRATCH}{name}")
                else:
                    connection.execute(f"DROP TABLE IF EXISTS {name}")
                    connection.execute(f"ALTER TABLE {_SCRATCH}{name} RENAME TO {name}")
            for statement in staged.statements:
                connection.execute(*statement)
            if fit := staged.fit:
                arrays = io.BytesIO()
                np.savez(arrays, allow_pickle=False, **fit.arrays)
                connection.execute("DELETE FROM meta.fits WHERE asset = ?", [record.asset])
                connection.execute(
                    "INSERT INTO meta.fits VALUES (?, ?, ?, ?, ?)",
                    [record.asset, fit.id, fit.basis, fit.frozen, arrays.getvalue()],
                )
            connection.execute("DELETE FROM meta.assets WHERE asset = ?", [record.asset])
            connection.execute(
                "INSERT INTO meta.assets VALUES (?, ?)", [record.asset, json.dumps(asdict(record))]
            )

    def records(self) -> dict[str, Record]:
        with self.connect() as connection:
            rows = connection.execute("SELECT asset, record FROM meta.assets").fetchall()
        return {asset: Record(**json.loads(record)) for asset, record in rows}

    def fit(self, asset: str) -> Fit | None:
        with self.connect() as connection:
            query = "SELECT id, basis, frozen, arrays FROM meta.fits WHERE asset = ?"
            row = connection.execute(query, [asset]).fetchone()
        if row is None:
            return None
        return Fit(row[0], row[1], row[2], dict(np.load(io.BytesIO(row[3]), allow_pickle=False)))

    def pin(self, name: str, decide: Callable[[], str]) -> str:
        """A value that the study decides once and then keeps."""
        with self.connect() as connection:
            row = connection.execute(
                "SELECT value FROM meta.pins WHERE name = ?", [name]
            ).fetchone()
        if row:
            return str(row[0])
        value = decide()
        self.execute("INSERT INTO meta.pins VALUES (?, ?)", [name, value])
        return value


def _check_shape(name: str, columns: Sequence[Column], frame: pl.DataFrame) -> None:
    """DuckDB would fill a missing column with nulls, and round 0.7 into an integer column."""
    if set(frame.columns) != {column.name for column in columns}:
        raise ValueError(f"{name} declares {[c.name for c in columns]} but got {frame.columns}")
    for column in columns:
        if "INT" in column.type and frame[column.name].dtype.is_float():
            raise ValueError(f"{name}.{column.name} is declared {column.type} but got floats")
