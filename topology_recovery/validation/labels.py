"""Improvement labels from self-reports (section 3.6)."""

import polars as pl


def improvement_labels(posts: pl.DataFrame) -> pl.DataFrame:
    """From each user's posts (`step` from 0, `reports_improvement`), their `label`.

    A report in the first fifth of the posts, rounded up, excludes a user: they began improved.
    Otherwise one in the last fifth makes them `improved`.
    """
    fifth = (pl.len() + 4) // 5
    reports, step = pl.col("reports_improvement"), pl.col("step")
    return (
        posts.group_by("user_id")
        .agg(
            early_reports=(reports & (step < fifth)).sum(),
            late_reports=(reports & (step >= pl.len() - fifth)).sum(),
        )
        .with_columns(
            label=pl.when(pl.col("early_reports") > 0)
            .then(pl.lit("excluded"))
            .when(pl.col("late_reports") > 0)
            .then(pl.lit("improved"))
            .otherwise(pl.lit("not_improved"))
        )
        .sort("user_id")
    )


def improved_users(labels: pl.DataFrame) -> pl.DataFrame:
    """`user_id` and `improved`, for those who are not excluded."""
    kept = labels.filter(pl.col("label") != "excluded")
    return kept.select("user_id", improved=pl.col("label") == "improved")
