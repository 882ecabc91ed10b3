"""Timing this product and its peer on the same input, each in a fresh process."""

import multiprocessing
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

COMMAND = Path(sys.executable).with_name("topology-recovery")
HEADER = "| Work | This product | Peer | Ratio | Target | Agreement |\n|---|---|---|---|---|---|"
_GB = 1e9 if sys.platform == "darwin" else 1e9 / 1024  # the unit of ru_maxrss


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_gb: float
    result: Any = None

    def __str__(self) -> str:
        shown = f"{self.seconds:,.0f}" if self.seconds >= 100 else f"{self.seconds:.3g}"
        return f"{shown} s, {self.peak_gb:.1f} GB"


def _run(prepare: Callable[..., Callable[[], Any]], arguments: tuple[Any, ...]) -> Timing:
    work = prepare(*arguments)
    started = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - started
    return Timing(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _GB, result)


def timed(prepare: Callable[..., Callable[[], Any]], *arguments: Any) -> Timing:
    """`prepare` loads and warms up, off the clock, and returns the work to be timed."""
    # A child's peak starts from its parent's, and the fork server stays small.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_run, prepare, arguments).result()


def _command(arguments: list[str]) -> Timing:
    started = time.perf_counter()
    process = subprocess.Popen(
        arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert process.stdout
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(output)
    return Timing(time.perf_counter() - started, usage.ru_maxrss / _GB, output)


def command(*arguments: object, program: object = COMMAND) -> Timing:
    """A whole command as a user waits for it, start-up included."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_command, [str(program), *map(str, arguments)]).result()


def row(work: str, ours: Timing, peer: Timing, target: float, agrees: bool, how: str) -> None:
    """A ratio between different results means nothing, so disagreement is an error."""
    ratio = peer.seconds / ours.seconds
    verdict = f"{target:g}x" + ", missed" * (ratio < target)
    print(f"| {work} | {ours} | {peer} | {ratio:.3g}x | {verdict} | {how} |", flush=True)
    if not agrees:
        raise SystemExit(f"The results differ: {work}")
