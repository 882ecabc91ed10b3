"""Opening releases: those of a study, or one alone."""

import io
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from topology_recovery.errors import StudyError
from topology_recovery.resources.database import open_read_only, quoted
from topology_recovery.spreadsheets import write_csv
from topology_recovery.study import FORMAT_VERSION, Study


class Release:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest: dict[str, Any] = json.loads((folder / "manifest.json").read_bytes())
        if self.manifest["format_version"] > FORMAT_VERSION:
            raise StudyError(f"{folder} has a newer format. Upgrade topology-recovery.")
        self._connection = open_read_only(folder / "results.duckdb")

    def table(self, name: str, **equal: object) -> pl.DataFrame:
        """A table, or its rows with these values."""
        if name not in self.manifest["tables"]:
            raise StudyError(
                f"A release has no table {name}. It has: {', '.join(self.manifest['tables'])}."
            )
        where = " AND ".join(["true", *(f"{quoted(column)} = ?" for column in equal)])
        with self._connection.cursor() as cursor:
            return cursor.sql(f"FROM {quoted(name)} WHERE {where}", params=[*equal.values()]).pl()

    def asset(self, name: str) -> dict[str, Any]:
        return dict(self.manifest["assets"][name])

    def fit(self, asset: str) -> dict[str, np.ndarray]:
        with self._connection.cursor() as cursor:
            rows = cursor.execute(
                "SELECT name, content FROM fits WHERE asset = ?", [asset]
            ).fetchall()
        return {name: np.array(json.loads(content)) for name, content in rows}

    def lineage(self, table: str) -> dict[str, Any]:
        """The table, and each asset behind it, nearest first."""
        if table not in self.manifest["tables"]:
            raise StudyError(f"A release has no table {table}.")
        names = [self.manifest["tables"][table]["asset"]]
        for name in names:
            names += [parent for parent in self.asset(name)["parents"] if parent not in names]
        return {
            "table": self.manifest["tables"][table],
            "assets": [{"name": name} | self.asset(name) for name in names],
            "files": self.manifest["source_files"],
            "software": self.manifest["software"],
        }

    def marked(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(synthetic=True) if self.manifest["synthetic"] else rows

    def as_csv(self, rows: pl.DataFrame) -> str:
        stream, rows = io.StringIO(), self.marked(rows)
        write_csv(stream, [rows.columns])
        write_csv(stream, rows.iter_rows())
        return stream.getvalue()

    def export(self, table: str, path: Path) -> None:
        if path.suffix.lower() == ".csv":
            path.write_text(self.as_csv(self.table(table)), encoding="utf-8", newline="")
        elif path.suffix.lower() == ".parquet":
            self.marked(self.table(table)).write_parquet(path)
        else:
            raise StudyError(f"{path} must end in .csv or .parquet.")


@dataclass
class Library:
    """Releases are listed anew each time, so a refresh shows without a restart."""

    folder: Path
    study: Study | None
    show_text: bool = False
    _open: dict[str, Release] = field(default_factory=dict)

    @classmethod
    def open(cls, folder: Path, show_text: bool = False) -> "Library":
        if (folder / "manifest.json").is_file() and (folder / "results.duckdb").is_file():
            library = cls(folder.resolve(), None)
        else:
            study = Study.open(folder)
            library = cls(study.folder, study, show_text)
        if show_text and not (library.study and library.study.warehouse.exists()):
            raise StudyError("--show-text needs the private study. A release holds no text.")
        if not library.folders():
            raise StudyError(f"The study has no release yet. Run `topology-recovery run {folder}`.")
        return library

    def folders(self) -> dict[str, Path]:
        """Newest first."""
        return {
            p.name: p for p in (self.study.all_releases()[::-1] if self.study else [self.folder])
        }

    def release(self, name: str) -> Release:
        if not (folder := self.folders().get(name)):
            raise StudyError(f"There is no release {name} here. Choose another.")
        if name not in self._open:
            self._open[name] = Release(folder)
        return self._open[name]

    def latest(self) -> Release:
        return self.release(next(iter(self.folders())))

    @property
    def notes_file(self) -> Path:
        """Beside a lone release, never in it."""
        return (
            self.folder / "notes.json"
            if self.study
            else self.folder.with_name(f".{self.folder.name}.notes.json")
        )

    def posts(self, user_id: str) -> pl.DataFrame:
        """A user's latest posts, oldest first, from the private warehouse."""
        if not (self.show_text and self.study):
            raise StudyError("Posts show only when the explorer is started with --show-text.")
        with open_read_only(self.study.warehouse) as warehouse:
            return warehouse.sql(
                """FROM (SELECT epoch(created_at - min(created_at) OVER ()) / 86400 AS day,
                                community, model_text(text) AS text FROM raw_posts
                         WHERE user_id = ? AND text NOT NULL ORDER BY day DESC LIMIT 1000)
                   ORDER BY day""",
                params=[user_id],
            ).pl()
