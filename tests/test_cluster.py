"""A real scheduler and real worker processes, on loopback."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from helpers import configure, query, refresh
from polars.testing import assert_frame_equal
from servers import DEPLOY, HOST, free_port, kill, listens, running, wait_until
from threadpoolctl import threadpool_limits
from worker_tasks import refuse, threads, where

from topology_recovery.assets.graph import EXPERIMENTS
from topology_recovery.errors import StudyError
from topology_recovery.operations.materialize import materialize
from topology_recovery.operations.run import up_to_date
from topology_recovery.resources.compute import cluster, encoder, tasks
from topology_recovery.resources.compute.runner import open_cluster
from topology_recovery.resources.compute.tasks import Parcel, Task
from topology_recovery.resources.warehouse import checkpoints
from topology_recovery.resources.workspace import open_workspace
from topology_recovery.study import Study
from topology_recovery.synthetic.corpus import write_corpus
from topology_recovery.text import devices
from topology_recovery.validation import robustness

TESTS = Path(__file__).parent


class Dask:
    def __init__(self, stack, folder, tls):
        self._stack, self._folder, self._flags = stack, folder, []
        port, protocol = free_port(), "tls" if tls else "tcp"
        self.settings = {"scheduler": f"{protocol}://{HOST}:{port}"}
        if tls:
            self.settings |= certificate(folder / "tls")
            for flag, key in [("ca-file", "ca_file"), ("cert", "certificate"), ("key", "key")]:
                self._flags += [f"--tls-{flag}", self.settings[f"tls_{key}"]]
        self.scheduler = self._start(port, "scheduler", "--protocol", protocol, "--port", port)
        wait_until(lambda: listens(port))

    def _start(self, port, *arguments):
        local = ["--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0"]
        folder = self._folder / str(port)
        path = os.pathsep.join(filter(None, [str(TESTS), os.environ.get("PYTHONPATH")]))
        environment = {"PYTHONPATH": path, "DASK_TEMPORARY_DIRECTORY": str(folder)}
        command = ["dask", *arguments, *local, *self._flags]
        return self._stack.enter_context(running(command, folder, environment))

    def workers(self, *options):
        """A worker for each list of options: its process, by address."""
        started, scheduler = {}, self.settings["scheduler"]
        for own in options:
            port = free_port()
            process = self._start(port, "worker", scheduler, "--worker-port", port, *own)
            started[f"{scheduler.rpartition(':')[0]}:{port}"] = process
        wait_until(lambda: all(f"Register worker addr: {a} " in self.logs() for a in started))
        return started

    def logs(self):
        return "".join(path.read_text() for path in self._folder.glob("*/log"))


def certificate(folder):
    subprocess.run([DEPLOY / "make-certificate", folder], check=True, capture_output=True)
    pem, key = str(folder / "cluster.pem"), str(folder / "cluster.key")
    return {"tls_ca_file": pem, "tls_certificate": pem, "tls_key": key}


@pytest.fixture
def start_dask(tmp_path):
    with ExitStack() as stack:
        yield lambda tls: Dask(stack, tmp_path / "dask", tls)


@contextmanager
def connected(study, **compute):
    configure(study, compute=compute)
    with open_workspace(study) as workspace, open_cluster(workspace) as found:
        yield found


@contextmanager
def one_thread():
    """Like the workers, since the number of threads decides a vector's last bit."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(before)


def experiment(study, name):
    with up_to_date(study, EXPERIMENTS[name]) as workspace:
        materialize(workspace, [EXPERIMENTS[name]], name)


def test_a_cluster_that_loses_a_worker_gives_the_local_results(
    start_dask, tmp_path, tiny_bert, monkeypatch
):
    monkeypatch.setitem(devices.CHECKPOINT_TEXTS, "cpu", 64)
    monkeypatch.setattr(robustness, "UMAP_GRID", [(15, 0.1, 0), (10, 0.2, 1), (30, 0.05, 2)])
    settings = {
        "encoder": {"model": "model", "max_tokens": 64},
        "topology": {"seeds": 1, "fit_sample": 500},
        "communities": {"support": []},
    }
    local = Study.create(tmp_path / "local", settings)
    write_corpus(local.raw, people=36)
    shutil.copytree(tiny_bert, local.folder / "model")
    remote = Study.open(shutil.copytree(local.folder, tmp_path / "remote"))
    dask = start_dask(tls=True)
    workers = dask.workers(["--nthreads", 1], ["--nthreads", 1])
    configure(remote, **settings, compute=dask.settings)

    refresh(remote, ["cohort"])
    stored, store = [], checkpoints.store

    def store_and_kill(*arguments):
        stored.append(store(*arguments))
        if len(stored) == 3:
            kill(next(iter(workers.values())))

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "store", store_and_kill)
        # The workers are told a path that does not exist, as on a machine of their own.
        packed = encoder.Loader.packed
        patch.setattr(encoder.Loader, "packed", lambda self: replace(packed(self), source="/gone"))
        patch.delattr(encoder.Loader, "open")
        refresh(remote, ["embeddings"])
    assert len(stored) > 10 and "Remove worker" in dask.logs()
    with monkeypatch.context() as patch:
        patch.delattr(robustness, "layouts")  # so that only a worker can
        experiment(remote, "umap_grid")

    kill(dask.scheduler)
    experiment(remote, "umap_grid")  # without work, no scheduler is needed
    with one_thread():
        experiment(local, "umap_grid")
    for sql in (
        "SELECT * EXCLUDE (slot) FROM cache.vectors ORDER BY text_hash",
        "FROM robustness ORDER BY ALL",
    ):
        assert_frame_equal(query(remote, sql), query(local, sql), check_exact=True)
    assert len(query(remote, "FROM robustness")) == 3 * 6


