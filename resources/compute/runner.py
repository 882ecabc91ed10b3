"""The compute resource: tasks run here, or on the workers of a Dask scheduler."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from topology_recovery.errors import StudyError
from topology_recovery.resources.compute.tasks import Task
from topology_recovery.resources.workspace import Workspace

if TYPE_CHECKING:
    from topology_recovery.resources.compute.cluster import Cluster


@contextmanager
def open_cluster(workspace: Workspace) -> Iterator["Cluster | None"]:
    """A connection to the study's scheduler, if it names one. Open it only once there is work."""
    settings = workspace.settings.compute
    if not settings.scheduler:
        yield None
        return
    if not find_spec("distributed"):
        raise StudyError(
            "compute.scheduler is set, but Dask is not installed. Run `pip install '.[cluster]'` "
            "in the topology-recovery checkout, or remove the setting from study.toml."
        )
    from topology_recovery.resources.compute.cluster import Cluster, connect

    with connect(settings, workspace.study) as client:
        yield Cluster(client, settings.scheduler)


def as_finished(workspace: Workspace, tasks: Iterable[Task]) -> Generator[tuple[str, Any]]:
    """Each task's name and result, in the order in which they finish."""
    with open_cluster(workspace) as cluster:
        yield from cluster.run(tasks) if cluster else ((task.name, task()) for task in tasks)
