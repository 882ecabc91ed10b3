"""Linear scorers on the shared embedding, which need no transformer pass of their own."""

import json
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from topology_recovery.errors import StudyError
from topology_recovery.text.lexical import Terms


def head_file(variable: str, setting: str, locate: Callable[[str], Path]) -> Path:
    """The file that a scorer's `head` setting names, else the built-in one."""
    return locate(setting) if setting else built_in_head(variable)


def built_in_head(variable: str) -> Path:
    return Path(__file__).parent / "heads" / f"{variable}.npz"


@dataclass(frozen=True)
class Head:
    """Multinomial logistic regression on a text's embedding and its hashed terms.

    The card names the encoder (`encoder`, `revision`, `max_tokens`), gives each label's value
    (`labels`), and says where the data came from and how well the head does.
    """

    card: dict[str, Any]
    embedding: np.ndarray  # (width, labels)
    lexical: np.ndarray  # (buckets, labels)
    idf: np.ndarray  # (buckets,)
    intercept: np.ndarray  # (labels,)

    def probabilities(self, vectors: np.ndarray, terms: Terms) -> np.ndarray:
        weights = terms.weights(self.idf)
        by_label = self.lexical[terms.buckets].T
        lexical = [np.bincount(terms.rows, weights * w, terms.texts) for w in by_label]
        # einsum and not `@`: with BLAS, a row's last digits depend on the other rows.
        dense = np.einsum("tw,lw->tl", vectors.astype(float), self.embedding.T.astype(float, "C"))
        logits = dense + np.stack(lexical, 1) + self.intercept
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def scores(self, vectors: np.ndarray, terms: Terms) -> np.ndarray:
        """The expected value of the label."""
        values = list(self.card["labels"].values())
        return np.asarray((self.probabilities(vectors, terms) * values).sum(axis=1))

    def save(self, path: Path) -> None:
        with path.open("wb") as stream:
            np.savez_compressed(
                stream,
                card=np.frombuffer(json.dumps(self.card).encode(), np.uint8),
                embedding=self.embedding.astype(np.float32),
                lexical=self.lexical.astype(np.float16),
                idf=self.idf.astype(np.float16),
                intercept=self.intercept,
            )

    @classmethod
    def load(cls, path: Path) -> "Head":
        try:
            with np.load(path, allow_pickle=False) as file:
                arrays = {name: file[name] for name in ("embedding", "lexical", "idf", "intercept")}
                return cls(json.loads(file["card"].tobytes()), **arrays)
        except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
            raise StudyError(f"{path} is missing, or is not a head file.") from None
