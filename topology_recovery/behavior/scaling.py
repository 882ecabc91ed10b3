"""Putting variables of different units on one scale."""

from collections.abc import Sequence

import numpy as np
import polars as pl

SKEWED = ("post_count", "response_count", "response_time")


def variable_matrix(variables: pl.DataFrame, names: Sequence[str], log_counts: bool) -> np.ndarray:
    """(windows, variables), NaN where null. Logarithms keep one prolific user from being a type."""
    matrix = np.array(variables.select(names).cast(pl.Float64).to_numpy(), order="C")
    skewed = np.isin(names, SKEWED) & log_counts
    matrix[:, skewed] = np.sign(matrix[:, skewed]) * np.log1p(np.abs(matrix[:, skewed]))
    return matrix


def fit_scaler(matrix: np.ndarray) -> np.ndarray:
    """Each column's mean and standard deviation, (2, columns), over its observed values.

    Sorting first makes the sums, to the last bit, independent of the order of users.
    """
    observed = np.ma.masked_invalid(np.sort(matrix, axis=0))
    deviation = observed.std(axis=0).filled(0)
    return np.stack([observed.mean(axis=0).filled(0), np.where(deviation > 1e-12, deviation, 1)])


def standardize(matrix: np.ndarray, scaler: np.ndarray) -> np.ndarray:
    """A missing value becomes the mean, and so pulls toward no cluster."""
    return np.asarray(np.nan_to_num((matrix - scaler[0]) / scaler[1]))
