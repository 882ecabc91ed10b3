"""Writing a release's table to a file, and never over a study's own."""

import io
from pathlib import Path

import polars as pl

from topology_recovery.errors import StudyError
from topology_recovery.files import write_whole
from topology_recovery.operations.outputs import (
    keep_private,
    require_outside_inputs,
    studies_above,
)
from topology_recovery.release.library import Library


def export_table(folder: Path, table: str, file: Path) -> None:
    if (suffix := file.suffix.lower()) not in (".csv", ".parquet"):
        raise StudyError(f"{file} must end in .csv or .parquet.")
    release = Library.open(folder).latest()
    rows = release.table(table)
    require_outside_inputs(file, release.folder)
    if not file.parent.is_dir():
        raise StudyError(f"There is no folder {file.parent}.")
    # Within a study, a file that the settings do not name today may still be someone's input.
    if studies_above(file) and file.exists() and _columns(file) != release.marked(rows).columns:
        raise StudyError(
            f"{file} exists, and is no earlier export of {table}. Name another file, or delete it."
        )
    keep_private(file)
    if suffix == ".csv":
        write_whole(file.resolve(), release.as_csv(rows))
    else:
        release.marked(rows).write_parquet(stream := io.BytesIO())
        write_whole(file.resolve(), stream.getvalue())


def _columns(file: Path) -> list[str]:
    try:
        scan = pl.scan_csv if file.suffix.lower() == ".csv" else pl.scan_parquet
        return scan(file, glob=False).collect_schema().names()
    except pl.exceptions.PolarsError:
        return []
