"""Tasks for test_cluster.py, in a module that a worker imports quickly."""

import time

from distributed import get_worker
from threadpoolctl import threadpool_info

from topology_recovery.errors import StudyError


def where(shared, seconds=0):
    time.sleep(seconds)
    return get_worker().address


def refuse(shared, text):
    raise StudyError("Not this.")


def threads(shared):
    return {pool["num_threads"] for pool in threadpool_info()}
