"""Reading the files in raw/."""

import json
from contextlib import nullcontext
from dataclasses import asdict
from itertools import accumulate, groupby
from typing import Any

import polars as pl

from topology_recovery.assets.node import Result, table_asset
from topology_recovery.assets.step import Step
from topology_recovery.digests import digest, file_checksum
from topology_recovery.errors import StudyError
from topology_recovery.ingest.dumps import Tally, is_dump, read_dump
from topology_recovery.progress import Advance, track
from topology_recovery.resources.tables import Query, Table
from topology_recovery.resources.workspace import Workspace

SMALL_BYTES = 8 * 2**20

SOURCE_FILES = Table(
    "source_files",
    "a file in raw/",
    """
    file           VARCHAR  Path within raw/
    checksum       VARCHAR  SHA-256; null for a skipped file
    format         VARCHAR  `dump`, or `skipped` for a file that is not one
    rows_read      BIGINT   Lines that are not empty
    rows_rejected  BIGINT   Malformed lines
    synthetic      BOOLEAN  Whether it holds generated posts
    """,
)
INPUT_FILES = Table(
    "input_files",
    "a dump file, as a release shows it",
    """
    name           VARCHAR  Null unless it is a monthly dump's, since others may hold a username
    checksum       VARCHAR  SHA-256
    rows_read      BIGINT   Lines that are not empty
    rows_rejected  BIGINT   Malformed lines
    """,
    public=True,
)
MONTHLY_NAME = r"(?:^|/)(R[CS]_\d{4}-\d\d(?:\.\w{2,6})?)$"
REJECTED_LINES = Table(
    "rejected_lines",
    "a malformed line, up to 10,000 a file",
    """
    file    VARCHAR  Path within raw/
    line    BIGINT   Line number, from 1
    reason  VARCHAR  What is wrong with it
    """,
)
SOURCE_MONTHS = Table(
    "source_months",
    "a month that the files have posts in",
    """
    month   DATE     Its first day
    digest  VARCHAR  Changes when any copy of one of its posts does
    """,
)


def raw_files(workspace: Workspace) -> dict[str, str]:
    """Each file's size and time of change. Hidden files and folders are passed over."""
    raw, found = workspace.study.raw, {}
    for path in sorted(raw.rglob("*")):
        name = path.relative_to(raw)
        if any(part.startswith(".") for part in name.parts) or path.is_dir():
            continue
        if not path.exists():
            raise StudyError(f"raw/{name} is a link to a file that is not there.")
        found[name.as_posix()] = f"{path.stat().st_size} {path.stat().st_mtime_ns}"
    if not found and not workspace.settings.behavior.variables:
        raise StudyError(
            f"There is nothing to read. Put Reddit dump files (such as RC_2020-01.zst) in {raw}, "
            "or set behavior.variables in study.toml."
        )
    return found


