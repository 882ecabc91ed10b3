"""Checking the self-report labels against other signs of improvement (section 3.6)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from topology_recovery.errors import NotEnoughData
from topology_recovery.validation.labels import improved_users
from topology_recovery.validation.statistics import Estimate, cohens_kappa, odds_ratio, share


def result(proxy: str, measure: str, users: int, estimate: Estimate) -> dict[str, Any]:
    return {"proxy": proxy, "measure": measure, "users": users} | estimate._asdict()


def behavioral_proxies(posts: pl.DataFrame) -> pl.DataFrame:
    """Per user, from posts with `day` and `replies`: the halves of their own span compared.

    The change in posting rate is (late - early) / (late + early), from -1 to 1. Response rates
    are null in a study without replies.
    """
    late = pl.col("day") > pl.col("day").max() / 2
    replies = pl.when(posts["replies"].sum() > 0).then(pl.col("replies"))
    return (
        posts.with_columns(replies=replies)
        .group_by("user_id")
        .agg(
            posting_rate_change=2 * late.mean() - 1,
            response_rate=pl.col("replies").mean(),
            response_rate_change=pl.col("replies").filter(late).mean()
            - pl.col("replies").filter(~late).mean(),
        )
        .sort("user_id")
    )


def behavioral_agreement(users: pl.DataFrame) -> list[dict[str, Any]]:
    """Cohen's kappa of `improved` with posting less, and with being answered more."""
    signs = {
        "kappa: posting rate fell": pl.col("posting_rate_change") < 0,
        "kappa: response rate rose": pl.col("response_rate_change") > 0,
    }
    rows = []
    for measure, sign in signs.items():
        pairs = users.select("improved", sign=sign).drop_nulls()
        if len(pairs):
            rows.append(
                result("behavioral", measure, len(pairs), cohens_kappa(*pairs.to_numpy().T))
            )
    return rows


def negative_controls(deleted: np.ndarray, retained: np.ndarray) -> list[dict[str, Any]]:
    """How often accounts that were later deleted are labelled improved, against the cohort."""
    is_deleted = np.arange(len(deleted) + len(retained)) < len(deleted)
    ratio = odds_ratio(is_deleted, np.concatenate([deleted, retained]))
    return [
        result(
            "negative_controls", "share improved: deleted accounts", len(deleted), share(deleted)
        ),
        result("negative_controls", "share improved: cohort", len(retained), share(retained)),
        result("negative_controls", "odds ratio", len(is_deleted), ratio),
    ]


def proxy_table(
    labels: pl.DataFrame,
    signs: pl.DataFrame,
    annotation: Sequence[dict[str, Any]] = (),
    deleted_labels: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """`proxies`, from the cohort's labels and `behavioral_proxies`.

    The rows of `annotation_agreement` and the deleted accounts' labels come from private files,
    which a study may lack.
    """
    users = improved_users(labels).join(signs, "user_id")
    if users.is_empty():
        raise NotEnoughData("Every user of the cohort is excluded by an early self-report.")
    improved = users["improved"].to_numpy()
    rows = [
        result("self_reports", "share improved", len(users), share(improved)),
        *behavioral_agreement(users),
        *annotation,
    ]
    if deleted_labels is not None and len(deleted := improved_users(deleted_labels)):
        rows += negative_controls(deleted["improved"].to_numpy(), improved)
    return pl.DataFrame(rows)
