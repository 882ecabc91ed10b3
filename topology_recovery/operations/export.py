"""Writing a release's table to a file, and never over a study's own."""

import io
from pathlib import Path

import polars as pl

from topology_recovery.errors import StudyError
from topology_recovery.files import write_whole
from topology_recovery.release.library import Library
from topology_recovery.settings_file import load_settings
from topology_recovery.study import Study


def export_table(folder: Path, table: str, file: Path) -> None:
    if (suffix := file.suffix.lower()) not in (".csv", ".parquet"):
        raise StudyError(f"{file} must end in .csv or .parquet.")
    release = Library.open(folder).latest()
    rows = release.table(table)
    _require_outside_inputs(file, release.folder)
    if not file.parent.is_dir():
        raise StudyError(f"There is no folder {file.parent}.")
    # Within a study, a file that the settings do not name today may still be someone's input.
    if _studies_above(file) and file.exists() and _columns(file) != release.marked(rows).columns:
        raise StudyError(
            f"{file} exists, and is no earlier export of {table}. Name another file, or delete it."
        )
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


def _studies_above(path: Path) -> set[Study]:
    folders = {*path.absolute().parents, *path.resolve().parents}
    return {study for study in map(Study, folders) if study.settings_file.is_file()}


def _require_outside_inputs(output: Path, source: Path) -> None:
    """Refuse a place that a study reads or publishes, be it the source's study or the output's."""
    for study in _studies_above(source) | _studies_above(output):
        if any(map(output.resolve().is_relative_to, _protected_paths(study))):
            raise StudyError(
                f"{output} is among the inputs or releases of the study {study.folder}. "
                "Write to another place."
            )


def _protected_paths(study: Study) -> set[Path]:
    """A study's inputs and releases, with the target of every link among them."""
    named = map(study.locate, load_settings(study.settings_file).private_files())
    protected, waiting = set[Path](), [study.raw, study.releases, study.ratings_file, *named]
    while waiting:
        if (path := waiting.pop().resolve()) not in protected:
            protected.add(path)
            waiting += filter(Path.is_symlink, path.rglob("*"))
    return protected
