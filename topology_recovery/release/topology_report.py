"""The report's sections on trajectories."""

import polars as pl

from topology_recovery.privacy import SMALLEST_CELL, people
from topology_recovery.release.blocks import (
    HIDDEN,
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
    words,
)
from topology_recovery.release.plots import FEATURE_TITLES, auc_by_feature_set, feature_histograms

METRICS = {"accuracy": "Accuracy", "f1": "F1", "auc": "AUC", "precision": "Precision"}
PUBLISHED_AUC = {
    "sentiment": 0.68,
    "fine_tuned": 0.72,
    "topic_shift": 0.70,
    "topological": 0.76,
    "combined": 0.82,
}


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
    users = results.table("topological_features").join(
        results.table("improvement_labels"), "user_id"
    )
    rows = []
    for column, name in FEATURE_TITLES.items():
        groups = [users.filter(label=label)[column] for label in ("improved", "not_improved")]
        cells = [
            spread(g.mean(), g.std(), 3) if g.count() >= SMALLEST_CELL else HIDDEN for g in groups
        ]
        rows.append([name, *cells])
    return Section(
        title,
        [
            Grid("Features by label, mean ± SD", ["Feature", "Improved", "Not improved"], rows),
            Plot(
                "Features by label. Bins of under five users are left out.",
                feature_histograms(users),
            ),
        ],
    )


def metric_rows(metrics: pl.DataFrame) -> dict[str, list[str]]:
    return {
        name: [
            spread(*cells.filter(metric=metric).select("mean", "sd").row(0)) for metric in METRICS
        ]
        for (name,), cells in metrics.group_by("feature_set", maintain_order=True)
    }


def classification_section(results: Results) -> Section:
    title = "Trajectories: predicting self-reported improvement"
    if reason := results.shortfall("validation_metrics"):
        return Section(title, [missing(reason)])
    metrics = results.table("validation_metrics")
    rows = [
        [words(name), *cells, number(PUBLISHED_AUC.get(name))]
        for name, cells in metric_rows(metrics.filter(split="cross_validation")).items()
    ]
    table = Grid(
        "Random Forest, mean ± SD over folds",
        ["Feature set", *METRICS.values(), "Published AUC"],
        rows,
        "The paper labels 6,233 of its 15,847 users and does not say how, so class balance, "
        "accuracy, F1 and precision cannot be compared with its table. Read every row against "
        "activity: people who post more have more chances to match a phrase.",
    )
    return Section(title, [table, Plot("AUC by feature set.", auc_by_feature_set(metrics))])
