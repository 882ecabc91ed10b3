"""What the four behaviour views draw."""

import json
from typing import Any

import polars as pl

from topology_recovery.behavior.patterns import parse_pattern
from topology_recovery.behavior.profiles import level_names, status_levels, with_stages
from topology_recovery.behavior.types import Side, present_sides
from topology_recovery.behavior.variables import KEYS
from topology_recovery.errors import NotEnoughData
from topology_recovery.explorer.live import CHOICES, Analysis
from topology_recovery.release.pooling import pooled_bins

BOX = (0.05, 0.25, 0.5, 0.75, 0.95)
LINK_SHARE = 0.05
LINKS = 4
PEOPLE_LISTED = 300
STATUS_BINS = 30


def _distribution(windows: pl.DataFrame, name: str) -> dict[str, Any]:
    """Of windows, in bins that are pooled by the people behind them."""
    known = windows.drop_nulls(name)
    bins = pooled_bins([known[name].to_numpy()], STATUS_BINS, owners=[known["user_id"].to_numpy()])
    if bins is None:
        return {"name": name, "counts": []}
    return {
        "name": name,
        "counts": bins.counts[0].tolist(),
        "edges": bins.drawn_edges.tolist(),
        "open": [bins.open_below, bins.open_above],
    }


def _side(analysis: Analysis, windows: pl.DataFrame, side: Side) -> dict[str, Any]:
    name, columns = side.name, side.columns
    boxes = windows.group_by(f"{name}_type").agg(
        pl.concat_list(pl.col(column).quantile(q, "linear") for q in BOX).alias(column)
        for column in columns
    )
    by_type = {label: quantiles for label, *quantiles in boxes.rows()}
    types = analysis.table("behavior_types").filter(side=name).unique("type", maintain_order=True)
    return {
        "name": name,
        "variables": columns,
        "types": [
            row | {"boxes": by_type.get(row["type"], [])}
            for row in types.select("type", "name", "windows", "users").to_dicts()
        ],
        "diagnostics": analysis.table("type_diagnostics").filter(clustering=name).to_dicts(),
    }


def _stages(analysis: Analysis, windows: pl.DataFrame) -> list[dict[str, Any]]:
    """The most positive first. A link is a status level and types that often share a window."""
    status = status_levels(windows[analysis.base.variable_set.status])
    links = (
        windows.group_by("stage", status.alias("status"), "proactive_type", "reactive_type")
        .len()
        .with_columns(share=pl.col("len") / pl.sum("len").over("stage"))
        .filter(pl.col("share") >= LINK_SHARE)
        .sort(-pl.col("share"), "status", "proactive_type", "reactive_type")
    )
    positivity, profiles = analysis.stage_positivity, analysis.table("stage_profiles")
    summaries = analysis.table("stage_summaries").unique("stage", maintain_order=True)
    stages = []
    for row in summaries.select("stage", "name", "segments", "users").to_dicts():
        shares: dict[str, list[float]] = {}
        for position, value, share in (
            profiles.filter(stage=row["stage"]).select("position", "value", "share").rows()
        ):
            shares.setdefault(value, [0.0] * 6)[position] = share
        own = links.filter(stage=row["stage"]).head(LINKS).rows()
        row["links"] = [{"values": [v for v in link[1:4] if v], "share": link[-1]} for link in own]
        stages.append(row | {"shares": shares, "positivity": positivity.get(row["stage"])})
    return sorted(stages, key=lambda stage: -(stage["positivity"] or 0))


def group_flows(analysis: Analysis) -> pl.DataFrame:
    """Users per group, position among their segments, and pair of stages. `target` is null
    after a user's last segment."""
    return (
        analysis.table("stages")
        .sort("user_id", "first_window")
        .with_columns(
            position=pl.int_range(pl.len()).over("user_id"),
            target=pl.col("stage").shift(-1).over("user_id"),
        )
        .join(analysis.base.groups, "user_id")
        .group_by("group", "position", pl.col("stage").alias("source"), "target")
        .agg(users=pl.len())
        .sort("group", "position", "source", "target")
    )


def _patterns(analysis: Analysis) -> dict[str, Any]:
    try:
        shortfall = analysis.base.release.asset("patterns")["shortfall"]
        if analysis.is_released and shortfall:
            raise NotEnoughData(shortfall)
        return {"patterns": analysis.table("patterns").to_dicts()}
    except NotEnoughData as error:
        return {"patterns": [], "no_patterns": str(error)}


def overview(analysis: Analysis) -> dict[str, Any]:
    variables, variable_set = analysis.base.variables, analysis.base.variable_set
    types = analysis.table("behavior_sequences").select("proactive_type", "reactive_type")
    windows = with_stages(variables.hstack(types), analysis.table("stages"))
    choice = {name: getattr(analysis.settings, name) for name in CHOICES}
    stability = analysis.table("cluster_stability").select("cluster", "stability").rows()
    return {
        "choice": choice,
        "is_released": analysis.is_released,
        "toml": "[behavior]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in choice.items()),
        "groups": dict(
            analysis.base.groups["group"].value_counts().sort("group", descending=True).rows()
        ),
        "status": _distribution(windows, variable_set.status),
        "levels": level_names(variable_set.status),
        "sides": [_side(analysis, windows, side) for side in present_sides(variable_set)],
        "stages": _stages(analysis, windows),
        "stage_diagnostics": analysis.table("stage_diagnostics").to_dicts(),
        "stability": dict(stability) if analysis.is_released else {},
        "flows": group_flows(analysis).to_dicts(),
        **_patterns(analysis),
    }


def people_with(analysis: Analysis, pattern: str) -> dict[str, Any]:
    """In the order of their pseudonyms, which ranks nobody."""
    names = pl.col("stage").cast(pl.String).str.join("-")
    wanted = "-".join(["", *map(str, parse_pattern(pattern)), ""])
    people = (
        analysis.table("stages")
        .sort("user_id", "first_window")
        .group_by("user_id", maintain_order=True)
        .agg(sequence=names)
        .filter(pl.format("-{}-", "sequence").str.contains(wanted, literal=True))
        .join(analysis.base.groups.select("user_id", "group"), "user_id", maintain_order="left")
    )
    return {"count": len(people), "people": people.head(PEOPLE_LISTED).to_dicts()}


def person_windows(analysis: Analysis, user_id: str) -> pl.DataFrame:
    own = pl.col("user_id") == user_id
    types = analysis.table("behavior_sequences").filter(own).select(*KEYS, "^.*active_type$")
    variables = analysis.base.variables.filter(own).select(*KEYS, *analysis.base.variable_set.all)
    return with_stages(
        variables.join(types, KEYS, maintain_order="left"), analysis.table("stages").filter(own)
    )
