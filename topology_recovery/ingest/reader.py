"""Any file of posts, as batches of pseudonymous rows."""

import codecs
import re
from collections.abc import Generator, Iterator
from functools import partial
from pathlib import PurePath
from typing import Protocol

import polars as pl

from topology_recovery.errors import StudyError
from topology_recovery.ingest import streams
from topology_recovery.ingest.dumps import read_json
from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.ingest.records import as_posts, identified
from topology_recovery.ingest.sheets import read_delimited, read_parquet, read_workbook
from topology_recovery.ingest.source import LISTED_REJECTS, NotPosts, Source, Tally
from topology_recovery.ingest.times import parse_times, possible_orders, unordered_dates
from topology_recovery.progress import Advance

_TABLE_READERS = dict.fromkeys([".csv", ".tsv", ".tab", ".psv"], read_delimited) | {
    ".xlsx": read_workbook,
    ".xlsm": read_workbook,
    ".parquet": read_parquet,
    ".pq": read_parquet,
}
_JSON = (".json", ".jsonl", ".ndjson")
_UNSUPPORTED = dict.fromkeys([".zip", ".tar", ".tgz", ".7z", ".rar"], "an archive: unpack it") | (
    dict.fromkeys(
        [".xls", ".ods", ".pkl", ".pickle", ".feather", ".db", ".sqlite", ".rds", ".rdata"],
        "a format that is not read: save it as CSV, xlsx or Parquet",
    )
)
_NOTES = re.compile(r"(?i)readme|licen[sc]e|(md5|sha\d*|check)sums?\b|.*\.(md5|sha\d*|md|pdf)$")


class Filter(Protocol):
    """Which of a dump's rows are wanted."""

    def screen(self, lines: pl.Series, tally: Tally) -> pl.Series:
        """A cheap test of raw lines, false only for those that are surely unwanted."""

    def keep(self, rows: pl.DataFrame) -> pl.Series:
        """The exact test, of the rows that `identified` returns."""


def _cells(
    source: Source, tally: Tally, advance: Advance = lambda _: None, only: Filter | None = None
) -> Iterator[pl.DataFrame]:
    """A file's cells. Its suffix decides the format or, failing that, its first bytes do."""
    name = PurePath(source.path.name.lower())
    is_packed = name.suffix in streams.COMPRESSIONS
    suffix = PurePath(name.stem).suffix if is_packed else name.suffix
    if source.skipped_as or _NOTES.match(name.name):
        raise NotPosts(source.skipped_as or "a note or checksum list", may_hold_posts=False)
    if suffix in _UNSUPPORTED:
        raise NotPosts(_UNSUPPORTED[suffix])
    if suffix in _TABLE_READERS:
        return _TABLE_READERS[suffix](source, tally, advance)
    start = streams.head(source, 4096).removeprefix(codecs.BOM_UTF8).lstrip()
    if suffix in _JSON or re.match(rb'[\[\s]*\{\s*"', start) or (is_packed and suffix != ".txt"):
        if not start:
            raise NotPosts("empty")
        return read_json(
            source, tally, advance, partial(only.screen, tally=tally) if only else None
        )
    if suffix == ".txt":
        return read_delimited(source, tally, advance)
    raise NotPosts("no format of posts", may_hold_posts=False)


def _times(cells: pl.DataFrame) -> pl.Series:
    times = pl.col("utc" if "utc" in cells else "time").str.strip_chars()
    if "clock" in cells:
        day = times.str.replace(r"[ T]00:00:00$", "")
        needs_clock = ~day.str.contains(":") & pl.col("clock").str.contains(r"^\s*\d\d?:\d\d")
        with_clock = day + " " + pl.col("clock").str.strip_chars()
        times = pl.when(needs_clock).then(with_clock).otherwise(times)
    return cells.select(times).to_series()


def _date_order(source: Source) -> str:
    """The order of day, month and year. Any one date can settle it, so all are read."""
    tally, dates = Tally(), set[str]()
    for cells in _cells(source, tally):
        dates |= unordered_dates(_times(cells))
    orders = possible_orders(dates)
    if len(orders) == 1:
        return orders[0]
    choices = " or ".join(f'"{order}"' for order in orders or ("dmy", "mdy"))
    cause = "can be read in more than one order" if orders else "mix day-first and month-first"
    raise StudyError(
        f'{source.name}: the dates in the column "{tally.time_column}" {cause}. '
        + source.remedy(f"date_order = {choices} (day, month and year as they are written)")
    )


def _ids_are_row_numbers(cells: pl.DataFrame) -> bool:
    """Ids that are row numbers would make unrelated posts of two files into one."""
    if "id" not in cells or "parent" in cells:
        return False
    ids = cells.filter(pl.col("problem").is_null())["id"].cast(pl.Float64, strict=False)
    return len(ids) > 1 and not ids.has_nulls() and bool((ids <= 1).any())


def read_posts(
    source: Source,
    pseudonyms: Pseudonyms,
    tally: Tally,
    advance: Advance = lambda _: None,
    only: Filter | None = None,
) -> Generator[pl.DataFrame, None, None]:
    """Yield a file's posts in batches, filling `tally`. `advance` is told of bytes read.

    `only` applies to dumps alone. Damage raises when it is reached, so keep nothing until the end.
    """
    order: str | None = source.rule.date_order
    has_row_numbers = None
    try:
        for cells in _cells(source, tally, advance, only):
            is_dump, times = tally.format == "dump", _times(cells)
            if not order and unordered_dates(times):
                order = _date_order(source)
            if has_row_numbers is None:
                has_row_numbers = not is_dump and _ids_are_row_numbers(cells)
            zone = "UTC" if "utc" in cells else source.rule.time_zone
            if has_row_numbers:
                cells = cells.drop("id")
            cells = cells.hstack(parse_times(times, order, zone))
            rows = identified(cells, source, pseudonyms, tally.format)
            tally.read += len(rows)
            tally.reject(rows.filter(pl.col("problem").is_not_null()))
            if tally.rejected >= LISTED_REJECTS:
                tally.refuse_if_mostly_rejects(source)
            rows = rows.filter(pl.col("problem").is_null())
            tally.cover(rows["seconds"])
            tally.synthetic |= rows["synthetic"].any()
            yield as_posts(rows.filter(only.keep(rows)) if only and is_dump else rows, pseudonyms)
    except NotPosts as skipped:
        tally.note, tally.may_hold_posts = str(skipped), skipped.may_hold_posts
    tally.refuse_if_mostly_rejects(source)
    if source.is_account_export:
        tally.format = "account export"
