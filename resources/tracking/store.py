"""The tracking resource: MLflow runs in the study's own store, or on a server."""

import json
import logging
import os
import shutil
import sqlite3
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from filelock import FileLock

from topology_recovery.digests import digest
from topology_recovery.errors import TransientError
from topology_recovery.paths import plain_path
from topology_recovery.study import Study

# Not MLFLOW_TRACKING_URI, which a researcher may have set for other work.
SERVER_VARIABLE = "TOPOLOGY_RECOVERY_MLFLOW_SERVER"
LINK_VARIABLE = "TOPOLOGY_RECOVERY_MLFLOW_LINK"  # the server, as a browser reaches it
PAGES_VARIABLE = "TOPOLOGY_RECOVERY_MLFLOW_PAGES"  # set by `ui`
MODEL = "model"
_RUNS_VIEW = "?workflowType=machine_learning"  # without it, the UI opens on traces of LLMs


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
                str(Path(folder) / MODEL),
                serialization_format="skops",
                skops_trusted_types=["sklearn.tree._tree.Tree"],
                pip_requirements=[f"scikit-learn=={sklearn.__version__}", "skops"],
            )
            self.client.log_artifacts(self.id, folder)


def served_runs() -> dict[str, str]:
    """What `Tracking.runs_pages` gave to the `ui` that started this process, if one did."""
    return dict(json.loads(os.environ.get(PAGES_VARIABLE, "{}")))


def _sqlite_uri(database: Path) -> str:
    """Escaping would not do: only some versions of SQLAlchemy decode the path."""
    return f"sqlite:///{plain_path(database.parent) / database.name}"


def _every_page(search: Callable[..., Any]) -> list[Any]:
    results = list(page := search())
    while page.token:
        results += (page := search(page_token=page.token))
    return results


class Tracking:
    """Opens the store on first use, since importing MLflow takes seconds."""

    def __init__(self, study: Study, port: int) -> None:
        self._study = study
        self._home = study.mlflow_home
        self._database = self._home / "mlflow.db"
        self._client: Any = None
        self._is_first_run = True
        self.server = os.environ.get(SERVER_VARIABLE, "").rstrip("/")
        self.uri = self.server or _sqlite_uri(self._database)
        self.artifacts = (self._home / "artifacts").as_uri()
        given_link = os.environ.get(LINK_VARIABLE, "").rstrip("/")
        self.link = given_link or self.server or f"http://127.0.0.1:{port}"

    def relinked(self, url: str) -> str:
        """A run's stored address, on today's port or server."""
        return self._page(url.partition("#")[2].removesuffix(_RUNS_VIEW))

    def _page(self, path: str) -> str:
        return f"{self.link}/#{path}{_RUNS_VIEW}"

    def runs_pages(self) -> dict[str, str]:
        """The address of each experiment's list of runs, by the experiment's name."""
        return {
            experiment.name: self._page(f"/experiments/{experiment.experiment_id}/runs")
            for experiment in _every_page(self.open().search_experiments)
        }

    def open(self) -> Any:
        """The client, on a store that exists and knows where the study now is."""
        if not self._client:
            from mlflow import MlflowClient

            for name in ("mlflow", "alembic"):
                logging.getLogger(name).setLevel(logging.ERROR)
            if self.server:
                self._require_server()
                # It would print the address that we use, which a browser may not reach.
                os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"
            else:
                self._home.mkdir(0o700, exist_ok=True)
                with FileLock(self._home / ".lock"):  # two first openings would race
                    if not self._database.exists():
                        self._create_store()
                    self._follow_the_study()
            self._client = MlflowClient(self.uri)
        return self._client

    def _require_server(self) -> None:
        """MLflow's client would retry for minutes."""
        try:
            urlopen(f"{self.server}/health", timeout=10).close()
        except (OSError, ValueError, HTTPException) as error:
            raise TransientError(
                f"No MLflow server answers at {self.server}: {error}. Start it, or unset "
                f"{SERVER_VARIABLE} to use the study's own store."
            ) from None

    def _create_store(self) -> None:
        """Under another name, since MLflow cannot open a store whose creation was cut short."""
        from mlflow import MlflowClient

        for leftover in self._home.glob(".draft-*"):
            leftover.unlink()
        draft = self._home / f".draft-{uuid.uuid4().hex}.db"  # MLflow caches stores by name
        MlflowClient(_sqlite_uri(draft)).search_experiments(max_results=1)
        draft.replace(self._database)

    def _follow_the_study(self) -> None:
        """MLflow stores absolute artifact paths and has no call to change them after a move."""
        with closing(sqlite3.connect(self._database)) as store, store:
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
            location = None if self.server else f"{self.artifacts}/{name}"
            return str(client.create_experiment(name, location))
        if existing.lifecycle_stage == "deleted":
            client.restore_experiment(existing.experiment_id)
        return str(existing.experiment_id)

    @cached_property
    def _study_tag(self) -> str:
        """Tells this study's runs from others on a server, wherever its folder is moved."""
        return digest("MLflow", self._study.key().hex())

    def _runs(self, *conditions: str) -> list[Any]:
        """This study's runs, with those deleted in MLflow's UI, which only hides them."""
        from mlflow.entities import ViewType

        client = self.open()
        experiments = _every_page(partial(client.search_experiments, ViewType.ALL))
        if self.server:
            conditions += (f"tags.study = '{self._study_tag}'",)
        ids = [experiment.experiment_id for experiment in experiments]
        return _every_page(partial(client.search_runs, ids, " AND ".join(conditions), ViewType.ALL))

    def end_dead_runs(self) -> None:
        """Mark what a killed process left RUNNING. Only for the holder of the writer lease."""
        for run in self._runs("attributes.status = 'RUNNING'"):
            if run.info.lifecycle_stage == "active":  # MLflow refuses to change the others
                self.open().set_terminated(run.info.run_id, "KILLED")

    def _model_erasers(self) -> list[Callable[[], None]]:
        """A study that moved to a server may still have models in its own store."""
        folders = self._home.glob(f"artifacts/*/*/artifacts/{MODEL}")
        erasers: list[Callable[[], None]] = [partial(shutil.rmtree, path) for path in folders]
        if self.server:
            from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

            for run in self._runs():
                files = get_artifact_repository(run.info.artifact_uri, tracking_uri=self.uri)
                if files.list_artifacts(MODEL):
                    erasers.append(partial(files.delete_artifacts, MODEL))
        return erasers

    def count_models(self) -> int:
        return len(self._model_erasers())

    def delete_models(self) -> int:
        """Delete every logged model's files for good. Returns how many models there were."""
        erasers = self._model_erasers()
        for erase in erasers:
            erase()
        return len(erasers)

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
        if self._is_first_run:
            self._is_first_run = False
            self.end_dead_runs()
        key = key and digest(self._study_tag, key)
        if earlier := key and client.search_runs([experiment_id], f"tags.key = '{key}'"):
            run_id = earlier[0].info.run_id
            client.update_run(run_id, status="RUNNING")
        else:
            more = {
                "mlflow.parentRunId": parent and parent.id,
                "key": key,
                "study": self._study_tag,
            }
            tags = {**tags, **{tag: str(value) for tag, value in more.items() if value}}
            run_id = client.create_run(experiment_id, tags=tags, run_name=name).info.run_id
        client.log_batch(run_id, params=[Param(k, str(v)) for k, v in parameters.items()])
        url = self._page(f"/experiments/{experiment_id}/runs/{run_id}")
        try:
            yield TrackedRun(client, run_id, url)
        except BaseException:
            client.set_terminated(run_id, "FAILED")
            raise
        client.set_terminated(run_id)
