"""The encoder resource: which model exactly, on which device or workers, with checkpoints."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from topology_recovery.errors import UnsuitedPrecision
from topology_recovery.resources.compute.networks import (
    Loader,
    Model,
    as_rows,
    as_values,
    encode_shard,
    suited_precision,
)
from topology_recovery.resources.compute.runner import open_cluster
from topology_recovery.resources.compute.tasks import Task
from topology_recovery.resources.warehouse.checkpoints import Compute, fill
from topology_recovery.resources.warehouse.tables import Query
from topology_recovery.resources.workspace import Workspace
from topology_recovery.text.accuracy import is_faithful, probes
from topology_recovery.text.models import DEFAULT_REVISION, resolve_revision

if TYPE_CHECKING:
    from topology_recovery.resources.compute.cluster import Cluster
    from topology_recovery.text.network import Network

LOG = logging.getLogger("topology_recovery")
UNDECIDED = "undecided"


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
        """Resolve the latest revision and the "auto" precision, once for the study.

        If either changed later, the shift in the vectors would look like a change in people.
        """
        pin = self._workspace.warehouse.pin
        if self._workspace.study.locate(name).is_dir():
            exact = resolve_revision(self.source(name))
        else:
            exact = pin(f"revision {name} {revision}", lambda: resolve_revision(name, revision))
        model = Model(name, exact, max_tokens, self._settings.precision, labels)
        if exact != DEFAULT_REVISION:
            # Check now: cached results load no model, so an incomplete one could go unnoticed.
            use = "encoder" if labels is None else "classifier"
            trial = partial(self._checked_completeness, model)
            if self._pin(f"completeness {use} {name} {exact}", trial) == UNDECIDED:
                return replace(model, precision=UNDECIDED)
        if model.precision != "auto":
            return model
        mode = self._pin("precision", self._suited_precision)
        if mode != "fp32":
            trial = partial(self._checked_precision, replace(model, precision=mode))
            mode = self._pin(f"precision {name} {exact}", trial)
        return replace(model, precision=mode)

    def _pin(self, name: str, decide: Callable[[], str]) -> str:
        """Only a writer decides, since that loads models and may call on a cluster."""
        warehouse = self._workspace.warehouse
        return warehouse.pin(name, (lambda: UNDECIDED) if warehouse.read_only else decide)

    def _values(self, model: Model, texts: list[str]) -> np.ndarray:
        with self._lazy_start(model) as start:
            compute, _ = start()
            return as_values(pl.concat(compute([pl.DataFrame({"text": texts})])))

    def _checked_completeness(self, model: Model) -> str:
        """Opening a model refuses it if it lacks weights or a vocabulary."""
        self._values(replace(model, precision="fp32"), probes(1)[:1])
        return "complete"

    def _checked_precision(self, model: Model) -> str:
        """The model's lossy mode if it keeps the results of fp32 on the probes; else fp32."""
        LOG.info(f"Checking that {model.name} stays accurate in {model.precision}")
        exact = self._values(replace(model, precision="fp32"), probes(1))
        with suppress(UnsuitedPrecision):
            if is_faithful(self._values(model, probes(1)), exact):
                return model.precision
        LOG.info(f"{model.name} is not accurate enough in {model.precision}, so it keeps fp32.")
        return "fp32"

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

    @contextmanager
    def _lazy_start(self, model: Model) -> Iterator[Callable[[], tuple[Compute, int]]]:
        """Yield the `start` that `fill` takes. Nothing loads or connects until it is called."""
        with ExitStack() as stack:

            def start() -> tuple[Compute, int]:
                cluster = stack.enter_context(open_cluster(self._workspace))
                return self._on_workers(cluster, model) if cluster else self._here(model)

            yield start

    def _fill(self, cache: str, model: Model, texts: Query, task: str) -> int:
        with self._lazy_start(model) as start:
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
        noun = "GPU worker(s)" if on_gpus else "worker(s)"
        LOG.info(f"{model.name} runs on {len(workers)} {noun} in {model.precision}")

        def compute(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
            shards = (
                Task(f"shard {number}", encode_shard, loader, (batch["text"].to_list(),))
                for number, batch in enumerate(batches, 1)
            )
            for _, rows in cluster.run(shards, in_order=True, prefer_gpu=self._prefer_gpu):
                yield rows

        return compute, CHECKPOINT_TEXTS["cuda" if on_gpus else "cpu"]

    def _suited_precision(self) -> str:
        """The fastest precision on the machines that will encode."""
        task = Task("the choice of precision", suited_precision, self.device)
        with open_cluster(self._workspace) as cluster:
            results = dict(cluster.run([task], prefer_gpu=self._prefer_gpu)) if cluster else None
        return str(results[task.name] if results else task())
