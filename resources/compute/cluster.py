"""Running tasks on a Dask scheduler's workers. Only a study that names one imports this."""

import logging
import time
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent import futures
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from distributed import Client, Future, KilledWorker, Security
from distributed.client import ClosedClientError

from topology_recovery.errors import StudyError, TransientError
from topology_recovery.resources.compute.tasks import (
    Parcel,
    Task,
    perform,
    require_same_software,
    software,
)
from topology_recovery.settings import Compute
from topology_recovery.study import Study

LOG = logging.getLogger("topology_recovery")

GPU = "GPU"  # as in `dask worker --resources GPU=1`
CONNECT_SECONDS = 5
WORKER_WAIT_SECONDS = 60
TASKS_PER_WORKER = 2  # one at work, and one ready to follow it
ATTEMPTS = 3
_POLL_SECONDS = 0.5
_RESUME_HINT = "Finished work is kept; run again to go on."


def _require_private(address: str, who: str) -> None:
    try:
        parts = urlsplit(address)
        valid = parts.scheme in ("tcp", "tls") and parts.hostname and parts.port
    except ValueError:
        valid = False
    if not valid:
        raise StudyError(f'{who} is "{address}". It must look like "tls://host:8786".')
    if parts.scheme == "tcp" and not _is_loopback(str(parts.hostname)):
        raise StudyError(
            f"{who} is {address}, which would carry post text unencrypted. Start the cluster "
            "with TLS, use tls://, and set compute.tls_ca_file, tls_certificate and tls_key."
        )


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _security(settings: Compute, study: Study) -> Security:
    if urlsplit(settings.scheduler).scheme == "tcp":
        return Security(require_encryption=False)
    files = []
    for key in ("tls_ca_file", "tls_certificate", "tls_key"):
        if not (path := study.locate(name := getattr(settings, key))).is_file():
            raise StudyError(f'A tls:// scheduler needs a PEM file as compute.{key}, not "{name}".')
        files.append(str(path))
    authority, certificate, key = files
    return Security(True, tls_ca_file=authority, tls_client_cert=certificate, tls_client_key=key)


def connect(settings: Compute, study: Study) -> Client:
    _require_private(settings.scheduler, "compute.scheduler")
    security = _security(settings, study)
    # It logs tracebacks about a lost scheduler, which is reported below in a sentence.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        return Client(
            settings.scheduler, timeout=CONNECT_SECONDS, set_as_default=False, security=security
        )
    except OSError as error:
        raise TransientError(
            f"No connection to the scheduler {settings.scheduler}: {error}. Check that it runs "
            "and, for tls://, the files under [compute]. Without compute.scheduler, this machine "
            "works."
        ) from None


@dataclass(eq=False)
class _Submission:
    name: str
    call: Parcel
    shared: Future
    result: futures.Future[Any]
    worker: str | None = None
    attempts: int = 0


