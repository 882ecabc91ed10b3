"""The report's sections on trajectories."""

import polars as pl

from topology_recovery.privacy import SMALLEST_CELL, people
from topology_recovery.release.blocks import (
    Block,
    Grid,
    Plot,
    Results,
    Section,
    Text,
    count_rows,
    flow,
    missing,
    number,
    spread,
)
from topology_recovery.release.plots import (
    FEATURE_TITLES,
    FURTHER_TITLES,
    HISTOGRAM_USERS,
    betti_curves,
    feature_histograms,
)


def cohort_section(results: Results) -> Section:
    blocks: list[Block] = []
    cohort, rules = results.table("cohort"), results.table("cohort_flow")
    if len(rules):
        deleted = results.facts("cohort")["posts by deleted accounts"]
        note = f"Posts by deleted accounts ({people(deleted)}) have no author to follow."
        blocks.append(flow("Cohort flow", rules, len(cohort), note))
    if reason := results.shortfall("cohort"):
        return Section("Trajectories: the cohort", [*blocks, missing(reason)])
    if len(cohort) >= SMALLEST_CELL:
        facts = results.facts("embeddings")
        blocks.append(
            Text(
                f"The cohort wrote {cohort['post_count'].sum():,} posts. "
                f"{facts['encoder']['name']} read up to {facts['encoder']['max_tokens']:,} tokens "
                f"of each, which cut {facts['share cut']:.1%} of them short."
            )
        )
        counts = results.facts("improvement_labels")["users"]
        blocks.append(
            Grid(
                "Self-reported improvement",
                ["Label", "Users"],
                count_rows({k: counts.get(k, 0) for k in ("improved", "not_improved", "excluded")}),
                "Improved: a first-person, affirmed statement in the last fifth of a user's posts "
                "and none in the first fifth. Excluded: one in the first fifth.",
            )
        )
    return Section("Trajectories: the cohort", blocks)


def features_section(results: Results) -> Section:
    title = "Trajectories: the features"
    if reason := results.shortfall("topological_features"):
        return Section(title, [missing(reason)])
    labels = results.table("improvement_labels")
    users = results.table("topological_features").join(labels, "user_id")
    if len(users) < SMALLEST_CELL:
        return Section(title, [missing(f"Results need {SMALLEST_CELL} users to be shown.")])
    rows = [
        [
            name,
            spread(users[column].mean(), users[column].std(), 3),
            number(users[f"{column}_sd"].mean(), 3) if column in FEATURE_TITLES else "–",
            number(
                users.select(
                    pl.corr(column, "point_count", method="spearman").fill_nan(None)
                ).item()
            ),
        ]
        for column, name in (FEATURE_TITLES | FURTHER_TITLES).items()
        if users[column].count() >= SMALLEST_CELL
    ]
    archetypes = {
        name: (users["archetype"] == name).sum() for name in ("looping", "flaring", "mixed")
    }
    curves = (
        results.table("betti_curves")
        .join(labels.filter(pl.len().over("label") >= SMALLEST_CELL), "user_id")
        .group_by("label", "scale")
        .agg(pl.col("^betti_.$").sort().mean())
    )
    return Section(
        title,
        [
            Grid(
                "The features in the whole cohort",
                ["Feature", "Mean ± SD", "A user's SD over seeds", "Spearman with post count"],
                rows,
                "Size-adjusted values are percentiles among users with as many posts. The trend "
                "and the return rate are z-scores against shuffles of a user's own posts.",
            ),
            Plot(
                f"Features by label. Bins of under five users, and labels of under "
                f"{HISTOGRAM_USERS}, are left out.",
                feature_histograms(users),
            ),
            Plot("Betti curves over scale, by label.", betti_curves(curves)),
            Grid(
                "Archetypes",
                ["Archetype", "Users"],
                count_rows({name: int(count) for name, count in archetypes.items()}),
                "Looping or flaring: that size-adjusted feature leads the other by 25 percentiles. "
                "These are relative to this cohort, so any cohort has some of each.",
            ),
        ],
    )
