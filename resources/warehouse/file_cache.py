"""Each file's posts, read once into the warehouse. A stopped run goes on at the next file."""

import json
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass

import polars as pl

from topology_recovery.ingest.source import Tally
from topology_recovery.machine import usable_cores, usable_memory
from topology_recovery.progress import track
from topology_recovery.resources.warehouse.storage import Warehouse
from topology_recovery.resources.warehouse.tables import Query
from topology_recovery.threads import interleaved

BYTES_PER_THREAD = 4 * 2**30
MOST_THREADS = 8
# Opening and closing the warehouse costs more than reading a small file, so writes are gathered.
WRITE_AT_MEGABYTES = 48
WRITE_AFTER_SECONDS = 3

Batches = Generator[pl.DataFrame, None, None]


@dataclass(frozen=True)
class Read:
    """One pass over one file. Its `id` is a digest of everything that the rows depend on.

    `start` is called, on the run's own thread, only if the cache lacks those rows.
    """

    id: str
    size: int
    start: Callable[[Tally, Callable[[float], None]], Batches]


def default_threads() -> int:
    return max(1, min(usable_cores(), usable_memory() // BYTES_PER_THREAD, MOST_THREADS))


def store_posts(warehouse: Warehouse, posts: pl.DataFrame) -> None:
    with warehouse.connect() as connection:
        connection.register("posts", posts.to_arrow())
        connection.execute(
            """INSERT INTO cache.file_posts BY NAME
               SELECT *, md5_number_lower((
                   post_id, kind, user_id, is_bot, community, created_at, time_rank, text,
                   parent_id, parent_kind, thread_id, is_context)::VARCHAR) AS row_digest
               FROM posts"""
        )
        connection.unregister("posts")


class FileCache:
    def __init__(self, warehouse: Warehouse, threads: int | None) -> None:
        self._warehouse, self._threads = warehouse, threads or default_threads()
        with warehouse.connect():
            warehouse.execute(
                """DELETE FROM cache.file_posts
                   WHERE read_id NOT IN (SELECT read_id FROM cache.file_reads)"""
            )
            stored = warehouse.query("SELECT read_id, tally::VARCHAR FROM cache.file_reads")
        self._stored = dict(stored.rows())
        self.reads_made = 0

    def tally(self, read_id: str) -> Tally:
        return Tally(**json.loads(self._stored[read_id]))

    def fill(self, reads: Sequence[Read], task: str) -> None:
        """Carry out the reads that the cache lacks. Rows are valid once their read has finished."""
        lacking = {read.id: read for read in reads if read.id not in self._stored}
        self.reads_made += len(lacking)
        with track(task, sum(read.size for read in lacking.values())) as advance:

            def started(read: Read) -> Generator[tuple[str, pl.DataFrame | Tally], None, None]:
                tally = Tally()
                return _labelled(read.id, read.start(tally, advance), tally)

            self._write(interleaved(map(started, lacking.values()), self._threads))

    def _write(self, results: Iterator[tuple[str, pl.DataFrame | Tally]]) -> None:
        frames: list[pl.DataFrame] = []
        finished: dict[str, str] = {}
        megabytes, written_at = 0.0, time.monotonic()
        try:
            for read_id, result in results:
                if isinstance(result, Tally):
                    finished[read_id] = json.dumps(asdict(result))
                elif len(result):
                    frames.append(result.with_columns(read_id=pl.lit(read_id)))
                    megabytes += result.estimated_size("mb")
                is_due = finished and time.monotonic() - written_at > WRITE_AFTER_SECONDS
                if is_due or megabytes > WRITE_AT_MEGABYTES:
                    # Emptied first, so that `finally` does not repeat a commit that fails.
                    due, frames, finished = (frames, finished), [], {}
                    self._commit(*due)
                    megabytes, written_at = 0.0, time.monotonic()
        finally:
            if finished:  # also when another file has failed
                self._commit(frames, finished)

    def _commit(self, frames: list[pl.DataFrame], finished: Mapping[str, str]) -> None:
        with self._warehouse.transaction() as connection:
            if frames:
                store_posts(self._warehouse, pl.concat(frames))
            for row in finished.items():
                connection.execute("INSERT INTO cache.file_reads VALUES (?, ?, false)", row)
        self._stored |= finished


def _labelled(
    read_id: str, batches: Batches, tally: Tally
) -> Generator[tuple[str, pl.DataFrame | Tally], None, None]:
    for batch in batches:
        yield read_id, batch
    yield read_id, tally


def switch_to(read_ids: Iterable[str], files: Iterable[str]) -> list[Query]:
    """Statements that put these reads of these files in use, and delete the others."""
    kept = [list(read_ids)]
    return [
        # A deleted post's vectors stay cached, so `forget` must still know who wrote it.
        Query(
            """INSERT INTO cache.text_owners
               SELECT user_id, hash_text(text) AS text_hash FROM cache.file_posts
               WHERE read_id NOT IN ?::VARCHAR[]
                 AND text_hash IN (SELECT text_hash FROM cache.vectors
                                   UNION SELECT text_hash FROM cache.scores)
               EXCEPT FROM cache.text_owners""",
            kept,
        ),
        Query("DELETE FROM cache.file_posts WHERE read_id NOT IN ?::VARCHAR[]", kept),
        Query("DELETE FROM cache.file_reads WHERE read_id NOT IN ?::VARCHAR[]", kept),
        Query("UPDATE cache.file_reads SET in_use = true"),
        Query("DELETE FROM cache.checksums WHERE file NOT IN ?::VARCHAR[]", [list(files)]),
    ]
