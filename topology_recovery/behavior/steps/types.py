"""From variables to behaviour types, and to the sequences made of them."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from topology_recovery.behavior.merging import merged_centers
from topology_recovery.behavior.naming import names_after_merging
from topology_recovery.behavior.steps.inputs import Inputs, variables_of
from topology_recovery.behavior.types import (
    SIDE_NAMES,
    Side,
    behavior_sequences,
    fit_types,
    present_sides,
    standardized_rows,
    type_ranks,
    with_merges,
)
from topology_recovery.clustering import diagnostics, spread
from topology_recovery.fits import Arrays

RESERVED_NAMES = {"inactive": "no posts", "unanswered": "no replies"}


def fit_type_clusters(inputs: Inputs, earlier: Arrays | None = None) -> Arrays:
    settings = inputs.settings
    k = {side: settings[f"behavior.{side}_types"] for side in SIDE_NAMES}
    log_counts, seed = settings["behavior.log_counts"], settings["study.seed"]
    return fit_types(*variables_of(inputs), k, log_counts, seed, earlier)


def type_fit_of(inputs: Inputs) -> Arrays:
    return with_merges(inputs.fit("behavior_types"), inputs.settings["behavior.merge_types"])


def label_windows(inputs: Inputs) -> pl.DataFrame:
    return behavior_sequences(*variables_of(inputs), type_fit_of(inputs))


def describe_types(inputs: Inputs) -> pl.DataFrame:
    """One row per type and variable. Names come from the fit, so they last as long as it does.
    A merged type weighs its members by their windows, as a centroid counts every window."""
    variables, variable_set = variables_of(inputs)
    fit, rows = type_fit_of(inputs), []
    for side in present_sides(variable_set):
        fitted, numbers = fit[f"{side.name}_centroids"], fit[f"{side.name}_numbers"]
        unmerged = type_ranks(variables, side, with_merges(fit, []))
        sizes = np.bincount(unmerged, minlength=len(numbers))[1:, None]
        centroids = merged_centers(fitted, sizes, numbers)
        names = [
            RESERVED_NAMES[side.reserved],
            *names_after_merging(fitted, centroids, numbers, side.columns),
        ]
        ranks = type_ranks(variables, side, fit)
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
                for index, column in enumerate(side.columns)
            ]
    return pl.DataFrame(rows, infer_schema_length=None)


def clustered_windows(inputs: Inputs) -> Iterator[tuple[Side, np.ndarray, np.ndarray]]:
    """Each side with the standardised rows of its windows that are not empty, and their users."""
    variables, variable_set = variables_of(inputs)
    for side in present_sides(variable_set):
        windows = variables.filter(~side.is_empty(variables))
        rows = standardized_rows(windows, side, inputs.fit("behavior_types"))
        yield side, rows, windows["user_id"].to_numpy()


def diagnose_types(inputs: Inputs) -> pl.DataFrame:
    sides, seed = clustered_windows(inputs), inputs.settings["study.seed"]
    return pl.concat(diagnostics(rows, side.name, seed) for side, rows, _ in sides)


def type_drift(inputs: Inputs) -> float:
    """How far windows lie from their centroids, as a multiple of that when they were fitted."""
    fit = inputs.fit("behavior_types")
    return max(
        spread(rows, fit[f"{side.name}_centroids"]) / max(float(fit[f"{side.name}_spread"]), 1e-9)
        for side, rows, _ in clustered_windows(inputs)
    )
