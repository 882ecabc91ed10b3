"""The report's sections on patterns and transitions."""

from typing import Any

import polars as pl

from topology_recovery.privacy import SMALLEST_CELL, hidden_cells, is_small
from topology_recovery.release.blocks import (
    HIDDEN,
    Block,
    Grid,
    Plot,
    Results,
    Section,
    Text,
    interval,
    missing,
    number,
    probability,
    words,
)
from topology_recovery.release.plots import pattern_shares

PATTERNS_SHOWN = 25
TRANSITIONS_SHOWN = 12


def impact_in_words(row: dict[str, Any]) -> str:
    impact, low, high = row["impact"], row["impact_low"], row["impact_high"]
    if impact is None:
        return "undefined"
    direction = "worse after" if impact > 0 else "better after"
    clear = low is not None and low * high > 0
    return f"{interval(impact, low, high)} {direction if clear else 'unclear'}"


def pattern_row(row: dict[str, Any]) -> list[str]:
    cells = [
        f"{row['recovery_share']:.0%}",
        f"{row['deterioration_share']:.0%}",
        number(row["positivity"], sign=True),
        probability(row["q_value"]),
        impact_in_words(row),
    ]
    for index, group in enumerate(("recovery", "deterioration")):
        if is_small(row[f"{group}_users"]):
            # Positivity would give the hidden share away.
            cells[index], cells[2] = f"<{SMALLEST_CELL} users", HIDDEN
            cells[3] = "<0.05" if row["q_value"] < 0.05 else "0.05 or more"
    if row["recovery_users"] + row["deterioration_users"] < SMALLEST_CELL:
        cells[4] = HIDDEN
    return [row["pattern"].replace("-", " → "), *cells]


def _check_row(row: dict[str, Any]) -> list[str]:
    small = is_small(row["recovery_users"]) or is_small(row["deterioration_users"])

    def retested(prefix: str) -> str:
        positivity, q = row[f"{prefix}_positivity"], row[f"{prefix}_q_value"]
        if q is None:
            return "–"
        return HIDDEN if small else f"{number(positivity, sign=True)} (q {probability(q)})"

    order = {None: "–", True: "yes", False: "no evidence"}[row["order_matters"]]
    return [
        row["pattern"].replace("-", " → "),
        retested("first_half"),
        retested("new_crisis"),
        order,
    ]


def patterns_section(results: Results) -> Section:
    title = "Behaviour: patterns"
    if reason := results.shortfall("patterns"):
        return Section(title, [missing(reason)])
    patterns, facts = results.table("patterns"), results.facts("patterns")
    shown = (
        patterns.with_row_index()
        .sort("p_value", "index")
        .head(PATTERNS_SHOWN)
        .sort("index")
        .to_dicts()
    )
    return Section(
        title,
        [
            Text(
                f"{len(patterns)} patterns are frequent. {facts['with q under 0.05']} of them "
                "differ between the groups at q < 0.05, at equal activity. After shuffling each "
                f"user's windows, {facts['the same with shuffled windows']} do: that many need "
                "nothing of the order in which things happened."
            ),
            Plot("The patterns whose shares differ most.", pattern_shares(patterns)),
            Grid(
                f"The {len(shown)} patterns with the smallest p-values",
                ["Stages", "Recovery", "Deterioration", "Positivity", "q", "Impact"],
                [pattern_row(row) for row in shown],
                "Positivity is the recovery share less the deterioration share. Impact compares "
                "the balance of positive and negative patterns before and after, with a 95% "
                "interval; it is unclear where that interval holds zero or cannot be had.",
            ),
            Grid(
                "The same patterns, tested again",
                ["Stages", "Positivity, first half alone", "Without early crisis", "Order matters"],
                [_check_row(row) for row in shown],
                "The groups are defined by the second half, so only the first half can be said "
                "to come before them. Without early crisis: leaving out users already in a crisis "
                "community in the first half, where that is known and leaves 20 in each group. "
                "Order matters: positivity differs from that of the same stages shuffled.",
            ),
        ],
    )


def _rates(results: Results) -> Grid:
    moves = results.table("stage_transitions")
    stages = results.table("stage_summaries")["stage"].unique().sort().to_list()
    rows = []
    for (group, stage), own in moves.group_by("group", "from_stage", maintain_order=True):
        if all(hidden := hidden_cells(own["users"].to_list())):
            continue  # the zeros around them would give the rates of a few people away
        rates = {
            to: "·" if hide else f"{rate:.0%}"
            for (to, rate), hide in zip(own.select("to_stage", "rate").rows(), hidden, strict=True)
        }
        rows.append([group, str(stage), *(rates.get(to, "0%") for to in stages)])
    note = "A row's departures add up to 100%. A dot is a hidden cell."
    return Grid("Transition rates", ["Group", "From", *(f"To {s}" for s in stages)], rows, note, 2)


def _triggers(results: Results) -> Grid:
    changes = results.table("trigger_variables").filter(pl.col("users") >= SMALLEST_CELL)
    terms = results.table("trigger_terms").filter(pl.col("z").abs() >= 2)
    common = (
        changes.group_by("from_stage", "to_stage")
        .agg(pl.max("users"))
        .sort(-pl.col("users"), "from_stage", "to_stage")
    )
    rows = []
    for move in common.head(TRANSITIONS_SHOWN).to_dicts():
        users = move.pop("users")
        largest = changes.filter(**move).head(3).select("variable", "change").rows()
        own = terms.filter(**move)
        rows.append(
            [
                "{from_stage} → {to_stage}".format(**move),
                ", ".join(
                    f"{words(name)} {number(change, 1, sign=True)}" for name, change in largest
                ),
                *(
                    ", ".join(own.filter(sign * pl.col("z") > 0)["term"].head(5)) or "–"
                    for sign in (1, -1)
                ),
                f"{users:,}",
            ]
        )
    note = (
        "Two windows after the break against two before. Stages are made of these variables, so "
        "their changes describe a transition and do not explain it. A word is listed if 20 people "
        "used it there and it moved by two standard errors, which a few will by chance."
    )
    header = [
        "Stages",
        "Largest changes, in SD",
        "Words gaining share",
        "Words losing share",
        "Users",
    ]
    return Grid("Triggers at the most common transitions", header, rows, note, 4)


def transitions_section(results: Results) -> Section:
    title = "Behaviour: transitions"
    if reason := results.shortfall("stage_transitions"):
        return Section(title, [missing(reason)])
    blocks: list[Block] = [grid for grid in (_rates(results), _triggers(results)) if grid.rows]
    return Section(title, blocks)
