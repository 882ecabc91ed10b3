"""One connection to the warehouse, open no longer than it is useful."""

import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path

import duckdb

from topology_recovery.errors import TransientError
from topology_recovery.files import owner_only
from topology_recovery.machine import out_of_memory
from topology_recovery.resources.warehouse.database import (
    connection_config,
    memory_limit_megabytes,
    open_read_only,
)

IDLE_SECONDS = 0.5
# A run that is never idle pauses now and then, for longer than a waiting reader does.
BUSY_SECONDS, PAUSE_SECONDS = 10, 0.15
# In a commit or in a stream of results, DuckDB gives the error another type.
_OUT_OF_MEMORY = re.compile(r"Out of Memory|(could not|failed to) (allocate|pin) (block|data)")

Opener = Callable[[], AbstractContextManager[duckdb.DuckDBPyConnection]]


@contextmanager
def _explaining_memory() -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, OSError) as error:
        if not _OUT_OF_MEMORY.search(str(error)):
            raise
        share = f"The warehouse, whose share is {memory_limit_megabytes():,} MB,"
        raise out_of_memory(share) from None


class Connector:
    """A writer shuts every reader out, so it lets go of the file whenever it is idle."""

    def __init__(self, path: Path, read_only: bool) -> None:
        self._path, self._read_only = path, read_only
        self._lock, self._stack = threading.RLock(), ExitStack()
        self._open: duckdb.DuckDBPyConnection | None = None
        self._users, self._since = 0, 0.0
        self._lingers = False
        self._opener: Opener | None = None
        self._timer: threading.Timer | None = None

    @contextmanager
    def connect(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """Nested uses share the connection."""
        # DuckDB's log and spill files hold text too.
        with self._lock, owner_only(), _explaining_memory():
            if self._timer:
                self._timer.cancel()
            if self._open and not self._users and time.monotonic() > self._since + BUSY_SECONDS:
                self.close()
                time.sleep(PAUSE_SECONDS)
            if not self._open:
                self._open = self._stack.enter_context(closing(self._connect()))
                self._since = time.monotonic()
            self._users += 1
            may_linger = False
            try:
                yield self._open
                may_linger = self._lingers
            finally:
                self._users -= 1
                if not self._users and may_linger:
                    self._timer = threading.Timer(IDLE_SECONDS, self.close)
                    self._timer.start()
                elif not self._users:
                    self.close()

    @contextmanager
    def lingering(self, opener: Opener | None = None) -> Iterator[None]:
        """Opening and closing take longer than most queries, so a run waits a moment to close.

        A Dagster run gives the `opener` of its DuckDB resource.
        """
        self._lingers, self._opener = True, opener
        try:
            yield
        finally:
            self._lingers, self._opener = False, None
            self.close()

    def close(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            self._open = None
            self._stack.close()

    def _open_outside_a_run(self) -> AbstractContextManager[duckdb.DuckDBPyConnection]:
        """With the same settings, and the same patience for readers."""
        from dagster_duckdb import DuckDBResource

        resource = DuckDBResource(database=str(self._path), connection_config=connection_config())
        return resource.get_connection()

    def _connect(self) -> duckdb.DuckDBPyConnection:
        if self._read_only:
            return open_read_only(self._path)
        try:
            connection = self._stack.enter_context((self._opener or self._open_outside_a_run)())
        except duckdb.IOException as error:
            raise TransientError(
                f"{self._path} cannot be opened for writing: {error}\n"
                "Close what has it open. Notebooks should read a release instead."
            ) from None
        opened: duckdb.DuckDBPyConnection = connection.execute("SET TimeZone = 'UTC'")
        # In Jupyter without ipywidgets the bar is off, and DuckDB refuses to set it even to that.
        if opened.execute("SELECT current_setting('enable_progress_bar')").fetchall()[0][0]:
            opened.execute("SET enable_progress_bar = false")
        return opened
