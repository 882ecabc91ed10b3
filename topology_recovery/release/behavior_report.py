"""The report's sections on behaviour stages."""

from functools import partial

import polars as pl

from topology_recovery.privacy import is_small
from topology_recovery.release.blocks import (
    HIDDEN,
    Block,
    Grid,
    Plot,
    Results,
    Section,
    Sentence,
    count_rows,
    flow,
    interval,
    missing,
    number,
    too_few,
    traced,
    words,
)
from topology_recovery.release.plots import stage_heatmap, type_heatmap


@traced
def _group_flow(results: Results) -> Grid:
    period = results.facts("behavior_period")
    note = Sentence(
        "Among authors who posted in a support community from {start} up to {end}.",
        start=period["from"],
        end=period["before"],
    )
    return flow("group-flow", "Group flow", results, "group_flow", "behavior_groups", note)


@traced
def _groups(results: Results) -> Grid:
    facts = results.facts("behavior_groups")
    note = "The groups are those of the file of ready-made variables."
    if "early crisis" in facts:
        note = Sentence(
            "By the second half: any post in a crisis community is deterioration; else any in a "
            "support community is steady; else recovery. Leaving is only a proxy for recovery. "
            "Users already in a crisis community in the first half: {early_crisis}.",
            early_crisis=results.people(facts["early crisis"]),
        )
    return Grid("groups", "Groups", ["Group", "Users"], count_rows(results, facts["users"]), note)


@traced
def _destinations(results: Results) -> Grid:
    places = results.table("recovery_destinations").head(10)
    rows = [
        [name or "unknown", results.people(users)]
        for name, users in places.select("community", "users").rows()
    ]
    return Grid("destinations", "Where the recovery group went", ["Community", "Users"], rows)


def groups_section(results: Results) -> Section:
    blocks: list[Block] = [_group_flow(results)] if len(results.table("group_flow")) else []
    blocks += missing(results, "behavior_groups") or [
        grid for grid in (_groups(results), _destinations(results)) if grid.rows
    ]
    return Section("Behaviour: the groups", blocks)


def _cluster_rows(
    results: Results, clusters: pl.DataFrame, key_column: str, size_column: str
) -> list[list[str]]:
    stability = {row["cluster"]: row for row in results.table("cluster_stability").to_dicts()}
    distinct = clusters.select(key_column, "name", size_column, "users").unique(maintain_order=True)
    rows = []
    for key, name, size, users in distinct.rows():
        overlap = most_similar = "–"
        if measured := stability.get(str(key)):
            overlap = number(measured["stability"])
            if measured["most_similar"]:
                most_similar = f"{measured['most_similar']} ({number(measured['similarity'])})"
        described = (HIDDEN, HIDDEN) if is_small(users) else (name, results.amount(size))
        rows.append([str(key), *described, results.people(users), overlap, most_similar])
    return rows


@traced
def _diagnostics(results: Results) -> Grid:
    table = pl.concat([results.table("type_diagnostics"), results.table("stage_diagnostics")])
    columns = ("clustering", "k", "silhouette", "similarity", "shares")
    cells = {
        (name, k): f"{number(silhouette)} / {number(similarity)} / {shares[-1]:.0%}"
        for name, k, silhouette, similarity, shares in table.select(columns).rows()
    }
    names = table["clustering"].unique(maintain_order=True)
    rows = [
        [str(k), *(cells.get((name, k), "–") for name in names)] for k in table["k"].unique().sort()
    ]
    note = "Silhouette / largest cosine between two centroids / share of the smallest cluster."
    header = ["k", *map(str.capitalize, names)]
    return Grid("k", "Choosing the number of clusters", header, rows, note)


@traced
def _types(results: Results) -> Grid:
    return Grid(
        "types",
        "Behaviour types",
        ["Type", "In words", "Windows", "Users", "Stability", "Most like (cosine)"],
        _cluster_rows(results, results.table("behavior_types"), "type", "windows"),
        "Stability is the overlap with the same cluster in resamples of the users: above "
        "0.75 is stable, and below 0.5 the cluster should not be interpreted.",
        text_columns=2,
    )


@traced
def _type_plot(results: Results) -> Plot:
    draw = partial(type_heatmap, results.table("behavior_types"))
    return Plot("plot.types", "Each type's centre, in standard deviations from the mean.", draw)


def _stages(results: Results) -> Grid:
    # The patterns decide only the wording, so they are no source of the numbers.
    ordered = (
        "by depression, mildest first"
        if results.shortfall("patterns")
        else "by positivity when fitted"
    )
    return traced(partial(_stage_grid, ordered))(results)


def _stage_grid(ordered: str, results: Results) -> Grid:
    facts = results.facts("stages")
    note = Sentence(
        f"Stages are numbered {ordered}. "
        "A user has {segments_per_user} segments on average. The segmentation describes, and "
        "would split pure noise too: {supported_breaks:.0%} of its breaks are supported by a test "
        "of a shift in mean. Users with a supported break: {users_with_break}; after their "
        "windows are shuffled, {shuffled_users_with_break}. Only the difference is evidence of "
        "lasting change.",
        segments_per_user=facts["segments per user"],
        supported_breaks=facts["supported breaks"] / max(facts["breaks"], 1),
        users_with_break=results.people(facts["users with one"]),
        shuffled_users_with_break=results.people(facts["the same with shuffled windows"]),
    )
    return Grid(
        "stages",
        "Stages",
        ["Stage", "In words", "Segments", "Users", "Stability", "Most like (cosine)"],
        _cluster_rows(results, results.table("stage_summaries"), "stage", "segments"),
        note,
        text_columns=2,
    )


@traced
def _stage_plot(results: Results) -> Plot:
    draw = partial(stage_heatmap, results.table("stage_summaries"))
    return Plot("plot.stages", "Each stage, in standard deviations from the mean window.", draw)


def stages_section(results: Results) -> Section:
    builders = (_types, _type_plot, _stages, _stage_plot, _diagnostics)
    return Section(
        "Behaviour: types and stages",
        missing(results, "stages")
        or too_few(results, "behavior_groups")
        or [build(results) for build in builders],
    )


@traced
def _scorers(results: Results) -> Grid:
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
    return Grid("scorers", "Scorer cards", header, rows, text_columns=4)


def scorers_section(results: Results) -> Section:
    cards = _scorers(results)
    return Section("Behaviour: the text scorers", [cards] if cards.rows else [])
