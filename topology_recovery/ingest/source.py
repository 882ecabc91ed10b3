"""A file to be read, and the account of what became of its rows."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from topology_recovery.errors import StudyError
from topology_recovery.settings import FileRule

LISTED_REJECTS = 10_000


class NotPosts(Exception):
    """The file is something else, and is skipped. The message says what."""

    def __init__(self, reason: str, may_hold_posts: bool = True) -> None:
        super().__init__(reason)
        self.may_hold_posts = may_hold_posts


@dataclass(frozen=True)
class Source:
    """A file, with what the settings and its neighbours say of it."""

    path: Path
    name: str  # within raw/
    rule: FileRule = field(default_factory=FileRule)
    titles: Path | None = None  # a ConvoKit corpus's conversations.json
    is_account_export: bool = False
    skipped_as: str | None = None

    def remedy(self, setting: str) -> str:
        return f'In study.toml, add [[ingest.files]] with match = "{self.name}" and {setting}.'


@dataclass
class Tally:
    """What became of a file's rows, empty ones and headers apart. A reason never quotes a row."""

    format: str = "skipped"
    note: str = ""
    time_column: str = ""
    may_hold_posts: bool = False  # although it was skipped
    read: int = 0
    rejected: int = 0
    rejects: list[tuple[int, str]] = field(default_factory=list)
    synthetic: bool = False
    span: tuple[int, int] | None = None  # seconds between which all of its posts lie
    forgotten_posts: list[str] = field(default_factory=list)  # as forgotten.txt lists them

    def reject(self, rows: pl.DataFrame) -> None:
        self.rejected += len(rows)
        self.rejects += rows.select("line", "problem")[: LISTED_REJECTS - len(self.rejects)].rows()

    def cover(self, seconds: pl.Series) -> None:
        """Widen the span to include these times."""
        if len(known := seconds.drop_nulls()):
            ends = [known[known.arg_min() or 0], known[known.arg_max() or 0], *(self.span or ())]
            self.span = min(ends), max(ends)

    def refuse_if_mostly_rejects(self, source: Source) -> None:
        if 2 * self.rejected > self.read:
            reason = Counter(reason for _, reason in self.rejects).most_common(1)[0][0]
            line = next(line for line, why in self.rejects if why == reason)
            raise StudyError(
                f"{source.name} is mostly not Reddit posts: {self.rejected:,} of {self.read:,} "
                f"rows were rejected (line {line}: {reason}). Correct the file, name its columns "
                "under [[ingest.files]] in study.toml, or move it out of raw/."
            )
