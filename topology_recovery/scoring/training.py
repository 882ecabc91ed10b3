"""Fitting a head to labelled texts, and measuring a scorer against labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold

from topology_recovery.errors import StudyError
from topology_recovery.text.head import Head
from topology_recovery.text.lexical import BUCKETS, hashed_terms

LEXICAL_WEIGHT = 2.0  # against the embedding, whose rows are scaled to a mean length of one
FOLDS = 5
STRENGTHS = (0.3, 1.0, 3.0, 10.0)
# A regularised head hedges, so its expected level would nearly always round to the middle one.
# Sharpening its probabilities makes the nearest level agree with the likeliest.
SHARPNESS = 3.0


@dataclass(frozen=True)
class Examples:
    """`targets` (texts, labels) holds probabilities: one-hot rows, or a teacher's soft labels."""

    texts: np.ndarray
    vectors: np.ndarray
    targets: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Examples":
        return Examples(self.texts[rows], self.vectors[rows], self.targets[rows])

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(
            np.concatenate([self.texts, other.texts]),
            np.concatenate([self.vectors, other.vectors]),
            np.concatenate([self.targets, other.targets]),
        )


def fit_head(examples: Examples, card: Mapping[str, Any], strength: float = 1.0) -> Head:
    """`strength` is scikit-learn's C. More than two hard labels are weighted to count equally."""
    terms = hashed_terms(examples.texts.tolist())
    count, labels = examples.targets.shape
    idf = np.log((1 + count) / (1 + np.bincount(terms.buckets, minlength=BUCKETS))) + 1
    lexical = sparse.csr_array((terms.weights(idf), (terms.rows, terms.buckets)), (count, BUCKETS))
    length = np.linalg.norm(examples.vectors, axis=1).mean()
    features = sparse.hstack([examples.vectors / length, lexical * LEXICAL_WEIGHT], format="csr")
    # A soft label is the same text once per label, weighted by its probability.
    rows, label = np.nonzero(examples.targets > np.minimum(0.01, examples.targets.max(axis=0) / 2))
    weights = examples.targets[rows, label]
    graded = labels > 2 and np.isin(examples.targets, (0, 1)).all()
    if graded:
        weights = weights * count / labels / examples.targets.sum(axis=0)[label]
    model = LogisticRegression(C=strength, max_iter=500).fit(features[rows], label, weights)
    coefficients, intercept = model.coef_.T, model.intercept_
    if labels == 2:  # scikit-learn fits one column, so give the first label a column of zeros
        coefficients, intercept = coefficients * [0, 1], intercept * [0, 1]
    elif graded:
        coefficients, intercept = coefficients * SHARPNESS, intercept * SHARPNESS
    embedding, words = np.split(coefficients, [examples.vectors.shape[1]])
    return Head(dict(card), embedding / length, words * LEXICAL_WEIGHT, idf, intercept)


def out_of_fold(
    examples: Examples, card: Mapping[str, Any], strength: float, extra: Examples | None = None
) -> np.ndarray:
    """Each text's score from a head that did not see it. `extra` is always fitted on."""
    scores = np.empty(len(examples.texts))
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    for train, test in folds.split(examples.texts, examples.targets.argmax(axis=1)):
        head = fit_head(examples[train] + extra if extra else examples[train], card, strength)
        held_out = examples[test]
        scores[test] = head.scores(held_out.vectors, hashed_terms(held_out.texts.tolist()))
    return scores


def train_head(
    examples: Examples,
    card: Mapping[str, Any],
    strengths: Sequence[float] = STRENGTHS,
    extra: Examples | None = None,
) -> Head:
    """The head of the best strength, with its cross-validated quality on its card."""
    truth, values = examples.targets.argmax(axis=1), list(card["labels"].values())
    if np.bincount(truth, minlength=len(values)).min() < FOLDS:
        raise StudyError(f"A head needs {FOLDS} texts or more at each level. Use more texts.")
    scores_by_strength = {
        strength: out_of_fold(examples, card, strength, extra) for strength in strengths
    }
    best = max(
        scores_by_strength,
        key=lambda strength: _metric(truth, scores_by_strength[strength], values),
    )
    quality = measure(truth, scores_by_strength[best], values) | {
        "method": f"{FOLDS}-fold cross-validation"
    }
    return fit_head(examples + extra if extra else examples, {**card, "quality": quality}, best)


def nearest_levels(scores: np.ndarray, values: Sequence[float]) -> np.ndarray:
    return np.asarray(np.abs(scores[:, None] - np.array(values)).argmin(axis=1))


def _metric(truth: np.ndarray, scores: np.ndarray, values: Sequence[float]) -> float:
    if len(values) == 2:
        return float(roc_auc_score(truth, scores))
    return float(f1_score(truth, nearest_levels(scores, values), average="macro"))


def measure(truth: np.ndarray, scores: np.ndarray, values: Sequence[float]) -> dict[str, Any]:
    """AUC for two levels, macro F1 of the nearest level for more, with a 95% bootstrap interval.

    `truth` holds indices into `values`, the levels in rising order.
    """
    random = np.random.default_rng(0)
    by_label = [np.flatnonzero(truth == label) for label in np.unique(truth)]
    draws = (np.concatenate([random.choice(r, len(r)) for r in by_label]) for _ in range(500))
    low, high = np.quantile([_metric(truth[d], scores[d], values) for d in draws], [0.025, 0.975])
    return {
        "metric": "AUC" if len(values) == 2 else "macro F1",
        "value": round(_metric(truth, scores, values), 3),
        "low": round(float(low), 3),
        "high": round(float(high), 3),
        "texts": len(truth),
    }
