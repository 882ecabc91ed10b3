"""The cores and memory that this process may use, which a container or a Slurm job can limit.

joblib and Dask read only the topmost cgroup, so they miss a Slurm job's or a systemd unit's limit.
"""

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from topology_recovery.errors import StudyError

PROCESS = Path("/proc/self")
# joblib's name for a limit on cores. A Dask worker's tasks are held to their share by it.
CORES_VARIABLE = "LOKY_MAX_CPU_COUNT"


def usable_cores() -> int:
    """The least of the CPU affinity, the cgroup quotas and Slurm's allocation."""
    has_affinity = hasattr(os, "sched_getaffinity")  # macOS has none
    limits = [
        len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count(),
        _slurm_cores(),
        _variable(CORES_VARIABLE),
    ]
    for folder in _cgroups("cpu"):
        words = _read(folder / "cpu.max").split() or [
            _read(folder / f"cpu.cfs_{name}_us") for name in ("quota", "period")
        ]
        quota, period = map(_positive, words)
        if quota and period:
            limits.append(math.ceil(quota / period))
    return min(filter(None, limits), default=1)


def usable_memory() -> int:
    """In bytes: the least of the machine's memory, the cgroup limits and Slurm's allocation."""
    slurm_megabytes = _variable("SLURM_MEM_PER_NODE") or (
        _variable("SLURM_MEM_PER_CPU") * _slurm_cores()
    )
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), slurm_megabytes * 2**20]
    for folder in _cgroups("memory"):
        names = ("memory.max", "memory.high", "memory.limit_in_bytes")
        limits += [_positive(_read(folder / name)) for name in names]
    return min(filter(None, limits))


def out_of_memory(subject: str) -> StudyError:
    return StudyError(
        f"{subject} ran out of memory. This process may use {usable_memory() // 2**20:,} MB. "
        "Finished work is kept. Run again with more memory, or with fewer posts (see "
        "ingest.filter in study.toml)."
    )


def limit_native_pools() -> None:
    """Libraries start a thread for each of the machine's cores, unless told before they load."""
    if (cores := usable_cores()) >= (os.cpu_count() or 1):
        return
    # Arrow, BLAS and PyTorch follow OpenMP's variable, and tokenizers Rayon's.
    names = ["OMP_NUM_THREADS", "POLARS_MAX_THREADS", "RAYON_NUM_THREADS"]
    if "numba" not in sys.modules:  # it raises if the number changes once its threads run
        names.append("NUMBA_NUM_THREADS")
    for name in names:
        os.environ.setdefault(name, str(cores))


def _slurm_cores() -> int:
    return _variable("SLURM_CPUS_PER_TASK") or _variable("SLURM_CPUS_ON_NODE")


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroups, v1 and v2, with every ancestor that is in sight."""
    memberships = {}
    for line in _read(PROCESS / "cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            memberships["cgroup2"] = Path(group)
        elif controller in controllers.split(","):
            memberships["cgroup"] = Path(group)
    for line in _read(PROCESS / "mountinfo").splitlines():
        fields = line.split()
        root, mount, kind = fields[3], Path(fields[4]), fields[fields.index("-") + 1]
        has_controller = kind == "cgroup2" or controller in fields[-1].split(",")
        if has_controller and (own := memberships.get(kind)):
            # A container's mount starts at its own group, not at the top.
            below = own.relative_to(root) if own.is_relative_to(root) else Path()
            yield from (mount / folder for folder in (below, *below.parents))


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def _variable(name: str) -> int:
    return _positive(os.environ.get(name, ""))


def _positive(text: str) -> int:
    """0 for each way of saying that there is no limit: nothing, 0, -1 and `max`."""
    return int(text) if text.strip().isdecimal() else 0
