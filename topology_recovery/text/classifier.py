"""A Hugging Face classifier as a scorer."""

from collections.abc import Mapping

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification

from topology_recovery.errors import StudyError
from topology_recovery.text.network import Network


class Classifier(Network):
    """Scores a text as the sum of each named label's probability times its value.

    Labels are matched by name, never by position: the published depression models put
    "severe" first. `classifier(texts).values` is (texts, 1).
    """

    def __init__(
        self,
        name: str,
        revision: str | None,
        labels: Mapping[str, float],
        *,
        max_tokens: int = 512,
        device: str = "auto",
        precision: str | None = None,
        batch_tokens: int | None = None,
    ) -> None:
        loader = AutoModelForSequenceClassification
        super().__init__(loader, name, revision, max_tokens, device, precision, batch_tokens)
        config = self.model.config
        known = [config.id2label[index].casefold() for index in range(config.num_labels)]
        values = {label.casefold(): value for label, value in labels.items()}
        if unknown := sorted(set(values) - set(known)):
            raise StudyError(
                f'{name} has no label "{unknown[0]}". Its labels are: {", ".join(known)}. '
                "Correct the scorer's `labels` in study.toml."
            )
        self._values = torch.tensor([[values.get(k, 0.0)] for k in known], device=self.device)
        self._independent = len(known) == 1 or config.problem_type == "multi_label_classification"
        self._accelerate()

    def _forward(self, ids: np.ndarray, mask: np.ndarray) -> torch.Tensor:
        logits = self._padded_pass(ids, mask).float()
        return (logits.sigmoid() if self._independent else logits.softmax(1)) @ self._values.float()