def test_where_tasks_run_as_workers_come_and_go(start_dask, study, monkeypatch):
    dask = start_dask(tls=False)
    workers = dask.workers(["--nthreads", 2], ["--nthreads", 2, "--resources", "GPU=1"])
    cpu, gpu = workers
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 2)
    with connected(study, **dask.settings) as found:
        shared, drawn, packed, of = ["arrays"], [], [], Parcel.of
        monkeypatch.setattr(Parcel, "of", lambda value: packed.append(value) or of(value))

        def many(seconds):
            for number, each in enumerate(seconds):
                drawn.append(number)
                yield Task(str(number), where, shared, (each,))

        results = found.run(many([0.5] + [0] * 9), in_order=True)
        first = next(results)
        assert len(drawn) <= 2 * cluster.TASKS_PER_WORKER
        names, places = zip(first, *results, strict=True)
        assert names == tuple("0123456789") and set(places) == {cpu, gpu}
        assert packed.count(shared) == 1
        assert [name for name, _ in found.run(many([1, 0]))] == ["1", "0"]
        assert dict(found.run([Task("pools", threads)])) == {"pools": {2}}

        with pytest.raises(StudyError, match=r"On the worker tcp://\S+ Not this"):
            list(found.run([Task("refused", refuse, "shared words", ("a post's words",))]))
        assert "Not this" in dask.logs() and "words" not in dask.logs()

        with monkeypatch.context() as patch:  # as for a worker that joins with other code
            patch.setattr(cluster, "software", lambda: tasks.software() | {"gudhi": "0.1"})
            with pytest.raises(StudyError, match=r"has gudhi 3.*this run has 0\.1"):
                list(found.run(many([0])))

        results = found.run(many([0, 0, 0.5, 0, 0]), prefer_gpu=True)
        assert [next(results)[1], next(results)[1]] == [gpu, gpu]
        kill(workers[gpu])
        assert [place for _, place in results] == [cpu] * 3

        monkeypatch.setattr(cluster, "WORKER_WAIT_SECONDS", 1)
        results = found.run(many([0, 5]))
        next(results)
        kill(workers[cpu])
        with pytest.raises(StudyError, match="has had no worker for 1 s"):
            next(results)

        kill(dask.scheduler)
        with pytest.raises(StudyError, match="has stopped or restarted"):
            list(found.run(many([0])))


def test_tls_admits_only_the_cluster_s_certificate(start_dask, study, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    settings = start_dask(tls=True).settings
    stranger = certificate(study.folder / "tls") | {"tls_ca_file": settings["tls_ca_file"]}
    for wrong in (stranger, {"tls_key": "tls/cluster.key"}):
        with pytest.raises(StudyError, match="No connection"), connected(study, **settings | wrong):
            pass


@pytest.mark.parametrize(
    ("scheduler", "message"),
    [
        ("tcp://scheduler.invalid:8786", "unencrypted.*use tls://"),
        ("localhost:8786", "must look like"),
        ("tls://localhost:port", "must look like"),
        ("tls://localhost:8786", "compute.tls_ca_file"),
    ],
)
def test_an_unfit_address_is_refused_before_connecting(study, monkeypatch, scheduler, message):
    monkeypatch.delattr(cluster, "Client")
    with pytest.raises(StudyError, match=message), connected(study, scheduler=scheduler):
        pass


def test_a_scheduler_or_dask_that_is_not_there(study, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    address = f"tcp://{HOST}:{free_port()}"
    with pytest.raises(StudyError, match="No connection"), connected(study, scheduler=address):
        pass
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(StudyError, match=r"\.\[cluster\]"), connected(study, scheduler=address):
        pass
    with connected(study) as found:
        assert found is None


def test_the_source_digest_follows_the_code_and_not_its_layout(tmp_path):
    package = shutil.copytree(TESTS.parent / "topology_recovery", tmp_path / "topology_recovery")
    for name in ("assets", "resources"):
        shutil.copytree(TESTS.parent / name, package / name)

    def installed():
        script = "from topology_recovery.resources.compute.tasks import software; print(software())"
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)

    assert installed().strip() == str(tasks.software())
    (package / "topology" / "features.py").write_text("")
    assert installed().strip() != str(tasks.software())
