"""Table 1, from out-of-fold predictions."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from topology_recovery.progress import Advance
from topology_recovery.validation.classification import (
    assign_folds,
    feature_sets_in,
    fold_scores,
    predict_sets,
)
from topology_recovery.validation.statistics import auc_gain

WITHOUT, WITH = "activity_sentiment", "activity_sentiment_topological"


def results_table(
    improved: np.ndarray, predictions: Mapping[str, np.ndarray], fold: np.ndarray, split: str
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each feature set's metrics; and its gain in AUC over activity, and WITH's over WITHOUT."""
    metrics = [
        {"feature_set": name, "split": split, "metric": m.name, "mean": m.mean(), "sd": m.std()}
        for name, probability in predictions.items()
        for m in fold_scores(improved, probability, fold)
    ]
    pairs = [(name, "activity") for name in predictions if name != "activity"] + [(WITH, WITHOUT)]
    gains = [
        {"feature_set": name, "baseline": baseline, "split": split}
        | auc_gain(improved, predictions[name], predictions[baseline], fold)._asdict()
        for name, baseline in pairs
    ]
    return pl.DataFrame(metrics, schema_overrides={"sd": pl.Float64}), pl.DataFrame(gains)


class Validation(NamedTuple):
    metrics: pl.DataFrame
    gains: pl.DataFrame
    predictions: pl.DataFrame


def validate(
    users: pl.DataFrame,
    given: pl.DataFrame,
    holdout: pl.DataFrame,
    folds: int,
    trees: int,
    seed: int,
    advance: Advance = lambda _: None,
) -> Validation:
    """Cross-validate each feature set that the labelled `users` have the columns of.

    `given` has the out-of-fold `probability` of any other `feature_set`, by `user_id`.
    `holdout` is from `holdout_predictions`, or empty.
    """
    improved = users["improved"].to_numpy()
    fold = assign_folds(improved, folds, seed)
    predicted = predict_sets(users, feature_sets_in(users), fold, trees, seed, advance=advance)
    for (name,), rows in given.group_by("feature_set", maintain_order=True):
        ordered = users.select("user_id").join(rows, "user_id", "left", maintain_order="left")
        predicted[name] = ordered["probability"].to_numpy()
    tables = [results_table(improved, predicted, fold, "cross_validation")]
    if len(holdout):
        later = holdout.pivot("feature_set", index=["place", "improved"], values="probability")
        held = {column.name: column.to_numpy() for column in later.drop("place", "improved")}
        one_fold = np.zeros(len(later))
        tables += [results_table(later["improved"].to_numpy(), held, one_fold, "temporal_holdout")]
    metrics, gains = (pl.concat(parts) for parts in zip(*tables, strict=True))
    predictions = users.select("user_id", fold=fold, **predicted).unpivot(
        index=["user_id", "fold"], variable_name="feature_set", value_name="probability"
    )
    return Validation(metrics, gains, predictions.sort("user_id", "feature_set"))