class Cluster:
    """Gives each task to the least busy worker, and to another if that one leaves.

    Left to itself, Dask would pile tasks on the worker that holds their shared data, and would
    wait forever for a GPU worker that has gone.
    """

    def __init__(self, client: Client, address: str) -> None:
        self._client, self._address = client, address
        self._checked: set[str] = set()
        self._shared: tuple[Any, Future] | None = None
        try:
            client.run_on_scheduler(software)
        except ImportError:
            raise StudyError(f"Install topology-recovery on the scheduler {address}.") from None

    def workers(self, prefer_gpu: bool) -> dict[str, bool]:
        """The workers to use, and whether each is used for its GPU. Waits until there is one."""
        deadline = time.monotonic() + WORKER_WAIT_SECONDS
        if not (gpu_counts := self._gpu_counts()):
            LOG.warning(f"{self._address} has no worker. Waiting {WORKER_WAIT_SECONDS} s for one.")
        while not gpu_counts:
            if time.monotonic() > deadline:
                raise TransientError(
                    f"{self._address} has had no worker for {WORKER_WAIT_SECONDS} s. Start one "
                    f"with `dask worker`, and see that it is not paused for memory. {_RESUME_HINT}"
                )
            time.sleep(_POLL_SECONDS)
            gpu_counts = self._gpu_counts()
        self._check_workers(gpu_counts.keys() - self._checked)
        with_gpu = {worker: True for worker, gpus in gpu_counts.items() if prefer_gpu and gpus >= 1}
        return with_gpu or dict.fromkeys(gpu_counts, False)

    def _gpu_counts(self) -> dict[str, float]:
        """By the address of each running worker."""
        listed = self._client.scheduler_info(n_workers=-1).get("workers", {})
        if self._client.status != "running":
            raise self._lost_scheduler()
        return {
            address: worker["resources"].get(GPU, 0)
            for address, worker in listed.items()
            if worker["status"] == "running"
        }

    def _check_workers(self, workers: set[str]) -> None:
        for worker in workers:
            _require_private(worker, "A worker's address")
            answer = self._client.run(software, workers=[worker], on_error="return")[worker]
            if isinstance(answer, ImportError):
                raise StudyError(f"Install topology-recovery on the worker {worker}: {answer}.")
            if isinstance(answer, dict):  # anything else means that the worker is shutting down
                require_same_software(worker, answer, software())
        self._checked |= workers

    def run(
        self, tasks: Iterable[Task], *, in_order: bool = False, prefer_gpu: bool = False
    ) -> Iterator[tuple[str, Any]]:
        """Each task's name and result. `tasks` is read only a few tasks per worker ahead."""
        waiting, submissions = iter(tasks), list[_Submission]()

        def next_due() -> list[_Submission]:
            return submissions[:1] if in_order else submissions

        try:
            while True:
                workers = self.workers(prefer_gpu)
                self._assign(submissions, workers)
                has_room = len(submissions) < TASKS_PER_WORKER * len(workers)
                if has_room and (task := next(waiting, None)):
                    call = Parcel.of((task.function, task.arguments))
                    submissions.append(
                        _Submission(task.name, call, self._share(task.shared), futures.Future())
                    )
                    self._assign(submissions, self.workers(prefer_gpu))  # making a task can be slow
                elif submissions:
                    awaited = [submission.result for submission in next_due()]
                    futures.wait(awaited, _POLL_SECONDS, futures.FIRST_COMPLETED)
                else:
                    return
                while done := [submission for submission in next_due() if submission.result.done()]:
                    submissions.remove(done[0])
                    yield done[0].name, self._result(done[0])
        except ClosedClientError:
            raise self._lost_scheduler() from None

    def _share(self, value: Any) -> Future:
        """Send it as a task, which the scheduler keeps. Scattered data die with their worker."""
        if not self._shared or self._shared[0] is not value:
            with _large_tasks_allowed():
                future = self._client.submit(copy, Parcel.of(value), pure=False)
            self._shared = value, future
        return self._shared[1]

    def _assign(self, submissions: list[_Submission], workers: dict[str, bool]) -> None:
        unfinished = [submission for submission in submissions if not submission.result.done()]
        for submission in unfinished:
            if submission.worker in workers:
                continue
            if submission.attempts == ATTEMPTS:
                raise _workers_keep_stopping(submission)
            if submission.worker:
                LOG.warning(f"{submission.name} moves from {submission.worker} to another worker.")
                submission.result.cancel()
            load = Counter(other.worker for other in unfinished)
            submission.worker = min(workers, key=load.__getitem__)
            submission.attempts += 1
            executor = self._client.get_executor(
                workers=[submission.worker],
                resources={GPU: 1} if workers[submission.worker] else None,
                pure=False,
            )
            with _large_tasks_allowed():
                submission.result = executor.submit(
                    perform, software(), submission.call, submission.shared
                )

    def _result(self, submission: _Submission) -> Any:
        try:
            return submission.result.result()
        except KilledWorker:
            raise _workers_keep_stopping(submission) from None
        except futures.CancelledError:
            raise self._lost_scheduler() from None

    def _lost_scheduler(self) -> StudyError:
        return TransientError(
            f"The scheduler {self._address} has stopped or restarted. {_RESUME_HINT}"
        )


def _workers_keep_stopping(submission: _Submission) -> StudyError:
    return StudyError(
        f"Workers keep stopping during {submission.name}, last {submission.worker}. See its log: "
        f"the usual cause is too little memory. {_RESUME_HINT}"
    )


def _large_tasks_allowed() -> AbstractContextManager[None]:
    """Silence Dask's advice to load large data on the workers: they cannot see our disk."""
    return warnings.catch_warnings(action="ignore", category=UserWarning)
