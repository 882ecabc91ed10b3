"""Streaming NDJSON dump files, plain or compressed, as batches of pseudonymous posts."""

import codecs
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import polars as pl
from xopen import xopen

from topology_recovery.errors import StudyError
from topology_recovery.ingest.cleaning import plain_text
from topology_recovery.ingest.pseudonyms import Pseudonyms, is_bot_name
from topology_recovery.ingest.records import MalformedRecord, Post, parse_line
from topology_recovery.progress import Advance

MAX_LINE_BYTES = 8 * 2**20
LISTED_REJECTS = 10_000
BATCH_ROWS = 100_000
BATCH_BYTES = 128 * 2**20
_DUMP_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_COMPRESSION_SUFFIXES = {".zst", ".gz", ".bz2", ".xz"}
_POST_SCHEMA = pl.Schema(
    dict.fromkeys(Post._fields, pl.String) | {"created_at": pl.Float64, "synthetic": pl.Boolean}
)


@dataclass
class Tally:
    """What became of a file's lines. Empty lines are not counted."""

    kept: int = 0
    rejected: int = 0
    synthetic: bool = False
    rejects: list[tuple[int, str]] = field(default_factory=list)

    def reject(self, line: int, reason: str) -> None:
        self.rejected += 1
        if len(self.rejects) < LISTED_REJECTS:
            self.rejects.append((line, reason))


def is_dump(path: Path) -> bool:
    """By its name; or, where that says nothing, by starting as a JSON object does."""
    suffix = path.suffix.lower()
    if suffix in _COMPRESSION_SUFFIXES:
        return Path(path.stem).suffix.lower() not in (".csv", ".tsv", ".tar")
    if suffix in _DUMP_SUFFIXES:
        return True
    with path.open("rb") as stream:
        return stream.read(1024).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b'{"')


def read_dump(
    path: Path, pseudonyms: Pseudonyms, tally: Tally, advance: Advance = lambda _: None
) -> Iterator[pl.DataFrame]:
    """Yield a file's posts in batches, filling `tally`. `advance` is told of bytes read.

    A damaged file raises only when the damage is reached, so keep nothing until the end.
    """
    now = time.time() + 86_400  # allow for a clock that is behind
    posts: list[Post] = []
    held = position = 0
    with path.open("rb") as raw:
        for number, line in enumerate(_lines(path, raw), start=1):
            if line.isspace():
                continue
            try:
                posts.append(parse_line(line, now))
            except MalformedRecord as error:
                tally.reject(number, str(error))
                if str(error) in ("not valid JSON", "not UTF-8 text") and line[-1:] != b"\n":
                    _refuse_if_mostly_rejects(path, tally, len(posts) + 1)
                    raise _truncated(path, f"line {number} stops in mid-record") from None
                if tally.rejected == LISTED_REJECTS:
                    _refuse_if_mostly_rejects(path, tally, len(posts))
            held += len(line)
            if len(posts) >= BATCH_ROWS or held >= BATCH_BYTES:
                yield _frame(posts, pseudonyms, tally)
                posts, held = [], 0
                advance(raw.tell() - position)
                position = raw.tell()
    _refuse_if_mostly_rejects(path, tally, len(posts))
    yield _frame(posts, pseudonyms, tally)
    advance(path.stat().st_size - position)


def _lines(path: Path, raw: IO[bytes]) -> Iterator[bytes]:
    if path.suffix.lower() in _COMPRESSION_SUFFIXES and path.stat().st_size == 0:
        raise _truncated(path, "it is empty")
    try:
        with xopen(raw, "rb", threads=0) as stream:
            line = stream.readline(MAX_LINE_BYTES).removeprefix(codecs.BOM_UTF8)
            if line.lstrip()[:1] == b"[" or line.strip() == b"{":
                raise StudyError(
                    f"{path.name} is one JSON document, not one record a line. Convert it, for "
                    "example with `jq -c '.[]'`, or move it out of raw/."
                )
            while line:
                if len(line) >= MAX_LINE_BYTES - len(codecs.BOM_UTF8):
                    raise StudyError(
                        f"{path.name} has a line above the limit of {MAX_LINE_BYTES // 2**20} "
                        "MiB. A dump has one JSON record a line."
                    )
                yield line
                line = stream.readline(MAX_LINE_BYTES)
    except StudyError:
        raise
    except Exception as error:  # every decompressor has exception classes of its own
        raise _truncated(path, str(error)) from None


def _truncated(path: Path, reason: str) -> StudyError:
    return StudyError(
        f"{path.name} is truncated or damaged ({reason}). Nothing was changed. Download it again, "
        "wait for its copy to finish, or move it out of raw/."
    )


def _refuse_if_mostly_rejects(path: Path, tally: Tally, pending: int) -> None:
    if tally.rejected > tally.kept + pending:
        line, reason = tally.rejects[0]
        raise StudyError(
            f"{path.name} is mostly not Reddit posts (line {line}: {reason}). A dump is UTF-8 "
            "text with one JSON record a line. Correct the file, or move it out of raw/."
        )


def _per_distinct(
    column: pl.Series, function: Callable[[str], object], dtype: type[pl.DataType]
) -> pl.Series:
    distinct = column.drop_nulls().unique()
    mapped = pl.Series([function(value) for value in distinct], dtype=dtype)
    return column.replace_strict(distinct, mapped, default=None, return_dtype=mapped.dtype)


def _frame(posts: list[Post], pseudonyms: Pseudonyms, tally: Tally) -> pl.DataFrame:
    columns = list(zip(*posts, strict=True)) or [()] * len(_POST_SCHEMA)
    frame = pl.DataFrame(dict(zip(_POST_SCHEMA, columns, strict=True)), _POST_SCHEMA)
    tally.kept += len(frame)
    tally.synthetic |= frame["synthetic"].any()
    title, body = (plain_text(frame[part], pseudonyms) for part in ("title", "body"))
    return frame.select(
        "post_id",
        "kind",
        "parent_id",
        "parent_kind",
        "thread_id",
        user_id=_per_distinct(frame["author"], pseudonyms.of, pl.String),
        is_bot=_per_distinct(frame["author"], is_bot_name, pl.Boolean).fill_null(False),
        community=_per_distinct(frame["community"], pseudonyms.community, pl.String),
        created_at=pl.col("created_at").cast(pl.Int64).mul(1_000_000).cast(pl.Datetime("us")),
        text=pl.concat_str(title, body, separator="\n", ignore_nulls=True).replace("", None),
    )
