"""Proactive and reactive behaviour types, and the sequences made of them (section IV-A3)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from topology_recovery.behavior.merging import merged_numbers
from topology_recovery.behavior.scaling import fit_scaler, standardize, variable_matrix
from topology_recovery.behavior.variables import KEYS, VariableSet
from topology_recovery.clustering import assign, k_means, spread
from topology_recovery.fits import Arrays


@dataclass(frozen=True)
class Side:
    name: str
    count: str  # the variable that is zero in an empty window
    reserved: str  # the type of an empty window, which takes no part in k-means

    def columns(self, chosen: VariableSet) -> tuple[str, ...]:
        names: tuple[str, ...] = getattr(chosen, self.name)
        return names

    def is_empty(self, variables: pl.DataFrame, chosen: VariableSet) -> np.ndarray:
        empty = pl.all_horizontal(pl.col(self.columns(chosen)).is_null())
        if self.count in variables.columns:
            empty = empty | pl.col(self.count).eq_missing(0)
        return variables.select(empty).to_series().to_numpy()

    def label(self, rank: int) -> str:
        return f"{self.name[0]}{rank}" if rank else self.reserved


SIDES = (
    Side("proactive", "post_count", "inactive"),
    Side("reactive", "response_count", "unanswered"),
)


def present_sides(chosen: VariableSet) -> list[Side]:
    return [side for side in SIDES if side.columns(chosen)]


def fit_types(
    variables: pl.DataFrame,
    chosen: VariableSet,
    k: Mapping[str, int],
    log_counts: bool = True,
    seed: int = 0,
    earlier: Arrays | None = None,
) -> dict[str, np.ndarray]:
    """Each side's scaler and centroids, ordered along the centroids' first principal component.

    Types that go on from an `earlier` fit keep its order.
    """
    fit = {"log_counts": np.array(log_counts)}
    for side in present_sides(chosen):
        matrix = variable_matrix(variables, side.columns(chosen), log_counts)
        matrix = matrix[~side.is_empty(variables, chosen)]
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
    for side in SIDES:
        own = [[int(name[1:]) for name in merge] for merge in merges if merge[0][0] == side.name[0]]
        k = len(fit.get(f"{side.name}_centroids", ()))
        merged[f"{side.name}_numbers"] = merged_numbers(k, own, "behavior.merge_types")
    return merged


def standardized_rows(
    variables: pl.DataFrame, chosen: VariableSet, side: Side, fit: Arrays
) -> np.ndarray:
    matrix = variable_matrix(variables, side.columns(chosen), bool(fit["log_counts"]))
    return standardize(matrix, fit[f"{side.name}_scaler"])


def type_ranks(variables: pl.DataFrame, chosen: VariableSet, side: Side, fit: Arrays) -> np.ndarray:
    """Each window's type from 1, and 0 for the reserved type."""
    rows = standardized_rows(variables, chosen, side, fit)
    ranks = fit[f"{side.name}_numbers"][assign(rows, fit[f"{side.name}_centroids"]) + 1]
    return np.where(side.is_empty(variables, chosen), 0, ranks)


def behavior_sequences(variables: pl.DataFrame, chosen: VariableSet, fit: Arrays) -> pl.DataFrame:
    """The paper's behaviour events: status and two types per window. An absent side is null."""
    types = []
    for side in SIDES:
        labels = pl.repeat(None, len(variables), dtype=pl.String, eager=True)
        if side.columns(chosen):
            names = [side.label(rank) for rank in range(len(fit[f"{side.name}_centroids"]) + 1)]
            labels = pl.Series(names)[type_ranks(variables, chosen, side, fit)]
        types.append(labels.alias(f"{side.name}_type"))
    return variables.select(*KEYS, chosen.status, *types)
