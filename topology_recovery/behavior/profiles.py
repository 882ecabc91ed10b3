"""What each stage consists of: overall, and at each of five aligned positions."""

import numpy as np
import polars as pl

from topology_recovery.behavior.alignment import align, representatives
from topology_recovery.behavior.scaling import fit_scaler, standardize
from topology_recovery.behavior.variables import KEYS


def level_names(status: str) -> list[str]:
    levels = ("none", "moderate", "severe") if status == "depression" else ("low", "middle", "high")
    return [*levels, "unobserved"]


def status_levels(values: pl.Series) -> pl.Series:
    """Depression as its nearest level. Another status has no known scale, so it goes by thirds."""
    if values.name == "depression":
        cuts = np.array([1.5, 2.5])
    else:
        cuts = np.quantile(values.drop_nulls(), [1 / 3, 2 / 3])
    level = np.where(values.is_null(), 3, np.digitize(values.fill_null(0), cuts))
    return pl.Series(level_names(values.name))[level]


def with_stages(windows: pl.DataFrame, stages: pl.DataFrame) -> pl.DataFrame:
    """The windows, in their order, each with its segment's `stage` and `first_window`."""
    spread = stages.select(
        "user_id", "stage", "first_window",
        window_index=pl.int_ranges("first_window", pl.col("last_window") + 1, dtype=pl.Int32),
    ).explode("window_index")  # fmt: skip
    return windows.cast({"window_index": pl.Int32}).join(spread, KEYS, maintain_order="left")


def stage_profiles(
    sequences: pl.DataFrame, events: np.ndarray, stages: pl.DataFrame, status: str
) -> pl.DataFrame:
    """Shares of each status level and type, per stage and position (0 is the whole stage).

    `sequences` is sorted by user and window, and `events` (windows, 3) holds its numbers. A
    segment has the same weight at every position, however many of its windows align there.
    """
    windows = with_stages(sequences, stages).with_row_index("row")
    scaled = standardize(events, fit_scaler(events))
    segments = windows.group_by("stage", "user_id", "first_window").agg(
        start=pl.min("row"), size=pl.len()
    )
    pairs = []
    for _, members in segments.group_by("stage"):
        spans = members.select("start", "size").rows()
        rows = [scaled[start : start + size] for start, size in spans]
        targets = representatives(rows)
        for (start, _), segment in zip(spans, rows, strict=True):
            pairs += [
                (start + row, start, position + 1) for row, position in align(segment, targets)
            ]
    aligned = pl.DataFrame(np.array(pairs), ["row", "segment", "position"]).select(
        "row", "position", weight=1 / pl.len().over("segment", "position")
    )
    whole = windows.select(pl.col("row").cast(pl.Int64), position=pl.lit(0, pl.Int64), weight=1.0)
    values = windows.select(
        pl.col("row").cast(pl.Int64), "stage", "user_id",
        status=status_levels(windows[status]), proactive="proactive_type", reactive="reactive_type",
    ).unpivot(index=["row", "stage", "user_id"], variable_name="channel").drop_nulls()  # fmt: skip
    cell = ["stage", "position", "channel"]
    return (
        pl.concat([whole, aligned])
        .join(values, "row")
        .group_by(*cell, "value")
        # Sums are taken in a fixed order, or a share on a rounding tie would vary between runs.
        .agg(share=pl.col("weight").sort().sum(), users=pl.n_unique("user_id"))
        .sort(*cell, "value")
        .with_columns((pl.col("share") / pl.sum("share").over(cell)).round(9))
    )
