"""A study's Dagster instance."""

from pathlib import Path
from typing import TYPE_CHECKING

from topology_recovery.paths import plain_path
from topology_recovery.study import Study

if TYPE_CHECKING:
    import dagster as dg


def instance_home(study: Study) -> Path:
    """For DAGSTER_HOME. Dagster puts it unescaped in SQLite URLs, and globs for dagster.yaml."""
    return plain_path(study.dagster_home)


def open_instance(study: Study) -> "dg.DagsterInstance":
    import dagster as dg

    return dg.DagsterInstance.from_config(str(instance_home(study)))
