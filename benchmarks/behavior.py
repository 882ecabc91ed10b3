"""Greedy Gaussian Segmentation against sktime's, and the analysis around it.

    python benchmarks/behavior.py [VARIABLES.csv]

Without a file the variables are synthetic.
"""

import sys
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
from harness import HEADER, row, timed

from topology_recovery.behavior.patterns import Comparison, mine_patterns
from topology_recovery.behavior.ready_made import read_variables
from topology_recovery.behavior.segmentation import PAPER_BREAKS, PAPER_LAMBDA, ggs, interpolated
from topology_recovery.behavior.stages import Segmenter, assign_stages, fit_stages
from topology_recovery.behavior.types import fit_types
from topology_recovery.behavior.variables import VariableSet
from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.synthetic.sequences import groups_by_activity


def load(path: Path | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    return (
        read_variables(path, Pseudonyms(b""))
        if path
        else groups_by_activity(np.random.default_rng(0))
    )


def segmenter(variables: pl.DataFrame, method: str) -> Segmenter:
    variable_set = VariableSet.choose(variables)
    types = fit_types(variables, variable_set, {"proactive": 5, "reactive": 5}, method != "paper")
    return Segmenter(variables, variable_set, types, method)


def objective(rows: np.ndarray, bounds: list[int]) -> float:
    """Lower is better."""
    total = 0.0
    for start, end in pairwise(bounds):
        size = end - start
        sigma = np.cov(rows[start:end].T, bias=True) + PAPER_LAMBDA / size * np.eye(rows.shape[1])
        total += size * np.linalg.slogdet(sigma)[1] - PAPER_LAMBDA * np.trace(np.linalg.inv(sigma))
    return total


def our_breaks(series: list[np.ndarray]) -> Callable[[], list[list[int]]]:
    ggs(series[0], PAPER_BREAKS, PAPER_LAMBDA)
    return lambda: [ggs(rows, PAPER_BREAKS, PAPER_LAMBDA) for rows in series]


def peer_breaks(series: list[np.ndarray]) -> Callable[[], list[list[int]]]:
    from sktime.detection.ggs import GGS

    def breaks(rows: np.ndarray) -> list[int]:
        bounds = GGS(k_max=PAPER_BREAKS, lamb=PAPER_LAMBDA, random_state=0).find_change_points(rows)
        return sorted({min(int(bound), len(rows)) for bound in bounds})  # it ends on T + 1

    return lambda: [breaks(rows) for rows in series]


def impacts(path: Path | None) -> Callable[[], pl.DataFrame]:
    groups, variables = load(path)

    def work() -> pl.DataFrame:
        method = segmenter(variables, "paper")
        segments, gaussians = method.segments(method.noise())
        staged = assign_stages(segments, gaussians, fit_stages(segments, gaussians, groups, 6))
        return mine_patterns(Comparison.of(staged, groups))

    work()
    return work


def main(path: Path | None = None) -> None:
    method = segmenter(load(path)[1], "paper")
    series = [interpolated(rows) for rows in method.by_user(method.events())]
    ours, peer = timed(our_breaks, series), timed(peer_breaks, series)
    own, other = (sum(map(objective, series, timing.result)) for timing in (ours, peer))
    work = f"GGS of {len(series)} synthetic sequences, warm, against sktime"
    row(
        work,
        ours,
        peer,
        500,
        own <= other,
        f"Objective {own:,.0f} and {other:,.0f}; lower is better",
    )
    row(
        "Variables to impacts, against that segmentation alone",
        timed(impacts, path),
        peer,
        30,
        True,
        "",
    )


if __name__ == "__main__":
    print(HEADER)
    main(*map(Path, sys.argv[1:]))
