"""Threads and memory follow what the process may use, on pretended machines."""

import os

import pytest
from helpers import comment, query, refresh, write_dump

from topology_recovery import machine
from topology_recovery.errors import StudyError
from topology_recovery.resources.warehouse import checkpoints
from topology_recovery.resources.warehouse.database import connection_config
from topology_recovery.resources.warehouse.file_cache import default_threads
from topology_recovery.resources.warehouse.storage import Warehouse
from topology_recovery.resources.warehouse.tables import Query

GIB = 2**30


@pytest.fixture
def large(monkeypatch, tmp_path):
    """32 cores and 256 GiB, with no limit yet. Gives the stand-in for /proc/self."""
    sizes = {"SC_PAGE_SIZE": 4096, "SC_PHYS_PAGES": 256 * GIB // 4096}
    sysconf = os.sysconf
    monkeypatch.setattr(os, "sysconf", lambda name: sizes.get(name) or sysconf(name))
    monkeypatch.setattr(os, "cpu_count", lambda: 32)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(32)), raising=False)
    unlimited = {k: v for k, v in os.environ.items() if not k.startswith(("SLURM_", "LOKY_"))}
    monkeypatch.setattr(os, "environ", {k: v for k, v in unlimited.items() if "THREADS" not in k})
    monkeypatch.setattr(machine, "PROCESS", tmp_path)
    connection_config.cache_clear()
    yield tmp_path
    connection_config.cache_clear()


def limits():
    return machine.usable_cores(), machine.usable_memory() / GIB


V2 = "30 25 0:26 / {0}/v2 rw,nosuid shared:4 - cgroup2 cgroup2 rw\n"
V1 = (
    "31 25 0:27 {1} {0}/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
    "32 25 0:28 {1} {0}/memory rw - cgroup cgroup rw,memory\n"
)
CGROUPS = {
    "no limit": (V2, "/", {"v2/cpu.max": "max 100000", "v2/memory.max": "max"}, (32, 256)),
    "v2 container": (V2, "/", {"v2/cpu.max": "250000 100000", "v2/memory.max": 4 * GIB}, (3, 4)),
    "v2, limited by an ancestor": (
        V2,
        "/job/step",
        {"v2/job/memory.high": 8 * GIB, "v2/job/step/memory.max": "max", "v2/other/memory.max": 1},
        (32, 8),
    ),
    "v1 container, mounted from its own group": (
        V1.replace("{1}", "/docker/a"),
        "/docker/a",
        {
            "cpu/cpu.cfs_quota_us": 50_000,
            "cpu/cpu.cfs_period_us": 100_000,
            "memory/memory.limit_in_bytes": 2 * GIB,
        },
        (1, 2),
    ),
    "v1 job": (
        V1.replace("{1}", "/"),
        "/job",
        {
            "cpu/job/cpu.cfs_quota_us": -1,
            "cpu/job/cpu.cfs_period_us": 100_000,
            "memory/memory.limit_in_bytes": 2**63 - 4096,
            "memory/job/memory.limit_in_bytes": 16 * GIB,
        },
        (32, 16),
    ),
}


@pytest.mark.parametrize(("mounts", "group", "files", "expected"), CGROUPS.values(), ids=CGROUPS)
def test_cgroup_limits(large, mounts, group, files, expected):
    controllers = [""] if mounts == V2 else ["cpu,cpuacct", "memory"]
    (large / "cgroup").write_text("".join(f"0:{name}:{group}\n" for name in controllers))
    (large / "mountinfo").write_text(mounts.format(large))
    for name, content in files.items():
        (large / name).parent.mkdir(parents=True, exist_ok=True)
        (large / name).write_text(f"{content}\n")
    assert limits() == expected


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"SLURM_CPUS_PER_TASK": "4", "SLURM_MEM_PER_NODE": "8192"}, (4, 8)),
        ({"SLURM_CPUS_ON_NODE": "6", "SLURM_MEM_PER_CPU": "2048"}, (6, 12)),
        ({"SLURM_CPUS_ON_NODE": "64", "SLURM_MEM_PER_NODE": "0"}, (32, 256)),
    ],
)
def test_slurm_limits(large, variables, expected):
    os.environ.update(variables)
    assert limits() == expected


def test_native_pools_follow_the_affinity_unless_the_user_has_set_them(large, monkeypatch):
    machine.limit_native_pools()
    assert "OMP_NUM_THREADS" not in os.environ
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {3, 4, 5})
    os.environ["POLARS_MAX_THREADS"] = "1"
    machine.limit_native_pools()
    assert (os.environ["OMP_NUM_THREADS"], os.environ["POLARS_MAX_THREADS"]) == ("3", "1")


@pytest.mark.parametrize(
    ("gibibytes", "duckdb", "readers"),
    [(2, (2, "1.0 GiB"), 1), (8, (4, "2.0 GiB"), 2), (256, (32, "64.0 GiB"), 8)],
)
def test_duckdb_and_the_readers_have_no_more_threads_than_memory_for_them(
    large, gibibytes, duckdb, readers
):
    os.environ["SLURM_MEM_PER_NODE"] = str(gibibytes * 1024)
    settings = "SELECT current_setting('threads'), current_setting('memory_limit')"
    for read_only in (False, True):
        assert Warehouse(large / "a.duckdb", read_only).query(settings).row(0) == duckdb
    assert default_threads() == readers


@pytest.mark.parametrize(("gibibytes", "is_shared"), [(1, False), (2, True)])
def test_scoring_starts_other_processes_only_with_memory_for_them(
    study, monkeypatch, gibibytes, is_shared
):
    monkeypatch.setattr(checkpoints, "usable_memory", lambda: gibibytes * GIB)
    monkeypatch.setattr(checkpoints, "usable_cores", lambda: 32)
    (warehouse := Warehouse(study.warehouse)).prepare()
    texts = Query("SELECT range AS text_hash, 'a' AS text FROM range(20_000)")
    checkpoints.fill_scores(warehouse, "pid", texts, lambda part: [os.getpid()] * len(part), "")
    scorers = set(query(study, "FROM cache.scores")["score"])
    assert len(scorers) <= 2 and (os.getpid() not in scorers) == is_shared


def exhaust_duckdb(warehouse):
    warehouse.query("SELECT len(list(range)) FROM range(100_000_000)")


def exhaust_python(_):
    bytearray(2**60)


@pytest.mark.parametrize(
    ("exhaust", "in_commit"),
    [(exhaust_duckdb, False), (exhaust_duckdb, True), (exhaust_python, False)],
)
def test_running_out_of_memory_is_explained_and_the_next_run_goes_on(
    large, study, monkeypatch, exhaust, in_commit
):
    os.environ["SLURM_MEM_PER_NODE"] = "256"
    write_dump(study.raw / "a.zst", [comment("c1")])
    with monkeypatch.context() as patch:
        patch.setattr(Warehouse, "commit" if in_commit else "stage", lambda own, *_: exhaust(own))
        with pytest.raises(StudyError, match=r"ran out of memory.* 256 MB.*more memory"):
            refresh(study, ["source_files"])
    refresh(study, ["source_files"])
    assert len(query(study, "FROM source_files")) == 1
