"""Results stored by model and text, so that nothing is computed twice and a killed run resumes."""

from collections.abc import Callable, Iterable, Iterator
from itertools import tee

import numpy as np
import polars as pl

from topology_recovery.machine import usable_cores, usable_memory
from topology_recovery.progress import track
from topology_recovery.resources.warehouse.storage import Warehouse
from topology_recovery.resources.warehouse.tables import Query

VECTOR_ROWS = 16_384
SCORE_ROWS = 32_768
# A scoring process holds Python, NumPy and a language model, beside the run's own needs.
BYTES_PER_PROCESS = 2**30

Compute = Callable[[Iterable[pl.DataFrame]], Iterable[pl.DataFrame]]


def missing(cache: str, model_id: str, wanted: Query) -> Query:
    """The distinct rows of `wanted`, which has a `text_hash`, that the cache lacks."""
    return Query(
        f"""SELECT DISTINCT * FROM ({wanted.sql})
            ANTI JOIN (SELECT text_hash FROM {cache} WHERE model_id = ?) USING (text_hash)""",
        [*wanted.parameters, model_id],
    )


def store(warehouse: Warehouse, cache: str, model_id: str, rows: pl.DataFrame) -> None:
    warehouse.append(cache, rows.with_columns(model_id=pl.lit(model_id)))


def fill(
    warehouse: Warehouse,
    cache: str,
    model_id: str,
    texts: Query,
    start: Callable[[], tuple[Compute, int]],
    task: str,
) -> int:
    """Compute the cache's missing rows for `texts` (text_hash, text). Returns their number.

    `start` is called only if there is work. It loads the model, and returns a function from
    batches of texts to batches of results, and the number of rows in a checkpoint.
    """
    uncached = missing(cache, model_id, texts)
    # Texts of one length share a checkpoint, so that their batches need little padding.
    ordered = Query(f"{uncached.sql} ORDER BY length(text), text_hash", uncached.parameters)
    with warehouse.scratch(ordered) as pending:
        count, characters = warehouse.query(
            f"SELECT count(*), sum(least(length(text), 5000))::BIGINT FROM {pending}"
        ).row(0)
        if count:
            compute, checkpoint_rows = start()
            inputs, originals = tee(warehouse.batches(pending, checkpoint_rows))
            with track(f"{task} {count:,} texts", characters) as advance:
                for result, batch in zip(compute(inputs), originals, strict=True):
                    store(warehouse, cache, model_id, result.with_columns(batch["text_hash"]))
                    advance(int(batch["text"].str.len_chars().clip(0, 5000).sum()))
    return int(count)


def fill_scores(
    warehouse: Warehouse,
    name: str,
    texts: Query,
    score: Callable[[list[str]], list[float]],
    task: str,
) -> None:
    """Fill `cache.scores` from a plain function. A large batch is shared among the cores."""

    def compute(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        from joblib import Parallel, delayed, parallel_config

        processes = max(1, min(usable_cores(), usable_memory() // BYTES_PER_PROCESS))
        for batch in batches:
            # Each process would otherwise inherit the thread count that is meant for all.
            with parallel_config("loky", inner_max_num_threads=1):
                parts = Parallel(processes if len(batch) > SCORE_ROWS // 2 else 1)(
                    delayed(score)(part["text"].to_list()) for part in batch.iter_slices(256)
                )
            yield pl.DataFrame({"score": [value for part in parts for value in part]})

    fill(warehouse, "cache.scores", name, texts, lambda: (compute, SCORE_ROWS), task)


def vectors(
    warehouse: Warehouse, model_id: str, wanted: Query, task: str
) -> Iterator[tuple[pl.DataFrame, np.ndarray]]:
    """The rows of `wanted` in batches, each with the stored vectors of its `text_hash`."""
    slotted = Query(
        f"""SELECT w.*, slot FROM ({wanted.sql}) AS w JOIN cache.vectors USING (text_hash)
            WHERE model_id = ? ORDER BY slot""",
        [*wanted.parameters, model_id],
    )
    with warehouse.scratch(slotted) as work:
        total = warehouse.query(f"SELECT count(*) FROM {work}").item()
        with track(task, total) as advance:
            for index, batch in enumerate(warehouse.batches(work, VECTOR_ROWS)):
                stored = warehouse.query(
                    f"""SELECT vector FROM cache.vectors AS v JOIN {work} AS w USING (slot)
                        WHERE v.slot BETWEEN ? AND ? AND w.rowid // ? = ? ORDER BY slot""",
                    [batch["slot"][0], batch["slot"][-1], VECTOR_ROWS, index],
                )
                yield batch.drop("slot"), as_matrix(stored["vector"])
                advance(len(batch))


def as_matrix(lists: pl.Series) -> np.ndarray:
    return lists.explode().to_numpy(writable=True).reshape(len(lists), -1)
