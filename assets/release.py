"""Publishing the study's results as an immutable folder."""

import json
import shutil
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from topology_recovery.assets.analyses import ANALYSES
from topology_recovery.assets.behavior.sequences import behavior_types
from topology_recovery.assets.behavior.stages import stages
from topology_recovery.assets.disclosure import (
    decide_report,
    notice,
)
from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.digests import file_checksum
from topology_recovery.files import sync
from topology_recovery.release.manifest import FILES, RUNS, SHARING, build_manifest, content_id
from topology_recovery.resources.report_history import earlier_reports, record_report
from topology_recovery.resources.warehouse.database import literal, quoted
from topology_recovery.resources.warehouse.tables import Table
from topology_recovery.resources.workspace import Workspace
from topology_recovery.study import serial_of

RELEASE = Table(
    "release",
    "the current release",
    """
    release_id  VARCHAR  Its folder in releases/: a serial number and a digest of its content
    """,
)
PUBLIC_TABLES = {table: node for node in ANALYSES for table in node.tables if table.public}


def is_whole(folder: Path) -> bool:
    return all((folder / name).is_file() for name in FILES)


def current_release(workspace: Workspace) -> Path | None:
    record = workspace.records.get("release")
    folder = workspace.study.releases / record.facts["release"] if record else None
    return folder if folder and is_whole(folder) else None


@table_asset(
    RELEASE,
    group="release",
    parents=ANALYSES,
    also_reads=list(PUBLIC_TABLES),
    settings=["study.synthetic", "report.exact_counts", "report.unpublished"],
    checks={"nothing_held_back": "No analysis is left out of the report to protect a few people."},
    needs_first_parent=False,
    is_intact=current_release,
)
def release(step: Step) -> Result:
    """results.duckdb, manifest.json and report.html appear at once, when results change."""
    study = step.workspace.study
    manifest = build_manifest(
        step.workspace.is_synthetic,
        step.node.code_version,
        step.workspace.settings.shareable(),
        {node.name: _lineage(asdict(step.record(node))) for node in ANALYSES},
        {
            table.name: step.record(node).tables[table.name] | {"asset": node.name}
            for table, node in PUBLIC_TABLES.items()
        },
        step.query("SELECT name, checksum FROM input_files").to_dicts(),
    )
    manifest["report"], shown = decide_report(step, manifest)
    release_id = _release_id(step.workspace, content_id(manifest))
    if not is_whole(study.releases / release_id):
        study.releases.mkdir(0o770, exist_ok=True)
        shutil.rmtree(draft := study.draft_release, ignore_errors=True)
        draft.mkdir()
        _write(step, draft, {"release": release_id} | manifest)
        record_report(step.workspace, release_id, shown)
        draft.rename(study.releases / release_id)
        sync(study.releases)
    return Result(
        {RELEASE: pl.DataFrame({"release_id": [release_id]})},
        facts={"release": release_id},
        warnings={"nothing_held_back": notice(step, manifest["report"])},
    )


def _release_id(workspace: Workspace, content: str) -> str:
    """The latest release's id if nothing has changed. A serial number is never used twice."""
    study = workspace.study
    used_ids = [*earlier_reports(workspace), *(path.name for path in study.releases.glob("*"))]
    latest = max(used_ids, key=lambda name: (serial_of(name), -len(name)), default="")
    folder = study.releases / latest
    if latest == f"{serial_of(latest):04d}-{content}" and (is_whole(folder) or not folder.exists()):
        return latest
    return f"{serial_of(latest) + 1:04d}-{content}"


def _write(step: Step, folder: Path, manifest: dict[str, Any]) -> None:
    from topology_recovery.release.blocks import Results
    from topology_recovery.release.numbers import list_numbers
    from topology_recovery.release.report import render_report, report_sections

    about = [manifest["release"], manifest["synthetic"], SHARING["results.duckdb"]]
    _copy_tables(step, folder / "results.duckdb", about)
    sections = report_sections(Results(manifest, cache(lambda t: step.query(f"FROM {quoted(t)}"))))
    report = render_report(manifest, sections)
    (folder / "report.html").write_text(report, encoding="utf-8")
    manifest["files"] = {
        name: file_checksum(folder / name) for name in FILES if name != "manifest.json"
    }
    manifest["numbers"] = list_numbers(sections)
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=1), encoding="utf-8")
    # The warehouse's connection makes files for their owner alone, and a release is for the team.
    mode = (folder / "report.html").stat().st_mode & ~0o222
    for name in FILES:
        sync(folder / name)
        (folder / name).chmod(mode)


def _lineage(record: dict[str, Any]) -> dict[str, Any]:
    kept = ("fingerprint", "version", "shortfall", "warnings", "facts")
    tracked = {key: record["notes"][key] for key in ("mlflow", RUNS) if key in record["notes"]}
    return {key: record[key] for key in kept} | record["lineage"] | tracked


def _copy_tables(step: Step, path: Path, about: list[object]) -> None:
    with step.warehouse.connect() as connection:
        # In the oldest stable format, which every DuckDB since 1.0 opens.
        connection.execute(f"ATTACH {literal(str(path))} AS results (STORAGE_VERSION 'v1.0.0')")
        for table in PUBLIC_TABLES:
            name = quoted(table.name)
            connection.execute(f"CREATE TABLE results.{name} AS FROM {name}")
            connection.execute(
                f"COMMENT ON TABLE results.{name} IS {literal(f'One row is {table.row}.')}"
            )
        connection.execute(
            "CREATE TABLE results.about AS SELECT ? AS release_id, ? AS synthetic, ? AS sharing",
            about,
        )
        connection.execute("CREATE TABLE results.fits (asset VARCHAR, name VARCHAR, content JSON)")
        for node in (behavior_types, stages):
            arrays = {} if step.record(node).shortfall else step.fit_of(node).arrays
            for name, array in arrays.items():
                row = [node.name, name, json.dumps(array.tolist())]
                connection.execute("INSERT INTO results.fits VALUES (?, ?, ?)", row)
        connection.execute("DETACH results")
