"""Reading one release, which may be damaged or withdrawn."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypedDict

import duckdb
import msgspec
import numpy as np
import polars as pl

from topology_recovery.errors import StudyError, machine_fault
from topology_recovery.paths import require_usable_path
from topology_recovery.release.blocks import Results, Section
from topology_recovery.release.manifest import FILES, WITHDRAWN, Manifest, ancestry, undefined_names
from topology_recovery.resources.warehouse.database import open_read_only, quoted, table_digest
from topology_recovery.spreadsheets import write_csv
from topology_recovery.study import FORMAT_VERSION
from topology_recovery.wording import printable

_REMEDY = "Get a whole copy of the release."


class _Versioned(TypedDict):
    format_version: int


class _Withdrawal(TypedDict):
    withdrawn_at: str
    reason: str


def is_release(folder: Path) -> bool:
    """A damaged release counts. A study never does, even with a stray report.html in it."""
    is_study = (folder / "study.toml").exists()
    return not is_study and any((folder / name).is_file() for name in (*FILES, WITHDRAWN))


def is_withdrawn(folder: Path) -> bool:
    return (folder / WITHDRAWN).exists()


def _read_json(path: Path, shape: type) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        msgspec.convert(content, shape)
    except FileNotFoundError:
        raise StudyError(f"{path} is missing. {_REMEDY}") from None
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise StudyError(printable(f"{path} is damaged: {error}. {_REMEDY}")) from None
    return content


class Release:
    """Its tables are opened when first asked for, so the manifest can be read without them."""

    def __init__(self, folder: Path) -> None:
        require_usable_path(folder)
        self.folder, path = folder, folder / "manifest.json"
        if _read_json(path, _Versioned)["format_version"] > FORMAT_VERSION:
            raise StudyError(f"{folder} has a newer format. Upgrade topology-recovery.")
        self.manifest = _read_json(path, Manifest)
        if lacking := undefined_names(self.manifest):
            raise StudyError(printable(f"{path} is damaged: it lacks {min(lacking)}. {_REMEDY}"))
        self._connection: duckdb.DuckDBPyConnection | None = None

    @property
    def withdrawal(self) -> str | None:
        """When and why it was withdrawn, if it was."""
        if not is_withdrawn(self.folder):
            return None
        notice = _read_json(self.folder / WITHDRAWN, _Withdrawal)
        return printable(
            f"Release {self.manifest['release']} was withdrawn at {notice['withdrawn_at']}, and "
            f"its tables were erased: {notice['reason'].rstrip('.')}."
        )

    @property
    def is_redacted(self) -> bool:
        """Whether its report was deleted too, and a pseudonym was taken out of its manifest."""
        return bool(
            self.withdrawal and _read_json(self.folder / WITHDRAWN, _Withdrawal).get("redacted")
        )

    def require_results(self) -> None:
        if withdrawal := self.withdrawal:
            raise StudyError(f"{withdrawal} Use a later release; `run` makes one.")
        self.file("results.duckdb")

    def file(self, name: str) -> Path:
        if not (path := self.folder / name).is_file():
            raise StudyError(f"{path} is missing. {_REMEDY}")
        return path

    @contextmanager
    def _cursor(self) -> Iterator[duckdb.DuckDBPyConnection]:
        self.require_results()
        path = self.folder / "results.duckdb"
        try:
            connection = self._connection = self._connection or open_read_only(path)
            with connection.cursor() as cursor:
                yield cursor
        except (duckdb.Error, StudyError, UnicodeDecodeError) as error:
            cause = str(error.__context__ or error).splitlines()[0].rstrip(".!")
            damage = printable(f"{path} is damaged: {cause}. {_REMEDY}")
            raise StudyError(machine_fault(error) or damage) from None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def table(self, name: str, **equal: object) -> pl.DataFrame:
        """A table, or its rows with these values."""
        if name not in self.manifest["tables"]:
            names = printable(", ".join(self.manifest["tables"]))
            raise StudyError(f"A release has no table {name}. It has: {names}.")
        where = " AND ".join(["true", *(f"{quoted(column)} = ?" for column in equal)])
        with self._cursor() as cursor:
            return cursor.sql(f"FROM {quoted(name)} WHERE {where}", params=[*equal.values()]).pl()

    def digest(self, table: str) -> tuple[int, str]:
        with self._cursor() as cursor:
            return table_digest(cursor, table)

    def about(self) -> list[tuple[str, bool]]:
        """The release's id and whether it is synthetic, as results.duckdb itself has them."""
        with self._cursor() as cursor:
            return cursor.execute("SELECT release_id, synthetic FROM about").fetchall()

    def asset(self, name: str) -> dict[str, Any]:
        return dict(self.manifest["assets"][name])

    def fit(self, asset: str) -> dict[str, np.ndarray]:
        with self._cursor() as cursor:
            rows = cursor.execute(
                "SELECT name, content FROM fits WHERE asset = ?", [asset]
            ).fetchall()
        return {name: np.array(json.loads(content)) for name, content in rows}

    def lineage(self, table: str) -> dict[str, Any]:
        """The table, and each asset behind it, nearest first."""
        if table not in self.manifest["tables"]:
            raise StudyError(f"A release has no table {table}.")
        names = ancestry(self.manifest, [self.manifest["tables"][table]["asset"]])
        return {
            "table": self.manifest["tables"][table],
            "assets": [{"name": name} | self.asset(name) for name in names],
            "files": self.manifest["source_files"],
            "software": self.manifest["software"],
        }

    def report_sections(self) -> list[Section]:
        """The report, made again from the tables."""
        from topology_recovery.release.report import report_sections

        try:
            return report_sections(Results(self.manifest, cache(self.table)))
        except (LookupError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
            raise StudyError(
                f"No report can be made from the tables of {self.folder} ({error!r}). "
                "Run `topology-recovery verify` on it."
            ) from None

    def marked(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With a column `synthetic` if the release is."""
        return rows.with_columns(synthetic=True) if self.manifest["synthetic"] else rows

    def as_csv(self, rows: pl.DataFrame) -> str:
        stream, rows = io.StringIO(), self.marked(rows)
        write_csv(stream, [rows.columns])
        write_csv(stream, rows.iter_rows())
        return stream.getvalue()
