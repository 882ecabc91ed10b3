"""Proactive and reactive behaviour types, and the sequences made of them (section IV-A3)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from topology_recovery.behavior.merging import merged_numbers
from topology_recovery.behavior.scaling import fit_scaler, standardize, variable_matrix
from topology_recovery.behavior.variables import KEYS, VariableSet
from topology_recovery.clustering import assign, k_means, spread
from topology_recovery.fits import Arrays

SIDE_NAMES = ("proactive", "reactive")


@dataclass(frozen=True)
class Side:
    name: str
    columns: tuple[str, ...]
    count: str  # the variable that is zero in an empty window
    reserved: str  # the type of an empty window, which takes no part in k-means

    def is_empty(self, variables: pl.DataFrame) -> np.ndarray:
        empty = pl.all_horizontal(pl.col(self.columns).is_null())
        if self.count in variables.columns:
            empty = empty | pl.col(self.count).eq_missing(0)
        return variables.select(empty).to_series().to_numpy()

    def label(self, rank: int) -> str:
        return f"{self.name[0]}{rank}" if rank else self.reserved


def present_sides(variable_set: VariableSet) -> list[Side]:
    proactive = Side("proactive", variable_set.proactive, "post_count", "inactive")
    reactive = Side("reactive", variable_set.reactive, "response_count", "unanswered")
    return [side for side in (proactive, reactive) if side.columns]


def drop_scarce_replies(variables: pl.DataFrame, variable_set: VariableSet, k: int) -> VariableSet:
    """Without the reactive side, if it is one of two and has too few windows for k types."""
    if variable_set.proactive and variable_set.reactive:
        _, reactive = present_sides(variable_set)
        answered = variables.filter(~reactive.is_empty(variables))
        if answered.select(reactive.columns).n_unique() < k:
            return replace(variable_set, reactive=())
    return variable_set


def fit_types(
    variables: pl.DataFrame,
    variable_set: VariableSet,
    k: Mapping[str, int],
    log_counts: bool = True,
    seed: int = 0,
    earlier: Arrays | None = None,
) -> dict[str, np.ndarray]:
    """Each side's scaler and centroids, ordered along the centroids' first principal component.

    Types that go on from an `earlier` fit keep its order.
    """
    fit = {"log_counts": np.array(log_counts)}
    for side in present_sides(variable_set):
        matrix = variable_matrix(variables, side.columns, log_counts)
        matrix = matrix[~side.is_empty(variables)]
        scaler = fit_scaler(matrix)
        what = f"windows that are not {side.reserved}"
        rows = standardize(matrix, scaler)
        start = earlier[f"{side.name}_centroids"] if earlier else None
        centroids = k_means(rows, k[side.name], seed, what, earlier=start)
        if not earlier:
            axis = np.linalg.svd(centroids - centroids.mean(axis=0))[2][0]
            # The count is the first variable, so low ranks lie next to the empty windows.
            centroids = centroids[np.argsort(centroids @ axis * (1 if axis[0] >= 0 else -1))]
        fit |= {f"{side.name}_scaler": scaler, f"{side.name}_centroids": centroids}
        fit[f"{side.name}_spread"] = np.array(spread(rows, centroids))
    return with_merges(fit, [])


def with_merges(fit: Arrays, merges: Sequence[Sequence[str]]) -> dict[str, np.ndarray]:
    """The fit with each of these lists of types, such as ["p1", "p2"], treated as one."""
    merged = dict(fit)
    for side in SIDE_NAMES:
        own = [[int(name[1:]) for name in merge] for merge in merges if merge[0][0] == side[0]]
        k = len(fit.get(f"{side}_centroids", ()))
        merged[f"{side}_numbers"] = merged_numbers(k, own, "behavior.merge_types")
    return merged


def standardized_rows(variables: pl.DataFrame, side: Side, fit: Arrays) -> np.ndarray:
    matrix = variable_matrix(variables, side.columns, bool(fit["log_counts"]))
    return standardize(matrix, fit[f"{side.name}_scaler"])


def type_ranks(variables: pl.DataFrame, side: Side, fit: Arrays) -> np.ndarray:
    """Each window's type from 1, and 0 for the reserved type."""
    rows = standardized_rows(variables, side, fit)
    ranks = fit[f"{side.name}_numbers"][assign(rows, fit[f"{side.name}_centroids"]) + 1]
    return np.where(side.is_empty(variables), 0, ranks)


def behavior_sequences(
    variables: pl.DataFrame, variable_set: VariableSet, fit: Arrays
) -> pl.DataFrame:
    """The paper's behaviour events: status and two types per window. An absent side is null."""
    absent = pl.repeat(None, len(variables), dtype=pl.String, eager=True)
    types = {f"{side}_type": absent for side in SIDE_NAMES}
    for side in present_sides(variable_set):
        labels = [side.label(rank) for rank in range(len(fit[f"{side.name}_centroids"]) + 1)]
        types[f"{side.name}_type"] = pl.Series(labels)[type_ranks(variables, side, fit)]
    return variables.select(*KEYS, variable_set.status, **types)
