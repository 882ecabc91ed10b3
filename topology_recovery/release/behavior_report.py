"""The report's sections on behaviour stages."""

import polars as pl

from topology_recovery.privacy import SMALLEST_CELL, is_small, people
from topology_recovery.release.blocks import (
    HIDDEN,
    Block,
    Grid,
    Plot,
    Results,
    Section,
    count_rows,
    flow,
    interval,
    missing,
    number,
    words,
)
from topology_recovery.release.plots import stage_heatmap, type_heatmap


def groups_section(results: Results) -> Section:
    title = "Behaviour: the groups"
    blocks: list[Block] = []
    groups, rules = results.table("behavior_groups"), results.table("group_flow")
    if len(rules):
        period = results.facts("behavior_period")
        note = (
            f"Among authors who posted in a support community from {period['from']} up to "
            f"{period['before']}."
        )
        blocks.append(flow("Group flow", rules, len(groups), note))
    if reason := results.shortfall("behavior_groups"):
        return Section(title, [*blocks, missing(reason)])
    facts = results.facts("behavior_groups")
    note = "The groups are those of the file of ready-made variables."
    if len(rules):
        note = (
            "By the second half: any post in a crisis community is deterioration; else any in a "
            "support community is steady; else recovery. Leaving is only a proxy for recovery. "
            "Users already in a crisis community in the first half: "
            f"{people(facts['early crisis'])}."
        )
    blocks.append(Grid("Groups", ["Group", "Users"], count_rows(facts["users"]), note))
    if len(places := results.table("recovery_destinations")):
        rows = [[name or "unknown", people(users)] for name, users in places.head(10).rows()]
        blocks.append(Grid("Where the recovery group went", ["Community", "Users"], rows))
    return Section(title, blocks)


def _cluster_rows(results: Results, clusters: pl.DataFrame, *columns: str) -> list[list[str]]:
    stability = {row["cluster"]: row for row in results.table("cluster_stability").to_dicts()}
    rows = []
    for key, name, size, users in (
        clusters.select(*columns, "users").unique(maintain_order=True).rows()
    ):
        fitted = stability.get(str(key))
        checks = (
            [
                number(fitted["stability"]),
                f"{fitted['most_similar']} ({number(fitted['similarity'])})",
            ]
            if fitted
            else ["–", "–"]
        )
        described = (HIDDEN, HIDDEN) if is_small(users) else (name, f"{size:,}")
        rows.append([str(key), *described, people(users), *checks])
    return rows


def _diagnostics(results: Results) -> Grid:
    table = pl.concat([results.table("type_diagnostics"), results.table("stage_diagnostics")])
    cells = {
        (name, k): f"{number(silhouette)} / {number(similarity)} / {shares[-1]:.0%}"
        for name, k, silhouette, similarity, shares in table.rows()
    }
    names = table["clustering"].unique(maintain_order=True)
    rows = [
        [str(k), *(cells.get((name, k), "–") for name in names)] for k in table["k"].unique().sort()
    ]
    note = "Silhouette / largest cosine between two centroids / share of the smallest cluster."
    return Grid("Choosing the number of clusters", ["k", *map(str.capitalize, names)], rows, note)


def stages_section(results: Results) -> Section:
    title = "Behaviour: types and stages"
    if reason := results.shortfall("stages"):
        return Section(title, [missing(reason)])
    if len(results.table("behavior_groups")) < SMALLEST_CELL:
        return Section(title, [missing(f"Results need {SMALLEST_CELL} users to be shown.")])
    types, stages = results.table("behavior_types"), results.table("stage_summaries")
    facts = results.facts("stages")
    ordered = (
        "by depression, mildest first"
        if results.shortfall("patterns")
        else "by positivity when fitted"
    )
    return Section(
        title,
        [
            Grid(
                "Behaviour types",
                ["Type", "In words", "Windows", "Users", "Stability", "Most like (cosine)"],
                _cluster_rows(results, types, "type", "name", "windows"),
                "Stability is the overlap with the same cluster in resamples of the users: above "
                "0.75 is stable, and below 0.5 the cluster should not be interpreted.",
                text_columns=2,
            ),
            Plot("Each type's centre, in standard deviations from the mean.", type_heatmap(types)),
            Grid(
                "Stages",
                ["Stage", "In words", "Segments", "Users", "Stability", "Most like (cosine)"],
                _cluster_rows(results, stages, "stage", "name", "segments"),
                f"Stages are numbered {ordered}. A user has {facts['segments per user']} segments "
                f"on average. The segmentation describes, and would split pure noise too: "
                f"{facts['supported breaks'] / max(facts['breaks'], 1):.0%} of its breaks are "
                "supported by a test of a shift in mean. "
                f"Users with a supported break: {people(facts['users with one'])}; after their "
                f"windows are shuffled, {people(facts['the same with shuffled windows'])}. Only "
                "the difference is evidence of lasting change.",
                text_columns=2,
            ),
            Plot("Each stage, in standard deviations from the mean window.", stage_heatmap(stages)),
            _diagnostics(results),
        ],
    )


def scorers_section(results: Results) -> Section:
    rows = []
    for variable, card in results.facts("post_scores").get("scorers", {}).items():
        measured = "not measured; see scorers' evaluate_on"
        if quality := card["quality"]:
            measured = (
                f"{quality['metric']} {interval(quality['value'], quality['low'], quality['high'])}"
                f", by {quality['method']} on {quality['texts']:,} texts"
            )
        source = f"{card['data']}. {card['credit']}. Licence: {card['licence']}."
        rows.append([words(variable), source, card["limits"], measured])
    header = ["Variable", "Data and credit", "Limits", "Quality, with 95% interval"]
    return Section(
        "Behaviour: the text scorers",
        [Grid("Scorer cards", header, rows, text_columns=4)] if rows else [],
    )
