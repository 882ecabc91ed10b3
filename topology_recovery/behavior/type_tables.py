"""Describing fitted types, and helping to choose how many."""

import numpy as np
import polars as pl

from topology_recovery.behavior.merging import merged_centers
from topology_recovery.behavior.naming import names_after_merging
from topology_recovery.behavior.types import (
    present_sides,
    standardized_rows,
    type_ranks,
    with_merges,
)
from topology_recovery.behavior.variables import VariableSet
from topology_recovery.clustering import diagnostics, spread
from topology_recovery.fits import Arrays

RESERVED_NAMES = {"inactive": "no posts", "unanswered": "no replies"}


def describe_types(variables: pl.DataFrame, chosen: VariableSet, fit: Arrays) -> pl.DataFrame:
    """One row per type and variable. Names come from the fit, so they last as long as it does.
    A merged type weighs its members by their windows, as a centroid counts every window."""
    rows = []
    for side in present_sides(chosen):
        columns = side.columns(chosen)
        fitted, numbers = fit[f"{side.name}_centroids"], fit[f"{side.name}_numbers"]
        unmerged = type_ranks(variables, chosen, side, with_merges(fit, []))
        sizes = np.bincount(unmerged, minlength=len(numbers))[1:, None]
        centroids = merged_centers(fitted, sizes, numbers)
        names = [
            RESERVED_NAMES[side.reserved],
            *names_after_merging(fitted, centroids, numbers, columns),
        ]
        ranks = type_ranks(variables, chosen, side, fit)
        for rank, name in zip([0, *centroids], names, strict=True):
            windows = variables.filter(ranks == rank)
            rows += [
                {
                    "side": side.name,
                    "type": side.label(rank),
                    "name": name,
                    "windows": len(windows),
                    "users": windows["user_id"].n_unique(),
                    "variable": column,
                    "mean": windows[column].sort().mean(),
                    "centroid": centroids[rank][index] if rank else None,
                }
                for index, column in enumerate(columns)
            ]
    return pl.DataFrame(rows, infer_schema_length=None)


def _clustered_rows(
    variables: pl.DataFrame, chosen: VariableSet, fit: Arrays
) -> dict[str, np.ndarray]:
    return {
        side.name: standardized_rows(variables, chosen, side, fit)[
            ~side.is_empty(variables, chosen)
        ]
        for side in present_sides(chosen)
    }


def type_diagnostics(
    variables: pl.DataFrame, chosen: VariableSet, fit: Arrays, seed: int = 0
) -> pl.DataFrame:
    sides = _clustered_rows(variables, chosen, fit)
    return pl.concat(diagnostics(rows, name, seed) for name, rows in sides.items())


def type_drift(variables: pl.DataFrame, chosen: VariableSet, fit: Arrays) -> float:
    """How far windows lie from their centroids, as a multiple of that when they were fitted."""
    return max(
        spread(rows, fit[f"{name}_centroids"]) / max(float(fit[f"{name}_spread"]), 1e-9)
        for name, rows in _clustered_rows(variables, chosen, fit).items()
    )
