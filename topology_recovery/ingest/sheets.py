"""Tables to cells: delimited text, Excel workbooks and Parquet."""

import csv
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple

import polars as pl

from topology_recovery.errors import StudyError
from topology_recovery.ingest import streams
from topology_recovery.ingest.columns import (
    Columns,
    is_complete,
    post_columns,
    recognise,
    resembles_posts,
)
from topology_recovery.ingest.source import NotPosts, Source, Tally
from topology_recovery.ingest.tables import HEADER_WITHIN_ROWS, SEPARATORS, encoding_of
from topology_recovery.progress import Advance

MAX_WORKBOOK_BYTES = 2 * 2**30
_BATCH_ROWS = 20_000
_BATCH_CHARACTERS = 16 * 2**20
_NO_POSTS = "a table without columns for text, author and time"

# The number of a row's first line, with its cells or else a message on what is wrong with it.
Row = tuple[int, Sequence[str] | str]

csv.field_size_limit(streams.MAX_LINE_BYTES)


class _Header(NamedTuple):
    line: int
    names: list[str]
    score: tuple[bool, int]  # whether it has every role that posts need, and how many it has


def _best_header(rows: Iterable[Row], source: Source) -> _Header | None:
    """Of the first rows, the one most like a header."""
    candidates = []
    for line, cells in islice(rows, HEADER_WITHIN_ROWS):
        if isinstance(cells, str):
            continue
        columns = recognise(cells, source)
        if resembles_posts(columns, source):
            score = is_complete(columns, source), len(columns)
            candidates.append(_Header(line, list(cells), score))
    return max(candidates, key=lambda header: header.score, default=None)


def _no_posts(source: Source) -> Exception:
    if source.rule.columns:
        return StudyError(
            f"{source.name} has no header with the columns that ingest.files gives for it, and "
            f"with text, author and time, in its first {HEADER_WITHIN_ROWS} rows."
        )
    return NotPosts(_NO_POSTS, may_hold_posts=not source.name.lower().endswith(".txt"))


def _cells(
    rows: Iterable[Row], header_line: int, header: list[str], columns: Columns, ragged: bool
) -> Iterator[pl.DataFrame]:
    """`ragged` rows end at their last value. Otherwise a short row has lost some cells."""
    schema = {"line": pl.Int64, "problem": pl.String} | dict.fromkeys(columns, pl.String)
    pick, blanks = itemgetter(*columns.values()), ("",) * len(columns)
    width = max(place for place, name in enumerate(header) if name.strip()) + 1
    batch, size = [], 0
    for line, cells in rows:
        if line <= header_line or cells == header or not any(map(str.strip, cells)):
            continue
        if isinstance(cells, str):
            batch.append((line, cells, *blanks))
        elif not ragged and (len(cells) < width or any(map(str.strip, cells[width:]))):
            problem = f"{len(cells)} cells under a header of {width}"
            batch.append((line, problem, *blanks))
        else:
            picked = pick([*cells, *[""] * (width - len(cells))] if ragged else cells)
            batch.append((line, None, *picked))
            size += sum(map(len, picked))
        if len(batch) == _BATCH_ROWS or size > _BATCH_CHARACTERS:
            yield pl.DataFrame(batch, schema, orient="row")
            batch, size = [], 0
    yield pl.DataFrame(batch, schema, orient="row")


def _delimited(lines: Iterable[str], separator: str, source: Source | None = None) -> Iterator[Row]:
    """With a `source`, the lines are the whole file, so a quotation left open is damage."""
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    while True:
        line = reader.line_num + 1
        try:
            yield line, next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if source and reader.line_num > line:
                # Which of the lines in between were rows of their own cannot be told.
                raise streams.damaged(
                    source, f"the quotation on line {line} does not end"
                ) from None
            if source and "end of data" in str(error):
                raise streams.damaged(source, f"line {line} stops in mid-cell") from None
            yield line, "a stray quotation mark"


def read_delimited(source: Source, tally: Tally, advance: Advance) -> Iterator[pl.DataFrame]:
    sample = streams.head(source)
    while len(sample) > streams.HEAD_BYTES // 2 and max(sample[-2:]) > 127:
        sample = sample[:-2]  # it may end within a character
    if not (encoding := encoding_of(sample)):
        raise NotPosts("not text in UTF-8, UTF-16 or Windows-1252")
    start = sample.decode(encoding).splitlines(keepends=True)
    headers = {
        separator: header
        for separator in SEPARATORS
        if (header := _best_header(_delimited(start, separator), source))
    }
    if not headers:
        raise _no_posts(source)
    separator = max(headers, key=lambda separator: headers[separator].score)
    names = headers[separator].names
    tally.format = "tsv" if separator == "\t" else "csv"
    rows = _delimited(streams.text_lines(source, encoding, advance), separator, source)
    line = next(line for line, cells in rows if cells == names)
    yield from _cells(rows, line, names, post_columns(names, source, tally), ragged=False)


def _sheet_rows(source: Source, sheet: Any) -> Iterator[Row]:
    from openpyxl.utils.escape import unescape

    def text(value: object) -> str:
        return "" if value is None else unescape(value) if isinstance(value, str) else str(value)

    with streams.reporting_damage(source):
        sheet.reset_dimensions()  # writers often state them wrongly
        for line, values in enumerate(sheet.values, 1):
            yield line, list(map(text, values))


def read_workbook(source: Source, tally: Tally, advance: Advance) -> Iterator[pl.DataFrame]:
    """Every sheet that holds posts."""
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which are not read
    with streams.reporting_damage(source), zipfile.ZipFile(source.path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        streams.check_expansion(source, source.path.stat().st_size, size)
        if size > MAX_WORKBOOK_BYTES:
            raise StudyError(
                f"{source.name} unpacks to above the limit of {MAX_WORKBOOK_BYTES // 2**30} GiB. "
                "Save it as CSV."
            )
        book = openpyxl.load_workbook(source.path, read_only=True, data_only=True)
    with closing(book):
        for sheet in book.worksheets:
            if header := _best_header(_sheet_rows(source, sheet), source):
                tally.format = "xlsx"
                rows, columns = (
                    _sheet_rows(source, sheet),
                    post_columns(header.names, source, tally),
                )
                yield from _cells(rows, header.line, header.names, columns, ragged=True)
    if tally.format != "xlsx":
        raise _no_posts(source)


def read_parquet(source: Source, tally: Tally, advance: Advance) -> Iterator[pl.DataFrame]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with streams.reporting_damage(source):
        file = pq.ParquetFile(source.path, buffer_size=streams.HEAD_BYTES, pre_buffer=False)
        header = [field.name for field in file.schema_arrow if not pa.types.is_nested(field.type)]
    if not resembles_posts(recognise(header, source), source):
        raise _no_posts(source)
    tally.format, columns = "parquet", post_columns(header, source, tally)
    names = {role: header[place] for role, place in columns.items()}
    done, unpacked, size = 0, 0, source.path.stat().st_size
    with streams.reporting_damage(source), file:
        for batch in file.iter_batches(4096, columns=list(set(names.values()))):
            cells = pa.table({role: batch[name].cast(pa.string()) for role, name in names.items()})
            cells.validate(full=True)
            streams.check_expansion(source, size, unpacked := unpacked + cells.nbytes)
            yield (
                pl.DataFrame(cells)
                .with_columns(line=pl.int_range(done + 1, done + 1 + len(batch)), problem=None)
                .filter(pl.any_horizontal(pl.col(*names).fill_null("") != ""))
            )
            done += len(batch)
            advance(size * len(batch) / max(file.metadata.num_rows, done))
