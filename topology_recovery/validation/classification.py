"""The cross-validated Random Forest of Table 1."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import accuracy_score, f1_score, precision_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold

from topology_recovery.errors import NotEnoughData
from topology_recovery.machine import usable_cores
from topology_recovery.privacy import people
from topology_recovery.progress import Advance
from topology_recovery.topology.features import FEATURES
from topology_recovery.validation.baselines import ACTIVITY, SENTIMENT, TOPIC_SHIFT
from topology_recovery.validation.labels import improved_users

FEATURE_SETS: dict[str, Sequence[str]] = {
    "majority": (),
    "activity": ACTIVITY,
    "sentiment": SENTIMENT,
    "topic_shift": TOPIC_SHIFT,
    "embedding": ("mean_embedding",),
    "topological": FEATURES,
    "combined": (*FEATURES, *SENTIMENT, *TOPIC_SHIFT),
    "activity_sentiment": (*ACTIVITY, *SENTIMENT),
    "activity_sentiment_topological": (*ACTIVITY, *SENTIMENT, *FEATURES),
}
METRICS = ("accuracy", "f1", "auc", "precision")
SMALLEST_CLASS = 10


def labelled_users(
    cohort: pl.DataFrame, labels: pl.DataFrame, baselines: pl.DataFrame
) -> pl.DataFrame:
    """Users who are not excluded, with their activity, baselines and a boolean `improved`.

    They are ordered by their activity, since an order by pseudonym would make the folds, and
    so the results, depend on the study's secret key.
    """
    users = cohort.join(improved_users(labels), "user_id", maintain_order="left")
    users = users.join(baselines, "user_id", maintain_order="left")
    return users.sort(*ACTIVITY, *SENTIMENT, pl.col("improved").not_())


def require_both_classes(improved: np.ndarray, purpose: str, folds: int = 1) -> None:
    needed = max(SMALLEST_CLASS, 2 * folds)
    counts = {"improved": int(improved.sum()), "not improved": int((~improved).sum())}
    label = min(counts, key=counts.__getitem__)
    if counts[label] < needed:
        raise NotEnoughData(
            f"{purpose} needs {needed} users of each label. "
            f"Users labelled {label}: {people(counts[label])}."
        )


def assign_folds(improved: np.ndarray, folds: int, seed: int) -> np.ndarray:
    fold = np.empty(len(improved), int)
    splits = StratifiedKFold(folds, shuffle=True, random_state=seed).split(improved, improved)
    for number, (_, test) in enumerate(splits):
        fold[test] = number
    return fold


def feature_matrix(users: pl.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """Nulls become NaN, which the forest handles itself. A column of lists is many features."""
    parts = [np.array(users[name].to_list(), float).reshape(len(users), -1) for name in columns]
    return np.hstack([np.empty((len(users), 0)), *parts])


def fit_classifier(features: np.ndarray, improved: np.ndarray, trees: int, seed: int) -> Any:
    """The paper's forest; with no features, the majority answer."""
    if features.shape[1] == 0:
        return DummyClassifier().fit(features, improved)
    forest = RandomForestClassifier(
        trees, class_weight="balanced", random_state=seed, n_jobs=usable_cores()
    )
    # Threads would add the trees' votes in varying order, and so change the last digit.
    return forest.fit(features, improved).set_params(n_jobs=1)


def out_of_fold(
    features: np.ndarray,
    improved: np.ndarray,
    fold: np.ndarray,
    trees: int,
    seed: int,
    tested: Sequence[int] | None = None,
) -> np.ndarray:
    """Each user's probability of `improved`, from a classifier fitted on the other folds.

    It is NaN outside the `tested` folds, which by default are all.
    """
    probability = np.full(len(improved), np.nan)
    for number in tested or np.unique(fold):
        test = fold == number
        classifier = fit_classifier(features[~test], improved[~test], trees, seed)
        probability[test] = classifier.predict_proba(features[test])[:, 1]
    return probability


def feature_sets_in(users: pl.DataFrame) -> list[str]:
    """Those whose columns are all there. A release lacks the mean embeddings."""
    return [name for name, columns in FEATURE_SETS.items() if {*columns} <= {*users.columns}]


def predict_sets(
    users: pl.DataFrame,
    names: Iterable[str],
    fold: np.ndarray,
    trees: int,
    seed: int,
    tested: Sequence[int] | None = None,
    advance: Advance = lambda _: None,
) -> dict[str, np.ndarray]:
    """`out_of_fold` for each of these feature sets."""
    improved, predicted = users["improved"].to_numpy(), {}
    for name in names:
        features = feature_matrix(users, FEATURE_SETS[name])
        predicted[name] = out_of_fold(features, improved, fold, trees, seed, tested)
        advance(1)
    return predicted


def scores(improved: np.ndarray, probability: np.ndarray) -> dict[str, float]:
    """F1 and precision are those of the `improved` class."""
    predicted = probability > 0.5
    return {
        "accuracy": accuracy_score(improved, predicted),
        "f1": f1_score(improved, predicted, zero_division=0),
        "auc": roc_auc_score(improved, probability),
        "precision": precision_score(improved, predicted, zero_division=0),
    }


def fold_scores(improved: np.ndarray, probability: np.ndarray, fold: np.ndarray) -> pl.DataFrame:
    """One row per fold, one column per metric."""
    return pl.DataFrame(
        [scores(improved[fold == f], probability[fold == f]) for f in np.unique(fold)]
    )
