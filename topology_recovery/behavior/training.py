"""Fitting a head to labelled texts, and measuring a scorer against labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold

from topology_recovery.text.head import Head
from topology_recovery.text.lexical import BUCKETS, hashed_terms

LEXICAL_WEIGHT = 2.0  # against the embedding, whose rows are scaled to a mean length of one
FOLDS = 5


@dataclass(frozen=True)
class Examples:
    """`targets` (texts, labels) holds probabilities: one-hot rows, or a teacher's soft labels."""

    texts: np.ndarray
    vectors: np.ndarray
    targets: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Examples":
        return Examples(self.texts[rows], self.vectors[rows], self.targets[rows])

    def __add__(self, other: "Examples") -> "Examples":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Examples(*(np.concatenate(pair) for pair in pairs))


def fit_head(examples: Examples, card: Mapping[str, Any], strength: float = 1.0) -> Head:
    """`strength` is scikit-learn's C. More than two labels are weighted to count equally."""
    terms = hashed_terms(examples.texts.tolist())
    count, labels = examples.targets.shape
    idf = np.log((1 + count) / (1 + np.bincount(terms.buckets, minlength=BUCKETS))) + 1
    lexical = sparse.csr_array((terms.weights(idf), (terms.rows, terms.buckets)), (count, BUCKETS))
    length = np.linalg.norm(examples.vectors, axis=1).mean()
    features = sparse.hstack([examples.vectors / length, lexical * LEXICAL_WEIGHT], format="csr")
    # A soft label is the same text once per label, weighted by its probability.
    rows, label = np.nonzero(examples.targets > 0.01)
    weights = examples.targets[rows, label]
    if labels > 2:
        weights = weights * count / labels / examples.targets.sum(axis=0)[label]
    model = LogisticRegression(C=strength, max_iter=500).fit(features[rows], label, weights)
    coefficients, intercept = model.coef_.T, model.intercept_
    if labels == 2:
        coefficients, intercept = coefficients * [0, 1], intercept * [0, 1]
    embedding, words = np.split(coefficients, [examples.vectors.shape[1]])
    return Head(dict(card), embedding / length, words * LEXICAL_WEIGHT, idf, intercept)


def out_of_fold(
    examples: Examples, card: Mapping[str, Any], strength: float, extra: Examples | None = None
) -> np.ndarray:
    """Each text's probabilities from a head that did not see it. `extra` is always fitted on."""
    probabilities = np.empty(examples.targets.shape)
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    for train, test in folds.split(examples.texts, examples.targets.argmax(axis=1)):
        head = fit_head(examples[train] + extra if extra else examples[train], card, strength)
        held = examples[test]
        probabilities[test] = head.probabilities(held.vectors, hashed_terms(held.texts.tolist()))
    return probabilities


def measure(truth: np.ndarray, probabilities: np.ndarray) -> dict[str, Any]:
    """AUC for two labels, macro F1 of the likeliest label for more, with a 95% bootstrap interval.

    `truth` holds indices into the columns of `probabilities`.
    """
    binary = probabilities.shape[1] == 2

    def metric(rows: np.ndarray) -> float:
        if binary:
            return float(roc_auc_score(truth[rows], probabilities[rows, 1]))
        return float(f1_score(truth[rows], probabilities[rows].argmax(axis=1), average="macro"))

    random = np.random.default_rng(0)
    by_label = [np.flatnonzero(truth == label) for label in np.unique(truth)]
    draws = [
        metric(np.concatenate([random.choice(rows, len(rows)) for rows in by_label]))
        for _ in range(500)
    ]
    low, high = np.quantile(draws, [0.025, 0.975])
    return {
        "metric": "AUC" if binary else "macro F1",
        "value": round(metric(np.arange(len(truth))), 3),
        "low": round(float(low), 3),
        "high": round(float(high), 3),
        "texts": len(truth),
    }
