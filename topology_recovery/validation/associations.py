"""How each feature goes with the label (sections 4.1 and 4.2), as published and adjusted."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from topology_recovery.topology.features import FEATURES, reported_in
from topology_recovery.validation.classification import SMALLEST_CLASS
from topology_recovery.validation.statistics import (
    Estimate,
    activity_covariates,
    cohens_d,
    correlation,
    mean_difference,
    odds_ratio,
)

STABLE_WITHIN_SD = 0.1


def stable_sentiment(users: pl.DataFrame) -> pl.DataFrame:
    """Users whose sentiment moved, from early half to late, by at most a tenth of the typical
    standard deviation of one user's posts."""
    typical = (pl.col("sentiment_sd") ** 2).mean().sqrt()
    return users.filter(pl.col("sentiment_change").abs() <= STABLE_WITHIN_SD * typical)


def _estimates(
    values: np.ndarray, improved: np.ndarray, covariates: np.ndarray | None
) -> dict[str, Estimate]:
    d = cohens_d(values, improved, covariates)
    difference = (
        np.nan if np.isnan(d.estimate) else mean_difference(values, improved, covariates)[0]
    )
    # Adjusted means are those of the two groups at the cohort's mean activity.
    others = values.mean() - np.nan_to_num(difference) * improved.mean()
    return {
        "mean_improved": Estimate(others + np.nan_to_num(difference)),
        "mean_not_improved": Estimate(others),
        "sd_improved": Estimate(values[improved].std(ddof=1)),
        "sd_not_improved": Estimate(values[~improved].std(ddof=1)),
        "cohens_d": d,
        "correlation": correlation(values, improved, covariates),
        "top_quartile_odds_ratio": odds_ratio(
            values > np.quantile(values, 0.75), improved, covariates
        ),
    }


def associations(users: pl.DataFrame, features: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Rows for each feature that has enough users of both labels.

    `users` has `improved`, post_count and span_days.
    """
    for feature in features:
        known = users.drop_nulls(feature)
        improved = known["improved"].to_numpy()
        if min(improved.sum(), (~improved).sum()) < SMALLEST_CLASS:
            continue
        activity = activity_covariates(*known.select("post_count", "span_days").to_numpy().T)
        for covariates in (None, activity):
            about = {"feature": feature, "adjusted": covariates is not None, "users": len(known)}
            estimates = _estimates(known[feature].to_numpy(), improved, covariates)
            for name, estimate in estimates.items():
                if covariates is None or not name.startswith("sd_"):
                    yield about | {"statistic": name} | estimate._asdict()


def feature_statistics(users: pl.DataFrame, features: pl.DataFrame) -> pl.DataFrame:
    """From the labelled users and `topological_features`."""
    users = users.join(features, "user_id", maintain_order="left")
    subgroups = {
        "all": associations(users, [measure.name for measure in reported_in(features.columns)]),
        "stable_sentiment": associations(stable_sentiment(users), FEATURES),
    }
    rows = [row | {"subgroup": name} for name, own in subgroups.items() for row in own]
    return pl.DataFrame(rows).fill_nan(None)
