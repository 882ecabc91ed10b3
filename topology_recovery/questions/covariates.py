"""What people must have in common before their measures are compared."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.interpolate import BSpline

from topology_recovery.questions.residual_test import normal_scores

MOST_COMMUNITIES = 200


def covariates(people: pl.DataFrame, further: Sequence[str] = ()) -> np.ndarray:
    """Post count, span, mean length, share of submissions, main community, and `further` columns.

    A missing number counts as the median. Smaller communities share the intercept.
    """
    numbers = people.select("span_days", "mean_characters", *further).to_numpy().astype(float)
    sizes = people["main_community"].drop_nulls().value_counts()
    largest = sizes.sort("count", "main_community", descending=True).head(MOST_COMMUNITIES)
    return np.column_stack(
        [
            _spline(np.log(people["post_count"].to_numpy())),
            np.nan_to_num(normal_scores(numbers)),
            people["submission_share"],
            *(people["main_community"].eq_missing(name) for name in largest["main_community"]),
        ]
    )


def _spline(values: np.ndarray) -> np.ndarray:
    """Cubic, with knots at the thirds: the measures and the label each bend with post count."""
    edges = np.unique(np.quantile(values, [0, 1 / 3, 2 / 3, 1]))
    if len(edges) < 2:
        return np.empty((len(values), 0))
    return np.asarray(BSpline.design_matrix(values, np.pad(edges, 3, "edge"), 3).toarray())
