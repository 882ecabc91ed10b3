"""The report's sections on behaviour stages."""

from typing import Any

import polars as pl

from topology_recovery.privacy import SMALLEST_CELL, is_small, people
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
    interval,
    missing,
    number,
    probability,
    words,
)
from topology_recovery.release.plots import pattern_shares, stage_heatmap, type_heatmap

PATTERNS_SHOWN = 40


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


def _cluster_rows(clusters: pl.DataFrame, *columns: str) -> list[list[str]]:
    rows = clusters.select(*columns, "users").unique(maintain_order=True).rows()
    return [
        [str(key), *((HIDDEN,) * 2 if is_small(users) else (name, f"{size:,}")), people(users)]
        for key, name, size, users in rows
    ]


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
                ["Type", "In words", "Windows", "Users"],
                _cluster_rows(types, "type", "name", "windows"),
                text_columns=2,
            ),
            Plot("Each type's centre, in standard deviations from the mean.", type_heatmap(types)),
            Grid(
                "Stages",
                ["Stage", "In words", "Segments", "Users"],
                _cluster_rows(stages, "stage", "name", "segments"),
                f"Stages are numbered {ordered}. A user has {facts['segments per user']} segments "
                f"on average. The segmentation describes, and would split pure noise too: "
                f"{facts['supported breaks'] / max(facts['breaks'], 1):.0%} of its breaks are "
                "supported by a test of a shift in mean.",
                text_columns=2,
            ),
            Plot("Each stage, in standard deviations from the mean window.", stage_heatmap(stages)),
        ],
    )


def impact_in_words(impact: float | None) -> str:
    if impact is None:
        return "undefined"
    direction = "worse after" if impact > 0 else "better after" if impact < 0 else "no change"
    return f"{number(impact, sign=True)} ({direction})"


def pattern_row(row: dict[str, Any]) -> list[str]:
    cells = [
        f"{row['recovery_share']:.0%}",
        f"{row['deterioration_share']:.0%}",
        number(row["positivity"], sign=True),
        probability(row["q_value"]),
        impact_in_words(row["impact"]),
    ]
    for index, group in enumerate(("recovery", "deterioration")):
        if is_small(row[f"{group}_users"]):
            # Positivity would give the hidden share away.
            cells[index], cells[2] = f"<{SMALLEST_CELL} users", HIDDEN
            cells[3] = "<0.05" if row["q_value"] < 0.05 else "0.05 or more"
    if row["recovery_users"] + row["deterioration_users"] < SMALLEST_CELL:
        cells[4] = HIDDEN
    return [row["pattern"].replace("-", " → "), *cells]


def patterns_section(results: Results) -> Section:
    title = "Behaviour: patterns"
    if reason := results.shortfall("patterns"):
        return Section(title, [missing(reason)])
    patterns = results.table("patterns")
    shown = patterns.with_row_index().sort("p_value", "index").head(PATTERNS_SHOWN).sort("index")
    return Section(
        title,
        [
            Text(
                f"{len(patterns)} patterns are frequent. {(patterns['q_value'] < 0.05).sum()} "
                "of them differ between the groups at q < 0.05, at equal activity."
            ),
            Plot("The patterns whose shares differ most.", pattern_shares(patterns)),
            Grid(
                f"The {len(shown)} patterns with the smallest p-values",
                ["Stages", "Recovery", "Deterioration", "Positivity", "q", "Impact"],
                [pattern_row(row) for row in shown.iter_rows(named=True)],
                "Positivity is the recovery share less the deterioration share. Impact compares "
                "the balance of positive and negative patterns before and after.",
            ),
        ],
    )


def scorers_section(results: Results) -> Section:
    rows = []
    for variable, card in results.facts("post_scores").get("scorers", {}).items():
        if "classifiers" in card:
            rows.append(
                [
                    words(variable),
                    ", ".join(card["classifiers"]),
                    "See the models' own cards.",
                    "not measured",
                ]
            )
            continue
        quality = card["quality"]
        measured = interval(quality["value"], quality["low"], quality["high"])
        rows.append(
            [
                words(variable),
                f"{card['data']}. {card['credit']}. Licence: {card['licence']}.",
                card["limits"],
                f"{quality['metric']} {measured}, by {quality['method']} "
                f"on {quality['texts']:,} texts",
            ]
        )
    header = ["Variable", "Data and credit", "Limits", "Quality, with 95% interval"]
    return Section(
        "Behaviour: the text scorers",
        [Grid("Scorer cards", header, rows, text_columns=4)] if rows else [],
    )
