"""Behaviour variables from the user's own CSV file."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from topology_recovery.behavior.groups import GROUPS
from topology_recovery.behavior.variables import KEYS, MAX_WINDOWS, PROACTIVE, REACTIVE
from topology_recovery.errors import StudyError
from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.ingest.tables import read_table

MAX_ROWS = 5_000_000

# Files often hold 0, or an interpolated value, where there was nothing to score.
# A count of zero makes these null.
_UNDEFINED_WITHOUT = {
    "post_count": ("depression", "sought_information", "sought_emotion"),
    "response_count": ("response_time", "received_information", "received_emotion"),
}


def read_variables(
    path: Path, pseudonyms: Pseudonyms, named: Sequence[str] = ("depression",)
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The users' groups, and their variables: the `named` columns and any of the paper's.

    A window missing between a user's first and last is an empty one.
    """
    table = read_table(path, ["user", "group", "window"])
    cells = table.cells
    if absent := [name for name in named if name not in cells.columns]:
        raise StudyError(
            f"{path.name} has no column {absent[0]}. Add it, or name others in behavior.status, "
            "behavior.proactive and behavior.reactive."
        )
    if cells.is_empty():
        raise StudyError(f"{path.name} has no rows under its header.")
    paper = [name for name in ("depression", *PROACTIVE, *REACTIVE) if name in cells.columns]
    names = list(dict.fromkeys([*paper, *named]))
    if clash := set(names) & {"user", "group", "window", *KEYS}:
        raise StudyError(f"{clash.pop()} identifies a row of {path.name}, so it is no variable.")
    numbers = table.numbers(["window", *names])
    window, group = numbers["window"], cells["group"].str.to_lowercase()
    table.refuse(cells["user"] == "", "user", "Every row needs a user.")
    table.refuse(~group.is_in(GROUPS), "group", f"The groups are: {', '.join(GROUPS)}.")
    table.refuse(
        ~(window.is_between(0, MAX_WINDOWS - 1) & (window % 1 == 0)).fill_null(False),
        "window",
        f"Number the windows with whole numbers from 0 to {MAX_WINDOWS - 1}.",
    )
    rows = numbers.drop("window").with_columns(
        user_id=cells["user"].replace_strict({u: pseudonyms.of(u) for u in cells["user"].unique()}),
        group=group,
        window_index=window.cast(pl.Int64),
    )
    repeated = ~rows.select(pl.struct(KEYS).is_first_distinct()).to_series()
    table.refuse(repeated, "window", "This user already has a row for it.")
    moved = rows.select(pl.col("group") != pl.col("group").first().over("user_id")).to_series()
    table.refuse(moved, "group", "This user has another group on an earlier line.")

    index = pl.col("window_index")
    spans = rows.group_by("user_id").agg(first=index.min(), stop=index.max() + 1)
    if (spans["stop"] - spans["first"]).sum() > MAX_ROWS:
        raise StudyError(f"{path.name} spans more than the limit of {MAX_ROWS:,} user windows.")
    grid = spans.select("user_id", window_index=pl.int_ranges("first", "stop")).explode(
        "window_index"
    )
    variables = grid.join(rows, KEYS, how="left")
    if "post_count" in names:
        omitted = pl.col("group").is_null()
        variables = variables.with_columns(
            post_count=pl.when(omitted).then(0).otherwise("post_count")
        )
    variables = variables.select(*KEYS, *names).sort(KEYS)
    for count, dependents in _UNDEFINED_WITHOUT.items():
        if count in names:
            variables = variables.with_columns(
                pl.when(pl.col(count).ne_missing(0)).then(name)
                for name in dependents
                if name in names
            )
    groups = rows.group_by("user_id").agg(
        pl.col("group").first(),
        post_count=pl.col("post_count").sum()
        if "post_count" in names
        else pl.lit(None, pl.Float64),
        early_crisis=pl.lit(None, pl.Boolean),
    )
    return groups.sort("user_id"), variables
