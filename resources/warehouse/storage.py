"""The study's DuckDB file: short connections, staged writes, one transaction per asset."""

import io
import json
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import polars as pl

from topology_recovery.files import sync
from topology_recovery.fits import Arrays, fit_id
from topology_recovery.resources.warehouse.connection import Connector
from topology_recovery.resources.warehouse.database import (
    BOOKKEEPING,
    literal,
    quoted,
    table_digest,
)
from topology_recovery.resources.warehouse.migrations import migrate
from topology_recovery.resources.warehouse.tables import (
    OUTDATED,
    Column,
    Fit,
    Query,
    Record,
    Rows,
    Staged,
    Table,
)

_SCRATCH = "_scratch_"


class Warehouse:
    """Only the holder of the study's writer lease may use this, unless it is `read_only`."""

    def __init__(self, path: Path, read_only: bool = False) -> None:
        # If it is a link, `rewrite` must replace the file itself.
        self.path, self.read_only = path.resolve(), read_only
        connector = Connector(self.path, read_only)
        self.connect, self.lingering = connector.connect, connector.lingering
        self.close = connector.close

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
        for leftover in self.path.parent.glob(f"{self._draft.name}*"):
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
        shutil.rmtree(f"{self.path}.tmp", ignore_errors=True)
        if not self.path.exists():
            with (draft := Warehouse(self._draft)).connect() as connection:
                connection.execute(BOOKKEEPING)
                draft.pin("format_version", lambda: "1")
            self._draft.rename(self.path)
        self.path.chmod(0o600)  # a copy from a backup may have lost it
        with self.connect() as connection:
            migrate(connection)
            _drop_scratch(connection)

    @property
    def _draft(self) -> Path:
        return self.path.with_suffix(".new")

    def rewrite(self) -> None:
        """Copy the rows to a new file. Deleted ones would otherwise stay in its free blocks."""
        with self.connect() as connection:
            connection.execute("CHECKPOINT")
            connection.execute(f"ATTACH {literal(str(self._draft))} AS draft")
            name = connection.sql("SELECT current_database()").pl().item()
            connection.execute(f"COPY FROM DATABASE {quoted(name)} TO draft; DETACH draft")
        self.close()  # a run's lingering connection would go on writing to the old file
        sync(self._draft)
        self._draft.replace(self.path)
        sync(self.path.parent)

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

    def create_scratch(self, name: str, columns: Sequence[Column]) -> str:
        """An empty table, which lasts until the next commit."""
        layout = ", ".join(f"{quoted(column.name)} {column.type}" for column in columns)
        self.execute(f"CREATE OR REPLACE TABLE {_SCRATCH}{name} ({layout})")
        return _SCRATCH + name

    def stage(self, table: Table, rows: Rows) -> dict[str, Any]:
        """Write a table's next content out of sight. Returns its row count and digest."""
        columns = table.columns
        if table.flexible and isinstance(rows, pl.DataFrame):
            declared = {column.name: column for column in columns}
            columns = [declared.get(name, Column(name, "DOUBLE", "")) for name in rows.columns]
        staged = self.create_scratch(table.name, columns)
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
                else:
                    connection.execute(f"DROP TABLE IF EXISTS {name}")
                    connection.execute(f"ALTER TABLE {_SCRATCH}{name} RENAME TO {name}")
            for statement in staged.statements:
                connection.execute(*statement)
            _drop_scratch(connection)
            if staged.fit:
                self.store_fit(record.asset, staged.fit)
            connection.execute("DELETE FROM meta.assets WHERE asset = ?", [record.asset])
            connection.execute(
                "INSERT INTO meta.assets VALUES (?, ?)", [record.asset, json.dumps(asdict(record))]
            )

    def records(self) -> dict[str, Record]:
        with self.connect() as connection:
            rows = connection.execute("SELECT asset, record FROM meta.assets").fetchall()
        return {asset: Record(**json.loads(record)) for asset, record in rows}

    def fits(self, asset: str, condition: str = "true", *parameters: Any) -> list[Fit]:
        """An asset's kept fits, the one in use first."""
        # A reader may meet a study of format 2, which lacks these columns.
        newer_columns = "SELECT NULL AS inputs, NULL AS size, NULL AS in_use"
        query = f"""SELECT id, basis, frozen, arrays, inputs, size
                    FROM (FROM meta.fits UNION ALL BY NAME {newer_columns})
                    WHERE asset = ? AND {condition} ORDER BY in_use DESC, basis"""
        with self.connect() as connection:
            rows = connection.execute(query, [asset, *parameters]).fetchall()
        return [
            Fit(id_, basis, frozen, _unpacked(arrays), inputs, size)
            for id_, basis, frozen, arrays, inputs, size in rows
        ]

    def fit(self, asset: str) -> Fit | None:
        """The asset's fit that is in use."""
        return next(iter(self.fits(asset, "in_use IS NOT false")), None)

    def store_fit(self, asset: str, fit: Fit) -> None:
        """Put it in use. Fits under other settings are kept, in case the study returns to them."""
        self.execute(
            """DELETE FROM meta.fits WHERE asset = ? AND basis = ? AND frozen = ?
               AND (NOT frozen OR size IS NOT DISTINCT FROM ?)""",
            [asset, fit.basis, fit.frozen, fit.size],
        )
        self.execute("UPDATE meta.fits SET in_use = false WHERE asset = ?", [asset])
        self.execute(
            "INSERT INTO meta.fits VALUES (?, ?, ?, ?, ?, ?, ?, true)",
            [asset, fit.id, fit.basis, fit.frozen, _packed(fit.arrays), fit.inputs, fit.size],
        )

    def amend_fit(self, old_id: str, arrays: Arrays) -> None:
        """Give a fit other arrays, and so another id, wherever it is kept."""
        new_id = fit_id(arrays)
        amend = "UPDATE meta.fits SET id = ?, arrays = ? WHERE id = ?"
        self.execute(amend, [new_id, _packed(arrays), old_id])
        self.execute(
            """UPDATE cache.positions SET model_id = replace(model_id, $1, $2)
               WHERE starts_with(model_id, $1)""",
            [old_id, new_id],
        )

    def outdate(self, assets: Iterable[str], reason: str) -> None:
        """Make the next run compute these assets, and give this reason."""
        self.execute(
            """UPDATE meta.assets SET record = json_merge_patch(record, {'fingerprint': ?}::JSON)
               WHERE asset IN ?::VARCHAR[]""",
            [OUTDATED + reason, list(assets)],
        )

    def pins(self) -> dict[str, str]:
        with self.connect() as connection:
            return dict(connection.execute("FROM meta.pins").fetchall())

    def pin(self, name: str, decide: Callable[[], str]) -> str:
        """A value that the study decides once and then keeps."""
        if (value := self.pins().get(name)) is None:
            value = decide()
            if not self.read_only:
                self.execute("INSERT INTO meta.pins VALUES (?, ?)", [name, value])
        return value


def _packed(arrays: Arrays) -> bytes:
    np.savez(stream := io.BytesIO(), allow_pickle=False, **arrays)
    return stream.getvalue()


def _unpacked(content: bytes) -> Arrays:
    return dict(np.load(io.BytesIO(content), allow_pickle=False))


def _drop_scratch(connection: duckdb.DuckDBPyConnection) -> None:
    query = "SELECT table_name FROM duckdb_tables() WHERE starts_with(table_name, ?)"
    for (name,) in connection.execute(query, [_SCRATCH]).fetchall():
        connection.execute(f"DROP TABLE {quoted(name)}")


def _check_shape(name: str, columns: Sequence[Column], frame: pl.DataFrame) -> None:
    """DuckDB would fill a missing column with nulls, and round 0.7 into an integer column."""
    if set(frame.columns) != {column.name for column in columns}:
        raise ValueError(f"{name} declares {[c.name for c in columns]} but got {frame.columns}")
    for column in columns:
        if "INT" in column.type and frame[column.name].dtype.is_float():
            raise ValueError(f"{name}.{column.name} is declared {column.type} but got floats")
