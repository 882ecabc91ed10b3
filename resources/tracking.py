"""The tracking resource: MLflow runs in the study's own store."""

import logging
import sqlite3
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from topology_recovery.study import Study


@dataclass(frozen=True)
class TrackedRun:
    client: Any
    id: str
    url: str

    def log_metrics(self, metrics: Mapping[str, Any]) -> None:
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        known = [Metric(k, float(v), now, 0) for k, v in metrics.items() if v is not None]
        self.client.log_batch(self.id, metrics=known)

    def log_figure(self, name: str, figure: Any, synthetic: bool) -> None:
        from topology_recovery.release.plots import as_svg

        self.client.log_text(self.id, as_svg(figure, synthetic), f"{name}.svg")

    def log_classifier(self, classifier: Any) -> None:
        """In the skops format, which loads without running code."""
        import mlflow.sklearn
        import sklearn

        with tempfile.TemporaryDirectory() as folder:
            mlflow.sklearn.save_model(
                classifier,
                str(Path(folder) / "model"),
                serialization_format="skops",
                skops_trusted_types=["sklearn.tree._tree.Tree"],
                pip_requirements=[f"scikit-learn=={sklearn.__version__}", "skops"],
            )
            self.client.log_artifacts(self.id, folder)


class Tracking:
    """Opens the store on first use, since importing MLflow takes seconds."""

    def __init__(self, study: Study, port: int) -> None:
        self._home = study.mlflow_home
        self._port = port
        self._client: Any = None
        self.uri = f"sqlite:///{self._home / 'mlflow.db'}"
        self.artifacts = (self._home / "artifacts").as_uri()

    def open(self) -> Any:
        """The client, on a store that exists and knows where the study now is."""
        if self._client:
            return self._client
        from mlflow import MlflowClient

        for name in ("mlflow", "alembic"):
            logging.getLogger(name).setLevel(logging.ERROR)
        self._home.mkdir(exist_ok=True)
        with FileLock(self._home / ".lock"):  # two first openings would race to create tables
            client = MlflowClient(self.uri)
            client.search_experiments(max_results=1)
            self._follow_the_study()
        self._client = client
        return client

    def _follow_the_study(self) -> None:
        """MLflow stores absolute artifact paths and has no call to change them after a move."""
        with closing(sqlite3.connect(self._home / "mlflow.db")) as store, store:
            store.execute(
                "UPDATE experiments SET artifact_location = ? || '/' || name", [self.artifacts]
            )
            store.execute(
                """UPDATE runs SET artifact_uri = (
                       SELECT artifact_location FROM experiments AS e
                       WHERE e.experiment_id = runs.experiment_id
                   ) || '/' || run_uuid || '/artifacts'"""
            )

    def _experiment(self, name: str) -> str:
        client = self.open()
        if not (existing := client.get_experiment_by_name(name)):
            kind = {"mlflow.experimentKind": "custom_model_development"}  # opens on the runs
            return str(client.create_experiment(name, f"{self.artifacts}/{name}", kind))
        if existing.lifecycle_stage == "deleted":
            client.restore_experiment(existing.experiment_id)
        return str(existing.experiment_id)

    @contextmanager
    def run(
        self,
        experiment: str,
        name: str,
        parameters: Mapping[str, object],
        tags: Mapping[str, str],
        parent: TrackedRun | None = None,
        key: str | None = None,
    ) -> Iterator[TrackedRun]:
        """A new run; or, given a `key` that one already has, that run again."""
        from mlflow.entities import Param

        client, experiment_id = self.open(), self._experiment(experiment)
        if earlier := key and client.search_runs([experiment_id], f"tags.key = '{key}'"):
            run_id = earlier[0].info.run_id
            client.update_run(run_id, status="RUNNING")
        else:
            more = {"mlflow.parentRunId": parent and parent.id, "key": key}
            tags = {**tags, **{tag: str(value) for tag, value in more.items() if value}}
            run_id = client.create_run(experiment_id, tags=tags, run_name=name).info.run_id
        client.log_batch(run_id, params=[Param(k, str(v)) for k, v in parameters.items()])
        url = f"http://127.0.0.1:{self._port}/#/experiments/{experiment_id}/runs/{run_id}"
        try:
            yield TrackedRun(client, run_id, url)
        except BaseException:
            client.set_terminated(run_id, "FAILED")
            raise
        client.set_terminated(run_id)
