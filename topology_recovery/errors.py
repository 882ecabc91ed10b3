"""The ways in which work stops short without a bug being at fault."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

_FULL_DISK = re.compile(r"No space left|disk is full|disk I/O error|quota exceeded|File too large")


class StudyError(Exception):
    """Something the user can fix. The message names the file, line or key, and the remedy."""

    def _render_traceback_(self) -> list[str]:
        """A notebook shows the message alone, as the CLI does."""
        return [f"StudyError: {self}"]


class TransientError(StudyError):
    """A fault that may clear up by itself, so the daemon tries again."""


class ModelUnavailable(TransientError):
    """A model is gated, misnamed, or out of reach."""


class UnsuitedPrecision(StudyError):
    """A model cannot run in this numeric mode."""


class NotEnoughData(Exception):
    """The study cannot support an analysis. The message says what is missing and how much.

    The message reaches the public report, so counts of people in it go through
    `privacy.people`, and stand after a colon, where the report rounds them.
    """


def machine_fault(error: BaseException) -> str | None:
    """A message for the user if the disk or a file is at fault. None for a bug."""
    # DuckDB and SQLite name a full disk only in words, and Dagster wraps their errors in its own.
    message = "".join(traceback.format_exception(error, limit=0))
    if "same database file with a different configuration" in message:
        return "This process has the warehouse or release open with duckdb.connect. Close it first."
    if _FULL_DISK.search(message):
        return "The disk is full. Finished work is kept; free some space and run again."
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else str(error)
    return None


@contextmanager
def explaining_machine_faults() -> Iterator[None]:
    """A full disk or an unreadable file becomes a StudyError. A bug stays what it is."""
    try:
        yield
    except Exception as error:
        if isinstance(error, StudyError) or not (fault := machine_fault(error)):
            raise
        raise StudyError(fault) from None
