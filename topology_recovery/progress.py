"""Progress with time left: a bar on a terminal, and a log line now and then elsewhere."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

LOG = logging.getLogger("topology_recovery")
SECONDS_BETWEEN_LINES = 15.0

Advance = Callable[[float], None]


class _AboveTheBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(record.getMessage(), sys.stderr)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Print the package's log to stderr, and leave a caller's logging as it was afterwards."""
    if any(isinstance(handler, _AboveTheBar) for handler in LOG.handlers):
        yield  # a command has called the Python API
        return
    level, propagate = LOG.level, LOG.propagate
    LOG.addHandler(handler := _AboveTheBar())
    LOG.setLevel(logging.INFO)
    LOG.propagate = False
    try:
        yield
    finally:
        LOG.removeHandler(handler)
        LOG.setLevel(level)
        LOG.propagate = propagate


@contextmanager
def track(task: str, total: float) -> Iterator[Advance]:
    """Yield a function to call with each amount of `total` that is done."""
    on_terminal = sys.stderr.isatty()
    start = last_line = time.monotonic()
    done = 0.0
    layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed} gone, {remaining} left"
    with tqdm(
        desc=task, total=total, disable=not on_terminal, leave=False, bar_format=layout
    ) as bar:

        def advance(amount: float) -> None:
            nonlocal done, last_line
            amount = min(amount, total - done)
            done += amount
            bar.update(amount)
            now = time.monotonic()
            if not on_terminal and 0 < done < total and now - last_line > SECONDS_BETWEEN_LINES:
                last_line = now
                left = tqdm.format_interval((now - start) * (total - done) / done)
                LOG.info(f"{task}: {done / total:.0%}, about {left} left")

        yield advance
