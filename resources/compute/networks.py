"""Opening a model and encoding with it, in the same way here and on a worker."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from topology_recovery.digests import digest
from topology_recovery.resources.warehouse.checkpoints import as_matrix
from topology_recovery.versions import cache_key

if TYPE_CHECKING:
    from topology_recovery.text.network import Encoded, Network


@dataclass(frozen=True)
class Model:
    """Everything that a stored vector or score depends on. The revision fixes the pooling."""

    name: str
    revision: str
    max_tokens: int
    precision: str
    labels: Mapping[str, float] | None = field(default=None, hash=False)

    @property
    def id(self) -> str:
        return cache_key("encoding", digest(asdict(self)))


@dataclass(frozen=True)
class Loader:
    """How to open a model. `files` stands in for a folder that another machine cannot see."""

    model: Model
    source: str
    device: str
    batch_tokens: int | None
    files: Mapping[str, bytes] = field(default_factory=dict, compare=False, repr=False)

    def open(self) -> "Network":
        from topology_recovery.text.classifier import Classifier
        from topology_recovery.text.encoder import Encoder

        options: dict[str, Any] = {
            "max_tokens": self.model.max_tokens,
            "precision": self.model.precision,
            "device": self.device,
            "batch_tokens": self.batch_tokens,
        }
        if self.model.labels is None:
            return Encoder(self.source, self.model.revision, **options)
        return Classifier(self.source, self.model.revision, self.model.labels, **options)

    def packed(self) -> "Loader":
        """A copy that carries the files of a local model, except hidden ones such as .git."""
        folder = Path(self.source)
        if not folder.is_absolute():
            return self
        names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
        files = {
            name.as_posix(): (folder / name).read_bytes()
            for name in names
            if not any(part.startswith(".") for part in name.parts)
        }
        return replace(self, files=files)


def as_rows(model: Model, encoded: "Encoded") -> pl.DataFrame:
    """The columns of `cache.scores` or `cache.vectors`."""
    if model.labels:
        return pl.DataFrame({"score": encoded.values[:, 0]})
    return pl.DataFrame(
        {"vector": encoded.values, "token_count": encoded.token_counts, "was_cut": encoded.was_cut}
    )


def as_values(rows: pl.DataFrame) -> np.ndarray:
    """The vectors or scores of `as_rows` as a matrix (texts, width)."""
    return as_matrix(rows["vector"]) if "vector" in rows else rows.select("score").to_numpy()


def suited_precision(device: str) -> str:
    from topology_recovery.text.devices import choose_device, fastest_precision

    return fastest_precision(choose_device(device))


@dataclass(frozen=True)
class _LoadedModel:
    loader: Loader
    network: "Network"
    folder: TemporaryDirectory[str]  # kept, since the weights may be memory-mapped from it


_last_model: _LoadedModel | None = None


def encode_shard(loader: Loader, texts: list[str]) -> pl.DataFrame:
    """Runs on a worker, which keeps the model for the next shard."""
    global _last_model
    if not _last_model or _last_model.loader != loader:
        from distributed import get_worker

        if _last_model:
            folder, _last_model = _last_model.folder, None  # free its memory before the next loads
            folder.cleanup()
        folder = TemporaryDirectory(dir=get_worker().local_directory)
        for name, content in loader.files.items():
            path = Path(folder.name, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        network = (replace(loader, source=folder.name) if loader.files else loader).open()
        _last_model = _LoadedModel(replace(loader, files={}), network, folder)
    return as_rows(loader.model, _last_model.network(texts))
