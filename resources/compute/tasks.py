"""A piece of work that needs no study, and how a Dask worker carries it out."""

import os
import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from threading import Lock
from typing import Any

import topology_recovery
from topology_recovery.digests import digest
from topology_recovery.errors import StudyError
from topology_recovery.machine import CORES_VARIABLE, usable_cores

# PyTorch is left out: a GPU machine needs a build of its own, which changes only the rounding.
_LIBRARIES = ("gudhi", "polars", "scikit-learn", "transformers", "umap-learn")
_THREAD_VARIABLES = (
    CORES_VARIABLE,
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "RAYON_NUM_THREADS",
)
# Neither a tokenizer nor numba's thread pool may be entered from two threads.
_ONE_AT_A_TIME = Lock()


@dataclass(frozen=True)
class Task:
    """`function(shared, *arguments)`. Successive tasks with one `shared` object send it once."""

    name: str
    function: Callable[..., Any]
    shared: Any = None
    arguments: tuple[Any, ...] = ()

    def __call__(self) -> Any:
        return self.function(self.shared, *self.arguments)


@dataclass(frozen=True)
class Parcel:
    """A value that Dask cannot look into, since it logs the arguments of a task that fails."""

    content: bytes = field(repr=False)

    @classmethod
    def of(cls, value: Any) -> "Parcel":
        return cls(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))

    def open(self) -> Any:
        return pickle.loads(self.content)

    def __sizeof__(self) -> int:
        """For Dask's account of a worker's memory."""
        return len(self.content)


@cache
def software() -> dict[str, str]:
    """What a result depends on. The source is digested, since it changes within one version."""
    resources = Path(__file__).parents[1]
    folders = (Path(topology_recovery.__file__).parent, resources, resources.with_name("assets"))
    files = {path.resolve() for folder in folders for path in folder.rglob("*.py")}
    source = digest(sorted(path.read_text(encoding="utf-8") for path in files))
    return {"topology-recovery": f"{topology_recovery.__version__} (source {source})"} | {
        name: version(name) for name in _LIBRARIES
    }


def require_same_software(worker: str, theirs: dict[str, str], ours: dict[str, str]) -> None:
    for name, expected in ours.items():
        if theirs.get(name) != expected:
            raise StudyError(
                f"The worker {worker} has {name} {theirs.get(name)}, and this run has {expected}. "
                "Install the same checkout and constraints.txt there, and restart the worker."
            )


def perform(expected: dict[str, str], call: Parcel, shared: Parcel) -> Any:
    """Run a task on a worker, with as many cores as the worker has threads."""
    import numba
    from distributed import get_worker
    from threadpoolctl import threadpool_limits

    worker = get_worker()
    require_same_software(worker.address, software(), expected)  # it may have joined in mid-run
    threads = min(worker.state.nthreads, usable_cores())  # Dask's default overlooks Slurm
    with _ONE_AT_A_TIME:
        # Dask's nanny sets these variables to 1. They act only on libraries that load later, so
        # those already loaded are limited by the calls below.
        os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(threads)))
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        function, arguments = call.open()
        try:
            with threadpool_limits(threads):
                return function(shared.open(), *arguments)
        except StudyError as error:
            raise type(error)(f"On the worker {worker.address}: {error}") from None
