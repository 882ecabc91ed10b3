"""Comparing users with others who posted as much: size-adjusted features, archetypes, vignettes."""

import numpy as np
import polars as pl

from topology_recovery.topology.features import SIZE_ADJUSTED

WINDOW_SHARE = 0.025  # of all users, on each side
SMALLEST_WINDOW = 15
ARCHETYPE_MARGIN = 0.25
VIGNETTES = 3


def size_adjusted(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each value's mid-rank percentile, from 0 to 1, among the users nearest in size.

    The window reaches equally many users down and up, so it narrows at both ends. Users of one
    size count alike: where the window's edge cuts through them, each has a part of the weight.
    """
    result = np.full(len(values), np.nan)
    known = np.flatnonzero(~np.isnan(values))
    known = known[np.argsort(sizes[known], kind="stable")]
    _, starts, counts = np.unique(sizes[known], return_index=True, return_counts=True)
    reach = max(SMALLEST_WINDOW, WINDOW_SHARE * len(known))
    for start, count in zip(starts, counts, strict=True):
        side = min(reach, start, len(known) - start - count)
        inside = np.minimum(starts + counts, start + count + side) - np.maximum(
            starts, start - side
        )
        weights = np.repeat(np.maximum(inside, 0) / counts, counts)
        peers, weights = values[known[weights > 0]], weights[weights > 0]
        order = np.lexsort((weights, peers))
        below = np.append(0, np.cumsum(weights[order]))
        own = known[start : start + count]
        ranks = [below[np.searchsorted(peers[order], values[own], s)] for s in ("left", "right")]
        result[own] = (ranks[0] + ranks[1]) / 2 / below[-1]
    return result


def with_archetypes(features: pl.DataFrame) -> pl.DataFrame:
    """Looping or flaring where one size-adjusted value leads the other by 0.25; else mixed."""
    sizes = features["point_count"].to_numpy()
    adjusted = {
        measure.name: size_adjusted(features[unadjusted].to_numpy(), sizes)
        for unadjusted, measure in SIZE_ADJUSTED.items()
    }
    lead = pl.col("loop_persistence_adjusted") - pl.col("flare_index_adjusted")
    return (
        features.with_columns(**adjusted)
        .fill_nan(None)
        .with_columns(
            archetype=pl.when(lead >= ARCHETYPE_MARGIN)
            .then(pl.lit("looping"))
            .when(lead <= -ARCHETYPE_MARGIN)
            .then(pl.lit("flaring"))
            .when(lead.is_not_null())
            .then(pl.lit("mixed"))
        )
    )


def vignettes(features: pl.DataFrame) -> pl.DataFrame:
    """Per archetype, the three users nearest its median, among those with at least its median
    number of posts: typical cases, chosen by rule and not for a good story."""
    adjusted = pl.col("loop_persistence_adjusted", "flare_index_adjusted")
    return (
        features.drop_nulls("archetype")
        .with_columns(gap=pl.sum_horizontal((adjusted - adjusted.median().over("archetype")) ** 2))
        .filter(pl.col("point_count") >= pl.col("point_count").median().over("archetype"))
        .sort("archetype", "gap", "flare_index")
        .select("archetype", "user_id", place=pl.int_range(pl.len()).over("archetype") + 1)
        .filter(pl.col("place") <= VIGNETTES)
    )
