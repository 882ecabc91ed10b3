"""Posts to embeddings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import AutoModel

from topology_recovery.text.devices import to_device
from topology_recovery.text.models import DEFAULT_ENCODER, DEFAULT_MAX_TOKENS
from topology_recovery.text.network import Network
from topology_recovery.text.packed import PackedBert, can_pack
from topology_recovery.text.pooling import declared_pooling


class Encoder(Network):
    """Any Hugging Face encoder, by name or folder. `encoder(texts).values` is (texts, width).

    A text beyond the model's length is read in windows, up to `max_tokens`, and their vectors
    are averaged by length.
    """

    def __init__(
        self,
        name: str = DEFAULT_ENCODER,
        revision: str | None = None,
        *,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        device: str = "auto",
        precision: str | None = None,
        batch_tokens: int | None = None,
    ) -> None:
        super().__init__(AutoModel, name, revision, max_tokens, device, precision, batch_tokens)
        self.pooling = declared_pooling(name, self.revision)
        self.window = min(self.window, self.pooling.window or self.window)
        self._accelerate()

    def _prepare(self, texts: Sequence[str]) -> list[str]:
        prompted = [self.pooling.prompt + text for text in texts]
        return [text.lower() for text in prompted] if self.pooling.lower_case else prompted

    def _adapt(self, model: Any) -> Any:
        return PackedBert(model) if can_pack(model) else model

    def _forward(self, ids: np.ndarray, mask: np.ndarray) -> torch.Tensor:
        run = self.model if isinstance(self.model, PackedBert) else self._padded_pass
        return self.pooling(run(ids, mask), to_device(mask, self.device))

    def _finish(self, values: np.ndarray) -> np.ndarray:
        if not self.pooling.normalize:
            return values
        return values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-12)
