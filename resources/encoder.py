"""The encoder resource: which model exactly, on which device or workers, with checkpoints."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING

import polars as pl

from topology_recovery.resources.checkpoints import Compute, fill
from topology_recovery.resources.compute import open_cluster
from topology_recovery.resources.networks import (
    Loader,
    Model,
    as_rows,
    encode_shard,
    suited_precision,
)
from topology_recovery.resources.tables import Query
from topology_recovery.resources.tasks import Task
from topology_recovery.resources.workspace import Workspace
from topology_recovery.text.models import resolve_revision

if TYPE_CHECKING:
    from topology_recovery.resources.cluster import Cluster
    from topology_recovery.text.network import Network

LOG = logging.getLogger("topology_recovery")


class EncoderResource:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._settings = workspace.settings.encoder
        self.source = workspace.study.model_source
        self.device = self._settings.device
        self._prefer_gpu = self.device != "cpu"
        self._loaded: tuple[Model, Network] | None = None

    def identify(
        self,
        name: str,
        revision: str | None,
        max_tokens: int,
        labels: Mapping[str, float] | None = None,
    ) -> Model:
        """Pin what "latest" and "auto" mean, since a change would look like movement."""
        pin = self._workspace.warehouse.pin
        if self._workspace.study.locate(name).is_dir():
            exact = resolve_revision(self.source(name))
        else:
            exact = pin(f"revision {name} {revision}", lambda: resolve_revision(name, revision))
        precision: str = self._settings.precision
        if precision == "auto":
            precision = pin("precision", self._suited_precision)
        return Model(name, exact, max_tokens, precision, labels)

    def embed(self, model: Model, texts: Query) -> int:
        """Make sure that `cache.vectors` holds these texts. Returns how many were new."""
        return self._fill("cache.vectors", model, texts, "Encoding")

    def classify(self, model: Model, texts: Query) -> int:
        """Make sure that `cache.scores` holds these texts. Returns how many were new."""
        return self._fill("cache.scores", model, texts, f"{model.name}: scoring")

    def load(self, model: Model) -> "Network":
        """The last model stays loaded, since several scores read the same encoder."""
        if not self._loaded or self._loaded[0] != model:
            self._loaded = None
            network = self._loader(model).open()
            LOG.info(f"{model.name} runs on {network.device} in {model.precision}")
            self._loaded = model, network
        return self._loaded[1]

    def _loader(self, model: Model) -> Loader:
        return Loader(model, self.source(model.name), self.device, self._settings.batch_tokens)

    def _fill(self, cache: str, model: Model, texts: Query, task: str) -> int:
        with ExitStack() as stack:

            def start() -> tuple[Compute, int]:
                cluster = stack.enter_context(open_cluster(self._workspace))
                return self._on_workers(cluster, model) if cluster else self._here(model)

            return fill(self._workspace.warehouse, cache, model.id, texts, start, task)

    def _here(self, model: Model) -> tuple[Compute, int]:
        from topology_recovery.text.devices import CHECKPOINT_TEXTS

        network = self.load(model)

        def compute(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
            for out in network.stream(batch["text"].to_list() for batch in batches):
                yield as_rows(model, out)

        return compute, CHECKPOINT_TEXTS[network.device.type]

    def _on_workers(self, cluster: "Cluster", model: Model) -> tuple[Compute, int]:
        from topology_recovery.text.devices import CHECKPOINT_TEXTS

        workers, loader = cluster.workers(self._prefer_gpu), self._loader(model).packed()
        on_gpus = any(workers.values())
        LOG.info(
            f"{model.name} runs on {len(workers)} {'GPU ' * on_gpus}worker(s) in {model.precision}"
        )

        def compute(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
            shards = (
                Task(f"shard {number}", encode_shard, loader, (batch["text"].to_list(),))
                for number, batch in enumerate(batches, 1)
            )
            for _, rows in cluster.run(shards, in_order=True, prefer_gpu=self._prefer_gpu):
                yield rows

        return compute, CHECKPOINT_TEXTS["cuda" if on_gpus else "cpu"]

    def _suited_precision(self) -> str:
        """For the machines that will encode."""
        task = Task("the choice of precision", suited_precision, self.device)
        with open_cluster(self._workspace) as cluster:
            found = dict(cluster.run([task], prefer_gpu=self._prefer_gpu)) if cluster else None
        return str(found[task.name] if found else task())
