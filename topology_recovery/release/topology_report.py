"""The report's sections on trajectories."""

from functools import partial

import polars as pl

from topology_recovery.privacy import SMALLEST_CELL
from topology_recovery.release.blocks import (
    Block,
    Grid,
    Plot,
    Results,
    Section,
    Sentence,
    Text,
    count_rows,
    flow,
    missing,
    number,
    spread,
    too_few,
    traced,
)
from topology_recovery.release.plots import HISTOGRAM_USERS, betti_curves, feature_histograms
from topology_recovery.topology.features import PAPER_MEASURES, reported_in


@traced
def _cohort_flow(results: Results) -> Grid:
    note = Sentence(
        "Posts by deleted accounts ({deleted_posts}) have no author to follow.",
        deleted_posts=results.amount(results.facts("cohort")["posts by deleted accounts"]),
    )
    return flow("cohort", "Cohort flow", results, "cohort_flow", "cohort", note)


@traced
def _posts(results: Results) -> Text:
    facts = results.facts("embeddings")
    sentence = Sentence(
        "The cohort wrote {count} posts. {encoder} read up to {max_tokens:,} tokens of each, "
        "which cut {share_cut:.1%} of them short.",
        count=results.amount(results.table("cohort")["post_count"].sum()),
        encoder=facts["encoder"]["name"],
        max_tokens=facts["encoder"]["max_tokens"],
        share_cut=facts["share cut"],
    )
    return Text("posts", sentence)


@traced
def _labels(results: Results) -> Grid:
    counts = results.facts("improvement_labels")["users"]
    return Grid(
        "labels",
        "Self-reported improvement",
        ["Label", "Users"],
        count_rows(
            results, {k: counts.get(k, 0) for k in ("improved", "not_improved", "excluded")}
        ),
        "Improved: a first-person, affirmed statement in the last fifth of a user's posts "
        "and none in the first fifth. Excluded: one in the first fifth.",
    )


def cohort_section(results: Results) -> Section:
    blocks: list[Block] = [_cohort_flow(results)] if len(results.table("cohort_flow")) else []
    if lacking := missing(results, "cohort"):
        blocks += lacking
    elif not too_few(results, "cohort"):
        blocks += [_posts(results), _labels(results)]
    return Section("Trajectories: the cohort", blocks)


@traced
def _features(results: Results) -> Grid:
    users = results.table("topological_features")
    measures = [m for m in reported_in(users.columns) if users[m.name].count() >= SMALLEST_CELL]
    rows = []
    for measure in measures:
        values = users[measure.name]
        over_seeds = users[f"{measure.name}_sd"].mean() if measure in PAPER_MEASURES else None
        with_posts = users.select(pl.corr(measure.name, "point_count", method="spearman"))
        rows.append(
            [
                measure.title,
                spread(values.mean(), values.std(), 3),
                number(over_seeds, 3),
                number(with_posts.fill_nan(None).item()),
            ]
        )
    return Grid(
        "features",
        "The features in the whole cohort",
        ["Feature", "Mean ± SD", "A user's SD over seeds", "Spearman with post count"],
        rows,
        " ".join(f"{measure.description}." for measure in measures),
        row_keys=[measure.name for measure in measures],
    )


@traced
def _histograms(results: Results) -> Plot:
    labels = results.table("improvement_labels")
    return Plot(
        "plot.features",
        "Features by label. A bar's area is its share of the label's users who have a value. A bin "
        "of under five users is pooled with a neighbour. A hatched bin holds everyone beyond its "
        f"edge, at a nominal width. Excluded users, and a label of under {HISTOGRAM_USERS}, are "
        "not drawn.",
        partial(feature_histograms, results.table("topological_features").join(labels, "user_id")),
    )


@traced
def _curves(results: Results) -> Plot:
    labels = results.table("improvement_labels")
    curves = (
        results.table("betti_curves")
        .join(labels.filter(pl.len().over("label") >= SMALLEST_CELL), "user_id")
        .group_by("label", "scale")
        .agg(pl.col("^betti_.$").sort().mean())
    )
    return Plot("plot.betti", "Betti curves over scale, by label.", partial(betti_curves, curves))


@traced
def _archetypes(results: Results) -> Grid:
    archetypes = results.table("topological_features")["archetype"]
    return Grid(
        "archetypes",
        "Archetypes",
        ["Archetype", "Users"],
        count_rows(
            results,
            {name: int((archetypes == name).sum()) for name in ("looping", "flaring", "mixed")},
        ),
        "Looping or flaring: that size-adjusted feature leads the other by 25 percentiles. "
        "These are relative to this cohort, so any cohort has some of each.",
    )


def features_section(results: Results) -> Section:
    return Section(
        "Trajectories: the features",
        missing(results, "topological_features")
        or too_few(results, "topological_features")
        or [_features(results), _histograms(results), _curves(results), _archetypes(results)],
    )
