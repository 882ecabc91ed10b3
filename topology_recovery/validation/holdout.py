"""The temporal holdout: users who last posted before the latest year train, and the rest test."""

from datetime import datetime

import polars as pl

from topology_recovery.progress import Advance
from topology_recovery.validation.classification import (
    FEATURE_SETS,
    predict_sets,
    require_both_classes,
)


def temporal_split(users: pl.DataFrame, last_posts: pl.DataFrame) -> tuple[pl.DataFrame, str]:
    """Each labelled user's `is_test`, and the first of the latest twelve months.

    `last_posts` has the time of each cohort user's `last` post.
    """
    latest = last_posts["last"].dt.month_start().dt.truncate("1d").max()
    boundary: datetime = pl.select(pl.lit(latest).dt.offset_by("-11mo")).item()
    month = f"{boundary:%Y-%m}"
    users = users.join(last_posts, "user_id").with_columns(is_test=pl.col("last") >= boundary)
    for is_test, who in ((False, f"last posted before {month}"), (True, f"posted from {month} on")):
        improved = users.filter(is_test=is_test)["improved"].to_numpy()
        require_both_classes(improved, f"Among users who {who}, the temporal holdout")
    return users.select("user_id", "is_test"), month


def holdout_predictions(
    users: pl.DataFrame, holdout_features: pl.DataFrame, trees: int, seed: int, advance: Advance
) -> pl.DataFrame:
    """The tested users' predictions, with `holdout_features` in place of their usual ones.

    They have no pseudonyms, and an order that tells nothing: to be among them says in which year
    someone last posted.
    """
    replaced = holdout_features.drop("user_id", "is_test").columns
    users = users.drop(replaced).join(holdout_features, "user_id", maintain_order="left")
    is_test = users["is_test"].to_numpy()
    predicted = predict_sets(users, FEATURE_SETS, is_test, trees, seed, [True], advance)
    return (
        users.select("improved", **predicted)
        .filter(is_test)
        .sort(pl.all())
        .with_row_index("place")
        .unpivot(index=["place", "improved"], variable_name="feature_set", value_name="probability")
    )
