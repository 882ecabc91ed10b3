"""The encoder resource: which model exactly, on which device, with checkpoints."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from topology_recovery.digests import digest
from topology_recovery.resources.checkpoints import Compute, fill
from topology_recovery.resources.tables import Query
from topology_recovery.resources.workspace import Workspace
from topology_recovery.text.models import resolve_revision

if TYPE_CHECKING:
    from topology_recovery.text.network import Network

LOG = logging.getLogger("topology_recovery")


@dataclass(frozen=True)
class Model:
    """Everything that a stored vector or score depends on. The revision fixes the pooling."""

    name: str
    revision: str
    max_tokens: int
    precision: str
    labels: Mapping[str, float] | None = None

    @property
    def id(self) -> str:
        return digest(asdict(self))


class EncoderResource:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._settings = workspace.settings.encoder
        self.source = workspace.study.model_source
        self.device = self._settings.device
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
            precision = pin("precision", self._precision_here)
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
            network = self._open(model)
            LOG.info(f"{model.name} runs on {network.device} in {model.precision}")
            self._loaded = model, network
        return self._loaded[1]

    def _open(self, model: Model) -> "Network":
        from topology_recovery.text.classifier import Classifier
        from topology_recovery.text.encoder import Encoder

        options: dict[str, Any] = {
            "max_tokens": model.max_tokens,
            "precision": model.precision,
            "device": self.device,
            "batch_tokens": self._settings.batch_tokens,
        }
        source = self.source(model.name)
        if model.labels is None:
            return Encoder(source, model.revision, **options)
        return Classifier(source, model.revision, model.labels, **options)

    def _fill(self, cache: str, model: Model, texts: Query, task: str) -> int:
        def start() -> tuple[Compute, int]:
            from topology_recovery.text.devices import CHECKPOINT_TEXTS

            network = self.load(model)

            def compute(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
                for out in network.stream(batch["text"].to_list() for batch in batches):
                    yield pl.DataFrame(
                        {"score": out.values[:, 0]}
                        if model.labels
                        else {
                            "vector": out.values,
                            "token_count": out.token_counts,
                            "was_cut": out.was_cut,
                        }
                    )

            return compute, CHECKPOINT_TEXTS[network.device.type]

        return fill(self._workspace.warehouse, cache, model.id, texts, start, task)

    def _precision_here(self) -> str:
        from topology_recovery.text.devices import choose_device, default_precision

        return default_precision(choose_device(self.device))
