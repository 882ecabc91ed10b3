"""A file's bytes or lines, decompressed, within the limits."""

import io
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

from xopen import xopen

from topology_recovery.errors import StudyError
from topology_recovery.ingest.source import Source
from topology_recovery.progress import Advance

MAX_LINE_BYTES = 8 * 2**20
# Real dumps shrink about fifteen times.
MAX_EXPANSION = 200
FREE_EXPANSION_BYTES = 256 * 2**20
CHUNK_BYTES = 4 * 2**20
HEAD_BYTES = 2**20
COMPRESSIONS = (".zst", ".gz", ".bz2", ".xz")


def damaged(source: Source, reason: str) -> StudyError:
    return StudyError(
        f"{source.name} is truncated or damaged ({reason}). Nothing was changed. Download it "
        "again, wait for its copy to finish, or move it out of raw/."
    )


@contextmanager
def reporting_damage(source: Source) -> Iterator[None]:
    """Every decompressor and file library has exception classes of its own."""
    try:
        yield
    except (StudyError, PermissionError):
        raise
    except Exception as error:
        # Their messages can quote the content.
        raise damaged(source, type(error).__name__) from None


def check_expansion(source: Source, packed: int, unpacked: int) -> None:
    if unpacked > FREE_EXPANSION_BYTES + MAX_EXPANSION * packed:
        raise StudyError(
            f"{source.name} unpacks to over {MAX_EXPANSION} times its size, which is above the "
            "limit and far beyond real posts. Move it out of raw/."
        )


def _too_long(source: Source) -> StudyError:
    return StudyError(
        f"{source.name} has a line above the limit of {MAX_LINE_BYTES // 2**20} MiB. A file has "
        "one post a line."
    )


@dataclass
class _Stream:
    source: Source
    packed: IO[bytes]
    data: IO[bytes]
    advance: Advance
    position: int = 0
    unpacked: int = 0

    def count(self, size: int) -> None:
        before, self.position = self.position, self.packed.tell()
        self.unpacked += size
        self.advance(self.position - before)
        check_expansion(self.source, self.position, self.unpacked)


@contextmanager
def _open(source: Source, advance: Advance = lambda _: None) -> Iterator[_Stream]:
    if source.path.suffix.lower() in COMPRESSIONS and not source.path.stat().st_size:
        raise damaged(source, "it is empty")
    with (
        source.path.open("rb") as packed,
        reporting_damage(source),
        xopen(packed, "rb", threads=0) as data,
    ):
        yield _Stream(source, packed, data, advance)


def head(source: Source, size: int = HEAD_BYTES) -> bytes:
    with _open(source) as stream:
        return stream.data.read(size)


def chunks(source: Source, advance: Advance) -> Generator[bytes, None, None]:
    """Whole lines, some megabytes at a time."""
    with _open(source, advance) as stream:
        while chunk := stream.data.read(CHUNK_BYTES):
            last_line_bytes = len(chunk) - 1 - chunk.rfind(b"\n")
            rest = stream.data.readline(MAX_LINE_BYTES)
            if last_line_bytes + len(rest) >= MAX_LINE_BYTES:
                raise _too_long(source)
            stream.count(len(chunk) + len(rest))
            yield chunk + rest


def text_lines(source: Source, encoding: str, advance: Advance) -> Iterator[str]:
    """Lines with their ends, of whichever kind."""
    with _open(source, advance) as stream:
        text, size = io.TextIOWrapper(stream.data, encoding, newline=""), 0
        try:
            while line := text.readline(MAX_LINE_BYTES):
                if len(line) == MAX_LINE_BYTES:
                    raise _too_long(source)
                if (size := size + len(line)) > HEAD_BYTES:
                    stream.count(size)
                    size = 0
                yield line
        except UnicodeError:
            raise StudyError(
                f"{source.name} starts as {encoding} text and goes on in another encoding. Save "
                "it as UTF-8."
            ) from None
