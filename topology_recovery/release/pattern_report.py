"""The report's sections on patterns and transitions."""

from functools import partial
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
    Sentence,
    Text,
    interval,
    missing,
    number,
    probability,
    traced,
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
    excludes_zero = low is not None and low * high > 0
    return f"{interval(impact, low, high)} {direction if excludes_zero else 'unclear'}"


def pattern_row(row: dict[str, Any]) -> list[str]:
    users = {group: row[f"{group}_users"] for group in ("recovery", "deterioration")}
    shares = [
        f"<{SMALLEST_CELL} users" if is_small(count) else f"{row[f'{group}_share']:.0%}"
        for group, count in users.items()
    ]
    positivity, q_value = number(row["positivity"], sign=True), probability(row["q_value"])
    if any(map(is_small, users.values())):
        # Positivity would give the hidden share away.
        positivity, q_value = HIDDEN, "<0.05" if row["q_value"] < 0.05 else "0.05 or more"
    impact = HIDDEN if sum(users.values()) < SMALLEST_CELL else impact_in_words(row)
    return [row["pattern"].replace("-", " → "), *shares, positivity, q_value, impact]


def _retest_row(row: dict[str, Any]) -> list[str]:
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


@traced
def _frequent(results: Results) -> Text:
    facts = results.facts("patterns")
    sentence = Sentence(
        "{frequent} patterns are frequent. {significant} of them differ between the groups at "
        "q < 0.05, at equal activity. After shuffling each user's windows, {significant_shuffled} "
        "do: that many need nothing of the order in which things happened.",
        frequent=len(results.table("patterns")),
        significant=facts["with q under 0.05"],
        significant_shuffled=facts["the same with shuffled windows"],
    )
    return Text("patterns", sentence)


@traced
def _shares_plot(results: Results) -> Plot:
    draw = partial(pattern_shares, results.table("patterns"))
    caption = (
        "The patterns whose shares differ most. Where under five users of a group have a pattern, "
        "or lack it, a bar spans the shares that this can mean."
    )
    return Plot("plot.patterns", caption, draw)


def _top_patterns(results: Results) -> list[dict[str, Any]]:
    patterns = results.table("patterns").with_row_index()
    return patterns.sort("p_value", "index").head(PATTERNS_SHOWN).sort("index").to_dicts()


@traced
def _patterns(results: Results) -> Grid:
    rows = [pattern_row(row) for row in _top_patterns(results)]
    return Grid(
        "patterns",
        Sentence("The {shown} patterns with the smallest p-values", shown=len(rows)),
        ["Stages", "Recovery", "Deterioration", "Positivity", "q", "Impact"],
        rows,
        "Positivity is the recovery share less the deterioration share. Impact compares "
        "the balance of positive and negative patterns before and after, with a 95% "
        "interval; it is unclear where that interval holds zero or cannot be had.",
    )


@traced
def _retests(results: Results) -> Grid:
    return Grid(
        "retests",
        "The same patterns, tested again",
        ["Stages", "Positivity, first half alone", "Without early crisis", "Order matters"],
        [_retest_row(row) for row in _top_patterns(results)],
        "The groups are defined by the second half, so only the first half can be said "
        "to come before them. Without early crisis: leaving out users already in a crisis "
        "community in the first half, where that is known and leaves 20 in each group. "
        "Order matters: positivity differs from that of the same stages shuffled.",
    )


def patterns_section(results: Results) -> Section:
    return Section(
        "Behaviour: patterns",
        missing(results, "patterns")
        or [_frequent(results), _shares_plot(results), _patterns(results), _retests(results)],
    )


@traced
def _rates(results: Results) -> Grid:
    moves = results.table("stage_transitions")
    stages = results.table("stage_summaries")["stage"].unique().sort().to_list()
    rows = []
    for (group, stage), departures in moves.group_by("group", "from_stage", maintain_order=True):
        if all(hidden := hidden_cells(departures["users"].to_list())):
            continue  # the zeros around them would give the rates of a few people away
        cells = zip(departures["to_stage"], departures["rate"], hidden, strict=True)
        rates = {to: "·" if hide else f"{rate:.0%}" for to, rate, hide in cells}
        rows.append([group, str(stage), *(rates.get(to, "0%") for to in stages)])
    note = "A row's departures add up to 100%. A dot is a hidden cell."
    header = ["Group", "From", *(f"To {stage}" for stage in stages)]
    return Grid("rates", "Transition rates", header, rows, note, text_columns=2, naming_columns=2)


@traced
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
        move_terms = terms.filter(**move)
        rows.append(
            [
                "{from_stage} → {to_stage}".format(**move),
                ", ".join(
                    f"{words(name)} {number(change, 1, sign=True)}" for name, change in largest
                ),
                *(
                    ", ".join(move_terms.filter(sign * pl.col("z") > 0)["term"].head(5)) or "–"
                    for sign in (1, -1)
                ),
                results.people(users),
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
    caption = "Triggers at the most common transitions"
    return Grid("triggers", caption, header, rows, note, text_columns=4)


def transitions_section(results: Results) -> Section:
    title = "Behaviour: transitions"
    if lacking := missing(results, "stage_transitions"):
        return Section(title, lacking)
    blocks: list[Block] = [grid for grid in (_rates(results), _triggers(results)) if grid.rows]
    return Section(title, blocks)
