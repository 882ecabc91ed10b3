"""Running generators on threads. Decompression, Polars and torch all release the GIL."""

import queue
import threading
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import islice
from typing import Any, TypeVar

T = TypeVar("T")
_ITEM, _END = object(), object()


def interleaved(sources: Iterable[Generator[T, None, None]], threads: int) -> Iterator[T]:
    """The items of several generators as they come, each generator's in its own order.

    `sources` is advanced on the caller's thread, and only when a thread is free. A generator runs
    at most two items ahead, which bounds memory. The first error stops them all.
    """
    ready: queue.Queue[tuple[object, Any]] = queue.Queue(threads)
    stopping = threading.Event()

    def drain(source: Generator[T, None, None]) -> None:
        failure = None
        try:
            with closing(source):
                for item in source:
                    ready.put((_ITEM, item))
                    if stopping.is_set():
                        break
        except BaseException as error:
            failure = error
        ready.put((_END, failure))

    waiting, running = iter(sources), 0
    try:
        while True:
            for source in islice(waiting, threads - running):
                threading.Thread(target=drain, args=[source], daemon=True).start()
                running += 1
            if not running:
                return
            tag, value = ready.get()
            if tag is _ITEM:
                yield value
                continue
            running -= 1
            if value:
                raise value
    finally:
        stopping.set()
        while running:
            tag, _ = ready.get()
            if tag is _END:
                running -= 1