@table_asset(
    SOURCE_FILES,
    INPUT_FILES,
    REJECTED_LINES,
    SOURCE_MONTHS,
    group="ingest",
    files=raw_files,
    checks={"all_read": "No file was skipped and no line was malformed."},
)
def source_files(step: Step) -> Result:
    """A new or changed file is read once, whatever months it holds, and its names are hashed."""
    stamps, raw = step.workspace.once(raw_files), step.workspace.study.raw
    dumps = [name for name in stamps if is_dump(raw / name)]
    step.warehouse.execute(
        "DELETE FROM cache.file_posts WHERE read_id NOT IN (SELECT read_id FROM cache.file_reads)"
    )
    sizes = {name: (raw / name).stat().st_size for name in dumps}
    reads: dict[str, dict[str, Any]] = {}
    ends = dict(zip(sizes, accumulate(sizes.values()), strict=True))
    with track("Reading files", sum(sizes.values())) as advance:
        # Small files share a connection, since closing one costs more than reading them.
        for (is_small, _), names in groupby(
            dumps, lambda name: (sizes[name] < SMALL_BYTES, ends[name] // SMALL_BYTES)
        ):
            with step.warehouse.connect() if is_small else nullcontext():
                reads |= {name: _read(step, name, stamps[name], advance) for name in names}
    read_ids = [read["id"] for read in reads.values()]
    switch_over = [
        Query(f"DELETE FROM cache.{table} WHERE read_id NOT IN ?::VARCHAR[]", [read_ids])
        for table in ("file_posts", "file_reads")
    ] + [Query("UPDATE cache.file_reads SET in_use = true")]
    if not any(read["kept"] for read in reads.values()):
        if not step.workspace.settings.behavior.variables:
            raise StudyError(
                f"No file in {raw} holds Reddit posts ({', '.join(list(stamps)[:3])}). Put dump "
                "files there: one JSON record a line, plain or as .zst, .gz, .bz2 or .xz."
            )
        return Result(shortfall="The study has no posts in raw/.", statements=switch_over)
    files = pl.DataFrame(
        [_describe(name, reads.get(name)) for name in stamps], infer_schema_length=None
    )
    rejects = [(name, *reject) for name, read in reads.items() for reject in read["rejects"]]
    months = Query(
        """SELECT month, sum(digests)::VARCHAR AS digest FROM (
               SELECT date_trunc('month', min(created_at)) AS month,
                      sum(DISTINCT row_digest) AS digests
               FROM cache.file_posts WHERE read_id IN ? GROUP BY kind, post_id
           ) GROUP BY month ORDER BY month""",
        [read_ids],
    )
    rejected, skipped = int(files["rows_rejected"].sum()), len(stamps) - len(dumps)
    return Result(
        {
            SOURCE_FILES: files,
            INPUT_FILES: files.filter(format="dump").select(
                "checksum",
                "rows_read",
                "rows_rejected",
                name=pl.col("file").str.extract(MONTHLY_NAME),
            ),
            REJECTED_LINES: pl.DataFrame(rejects, ["file", "line", "reason"], orient="row"),
            SOURCE_MONTHS: months,
        },
        facts={
            "malformed lines": rejected,
            "skipped files": skipped,
            "synthetic": files["synthetic"].any(),
        },
        warnings={"all_read": _unread(rejected, skipped)},
        statements=switch_over,
    )


def _unread(rejected: int, skipped: int) -> str | None:
    lines = f"Malformed lines left out: {rejected:,} (see the table rejected_lines). "
    files = f"Files skipped as not dumps: {skipped:,} (see the table source_files)."
    return (lines * bool(rejected) + files * bool(skipped)).strip() or None


def _describe(name: str, read: dict[str, Any] | None) -> dict[str, Any]:
    return {
        "file": name,
        "checksum": read and read["checksum"],
        "format": "dump" if read else "skipped",
        "rows_read": read["kept"] + read["rejected"] if read else 0,
        "rows_rejected": read["rejected"] if read else 0,
        "synthetic": bool(read and read["synthetic"]),
    }


def _checksum(step: Step, name: str, stamp: str) -> str:
    known = step.query(
        "SELECT checksum FROM cache.checksums WHERE file = ? AND stamp = ?", name, stamp
    )
    if len(known):
        return str(known.item())
    checksum = file_checksum(step.workspace.study.raw / name)
    step.warehouse.execute("INSERT INTO cache.checksums VALUES (?, ?, ?)", [name, stamp, checksum])
    return checksum


def _read(step: Step, name: str, stamp: str, advance: Advance) -> dict[str, Any]:
    """Copy a file's posts into the cache, unless they are there. They count once it is whole."""
    path, checksum = step.workspace.study.raw / name, _checksum(step, name, stamp)
    read_id = digest(checksum, step.node.code_version)
    known = step.query("SELECT tally::VARCHAR FROM cache.file_reads WHERE read_id = ?", read_id)
    if len(known):
        advance(path.stat().st_size)
        return dict(json.loads(known.item()))
    tally = Tally()
    for posts in read_dump(path, step.workspace.pseudonyms, tally, advance):
        with step.warehouse.connect() as connection:
            connection.register("posts", posts.to_arrow())
            connection.execute(
                """INSERT INTO cache.file_posts BY NAME
                   SELECT *, ? AS read_id, md5_number_lower(posts::VARCHAR) AS row_digest
                   FROM posts""",
                [read_id],
            )
    read = asdict(tally) | {"id": read_id, "checksum": checksum}
    step.warehouse.execute(
        "INSERT INTO cache.file_reads VALUES (?, ?, false)", [read_id, json.dumps(read)]
    )
    return read
