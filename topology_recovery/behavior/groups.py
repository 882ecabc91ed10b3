"""Recovery, steady and deterioration groups (section IV-A1 of EMINDS)."""

from collections.abc import Sequence

import polars as pl

from topology_recovery.behavior.period import Period
from topology_recovery.ingest.cohort import apply_rules
from topology_recovery.ingest.pseudonyms import ANY_PROFILE, ANY_PSEUDONYM

GROUPS = ("recovery", "steady", "deterioration")


def assign_groups(
    posts: pl.DataFrame,
    period: Period,
    support: Sequence[str],
    crisis: Sequence[str],
    min_posts_per_month: float,
) -> tuple[pl.DataFrame, dict[str, int]]:
    """Each qualifying user's group, and how many authors each rule removed.

    `posts` has user_id, is_bot, community (in lower case) and created_at.
    """
    early = pl.col("created_at") < period.middle
    in_support, in_crisis = (pl.col("community").is_in(names) for names in (support, crisis))
    authors = (
        posts.filter(pl.col("created_at").is_between(period.start, period.end, closed="left"))
        .group_by("user_id")
        .agg(
            pl.col("is_bot").any(),
            post_count=pl.len(),
            early_support=(early & in_support).any(),
            early_crisis=(early & in_crisis).any(),
            late=(~early & pl.col("community").is_not_null()).any(),
            group=pl.when((~early & in_crisis).any())
            .then(pl.lit("deterioration"))
            .when((~early & in_support).any())
            .then(pl.lit("steady"))
            .otherwise(pl.lit("recovery")),
        )
    )
    rules = {
        "bot": pl.col("is_bot"),
        "no support post in the first half": ~pl.col("early_support"),
        "no post in the second half": ~pl.col("late"),
        f"under {min_posts_per_month:g} posts a month": (
            pl.col("post_count") < min_posts_per_month * period.observed_months
        ),
    }
    members, removed = apply_rules(authors, rules)
    return members.select("user_id", "group", "post_count", "early_crisis").sort("user_id"), removed


def destinations(posts: pl.DataFrame, groups: pl.DataFrame, period: Period) -> pl.DataFrame:
    """Where the recovery group posted in the second half: users per community.

    Profile pages count as one, since each is named by its owner's pseudonym.
    """
    return (
        posts.join(groups.filter(group="recovery"), "user_id", how="semi")
        .filter(pl.col("created_at").is_between(period.middle, period.end, closed="left"))
        .group_by(pl.col("community").str.replace(ANY_PSEUDONYM, ANY_PROFILE))
        .agg(users=pl.col("user_id").n_unique())
        .sort("users", "community", descending=[True, False])
    )
