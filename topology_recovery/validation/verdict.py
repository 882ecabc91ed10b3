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


def holdout_predictions(improved: np.ndarray, predicted: Mapping[str, np.ndarray]) -> pl.DataFrame:
    """The tested users' predictions, without pseudonyms and in an order that tells nothing:
    to be among them says in which year someone last posted."""
    users = pl.DataFrame({"improved": improved, **predicted}).sort(pl.all()).with_row_index("place")
    return users.unpivot(
        index=["place", "improved"], variable_name="feature_set", value_name="probability"
    )


def validation_tables(
    users: pl.DataFrame,
    predicted: Mapping[str, np.ndarray],
    fold: np.ndarray,
    holdout: pl.DataFrame,
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame, str]:
    """The metrics, the gains, a row per user and prediction, and the verdict.

    `holdout` is from `holdout_predictions`, or empty.
    """
    improved = users["improved"].to_numpy()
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
    found = verdict(auc_gain(improved, predicted[WITH], predicted[WITHOUT], fold), improved)
    return metrics, gains, predictions.sort("user_id", "feature_set"), found
