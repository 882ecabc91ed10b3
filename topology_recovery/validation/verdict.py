"""Table 1 from out-of-fold predictions, and whether topology adds anything."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from topology_recovery.validation.classification import fold_scores
from topology_recovery.validation.statistics import Estimate, auc_gain

USERS_FOR_A_VERDICT = 20  # of each label
WITHOUT, WITH = "activity_sentiment", "activity_sentiment_topological"
TOO_FEW = "too few users to tell"


def verdict(gain: Estimate, improved: np.ndarray) -> str:
    if min(improved.sum(), (~improved).sum()) < USERS_FOR_A_VERDICT:
        return TOO_FEW
    return "adds signal" if gain.low > 0 else "no evidence"


def results_table(
    improved: np.ndarray, predictions: Mapping[str, np.ndarray], fold: np.ndarray, split: str
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each feature set's metrics; and its gain in AUC over activity, with that of the verdict."""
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
