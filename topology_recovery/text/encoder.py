"""Posts to embeddings."""

from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoModel

from topology_recovery.text.models import DEFAULT_ENCODER, DEFAULT_MAX_TOKENS
from topology_recovery.text.network import Network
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
        self.pooling = declared_pooling(name, revision)
        self.window = min(self.window, self.pooling.window or self.window)

    def _prepare(self, texts: Sequence[str]) -> list[str]:
        prompted = [self.pooling.prompt + text for text in texts]
        return [text.lower() for text in prompted] if self.pooling.lower_case else prompted

    def _forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.pooling(self.model(input_ids=ids, attention_mask=mask)[0], mask)

    def _finish(self, values: np.ndarray) -> np.ndarray:
        if not self.pooling.normalize:
            return values
        return values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-12)
