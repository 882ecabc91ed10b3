"""Sequences to segments, and segments to stages (section IV-B1)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from topology_recovery.behavior.break_test import noise_scale, supported_breaks
from topology_recovery.behavior.merging import merged_numbers
from topology_recovery.behavior.patterns import can_compare
from topology_recovery.behavior.scaling import fit_scaler, standardize, variable_matrix
from topology_recovery.behavior.segmentation import ggs, interpolated, paper_bounds
from topology_recovery.behavior.types import present_sides, type_ranks
from topology_recovery.behavior.variables import VariableSet
from topology_recovery.clustering import assign, k_means
from topology_recovery.fits import Arrays

COVARIANCE_WEIGHT = 0.1
DESCRIPTIVE_LAMBDA = 5.0  # best on planted breaks, for variables in units of noise SD


@dataclass(frozen=True)
class Segmenter:
    """A method with its inputs: `variables` sorted by user and window, and the fitted types."""

    variables: pl.DataFrame
    variable_set: VariableSet
    types: Arrays
    method: str = "descriptive"
    windows_per_break: int = 5
    # The segments under each noise scale. Only segmenters that would cut alike may share them.
    cache: dict[bytes, tuple[pl.DataFrame, np.ndarray]] = field(default_factory=dict)

    def with_variables(self, variables: pl.DataFrame) -> "Segmenter":
        return replace(self, variables=variables, cache={})

    def observed(self) -> np.ndarray:
        log_counts = bool(self.types["log_counts"])
        return variable_matrix(self.variables, self.variable_set.all, log_counts)

    def events(self) -> np.ndarray:
        """The paper's input: status, and each type's rank."""
        sides = present_sides(self.variable_set)
        ranks = [type_ranks(self.variables, side, self.types) for side in sides]
        return np.column_stack([self.variables[self.variable_set.status].to_numpy(), *ranks])

    def by_user(self, rows: np.ndarray) -> list[np.ndarray]:
        return np.split(rows, np.flatnonzero(self.variables["user_id"].is_first_distinct())[1:])

    def noise(self) -> np.ndarray:
        return noise_scale(self.by_user(self.observed()))

    def stages(self, fit: Arrays) -> pl.DataFrame:
        """These sequences' segments, each in the nearest of the fitted stages."""
        return assign_stages(*self.segments(fit["noise"]), fit)

    def segments(self, noise: np.ndarray) -> tuple[pl.DataFrame, np.ndarray]:
        """Each segment's windows and whether the break before it is `supported`; and its
        Gaussian (segments, 2, inputs): the mean and variance of what was observed in it."""
        if (key := noise.tobytes()) not in self.cache:
            self.cache[key] = self._segment(self.observed() / noise)
        return self.cache[key]

    def _segment(self, scaled: np.ndarray) -> tuple[pl.DataFrame, np.ndarray]:
        inputs = self.events() if self.method == "paper" else scaled
        starts: list[int] = []
        supported: list[bool | None] = []
        offset = 0
        for tested, rows in zip(self.by_user(scaled), self.by_user(inputs), strict=True):
            real = supported_breaks(tested)
            if self.method == "paper":
                bounds = paper_bounds(interpolated(rows))
                real = [
                    min(bounds[1:], key=lambda at: abs(at - r)) for r in real if _near(bounds, r)
                ]
            else:
                more = max(0, len(rows) // self.windows_per_break - len(real))
                bounds = ggs(interpolated(rows), more, DESCRIPTIVE_LAMBDA, -np.inf, real)
            starts += [offset + at for at in bounds[:-1]]
            supported += [None, *(at in real for at in bounds[1:-1])]
            offset += len(rows)
        windows = self.variables["window_index"].to_numpy()
        frame = pl.DataFrame(
            {
                "user_id": self.variables["user_id"].gather(starts),
                "first_window": windows[starts],
                "last_window": windows[np.append(starts[1:], offset).astype(int) - 1],
                "supported": pl.Series(supported, dtype=pl.Boolean),
            }
        )
        return frame, _gaussians(inputs, np.array(starts))


def _near(bounds: list[int], at: int) -> bool:
    return any(abs(bound - at) <= 1 for bound in bounds[1:-1])


def _gaussians(rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
    counts = np.add.reduceat((~np.isnan(rows)).astype(float), starts)
    counts[counts == 0] = np.nan
    mean, square = (np.add.reduceat(np.nan_to_num(rows) ** p, starts) / counts for p in (1, 2))
    return np.stack([mean, np.maximum(square - mean**2, 0)], axis=1)


def stage_vectors(gaussians: np.ndarray, fit: Arrays) -> np.ndarray:
    """v = (1 - lambda) mu' + lambda Sigma', with the standardised mean and covariance diagonal."""
    mean = standardize(gaussians[:, 0], fit["mean_scaler"])
    variance = standardize(gaussians[:, 1], fit["variance_scaler"])
    return (1 - COVARIANCE_WEIGHT) * mean + COVARIANCE_WEIGHT * variance


def fit_stages(
    segments: pl.DataFrame,
    gaussians: np.ndarray,
    groups: pl.DataFrame,
    k: int,
    seed: int = 0,
    earlier: Arrays | None = None,
) -> dict[str, np.ndarray]:
    """Scalers and centroids, the most positive stage first.

    Without two groups to compare, the stage with the lowest status (depression) comes first.
    Stages that go on from an `earlier` fit keep its order.
    """
    fit = {
        "mean_scaler": fit_scaler(gaussians[:, 0]),
        "variance_scaler": fit_scaler(gaussians[:, 1]),
    }
    fit["numbers"] = np.arange(k + 1)  # what each stage is merged into
    vectors = stage_vectors(gaussians, fit)
    start = earlier["centroids"] if earlier else None
    centroids = k_means(vectors, k, seed, "segments", earlier=start)
    if earlier:
        return fit | {"centroids": centroids}
    positivity = np.zeros(k)
    if can_compare(groups):
        visits = segments.select("user_id", stage=assign(vectors, centroids)).unique()
        for group, sign in (("recovery", 1), ("deterioration", -1)):
            members = groups.filter(group=group)
            visited = visits.join(members, "user_id", how="semi")["stage"]
            positivity += sign * np.bincount(visited, minlength=k) / len(members)
    return fit | {"centroids": centroids[np.lexsort((centroids[:, 0], -positivity))]}


def with_stage_merges(fit: Arrays, merges: Sequence[Sequence[int]]) -> Arrays:
    numbers = merged_numbers(len(fit["centroids"]), merges, "behavior.merge_stages")
    return {**fit, "numbers": numbers}


def assign_stages(segments: pl.DataFrame, gaussians: np.ndarray, fit: Arrays) -> pl.DataFrame:
    """Stages are numbered from 1. Equal neighbours are not merged."""
    nearest = assign(stage_vectors(gaussians, fit), fit["centroids"])
    return segments.with_columns(stage=fit["numbers"][nearest + 1])
