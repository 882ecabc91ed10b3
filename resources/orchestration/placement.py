"""Where a study stands in a Dagster deployment."""

import os
from dataclasses import dataclass
from pathlib import Path

import dagster as dg

from topology_recovery.errors import StudyError
from topology_recovery.study import STUDY_VARIABLE, Study

REFRESH = "refresh"
EXPERIMENT = "experiment_"  # begins the name of an experiment's job


@dataclass(frozen=True)
class Placement:
    """Without a `folder`, the deployment is the study's own, and the environment names it."""

    folder: Path | None = None
    prefix: tuple[str, ...] = ()

    @property
    def study(self) -> Study:
        """Opened at each use, so that a study that is away does not take the definitions down."""
        if not (folder := self.folder or os.environ.get(STUDY_VARIABLE)):
            raise StudyError(f"Set {STUDY_VARIABLE} to a study, or use `topology-recovery ui DIR`.")
        study = Study(Path(folder).expanduser().resolve())
        # If only study.toml is gone, the daemon goes on, so that a run fails and says so.
        return study if study.dagster_home.is_dir() else Study.open(folder)

    def key(self, table: str) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, table])

    def name(self, base: str) -> str:
        """Of a job, sensor, group or resource."""
        return "_".join([*self.prefix, base]).replace("-", "_")

    def experiment_of(self, run: dg.DagsterRun) -> str | None:
        """By the job's name, which alone every way of launching it carries."""
        start = self.name(EXPERIMENT)
        return run.job_name.removeprefix(start) if run.job_name.startswith(start) else None

    def owns(self, run: dg.DagsterRun) -> bool:
        """A team's job can hold these assets too. Whether it is alive is then theirs to judge."""
        is_our_job = run.job_name == self.name(REFRESH) or self.experiment_of(run) is not None
        return is_our_job or self.folder is None
