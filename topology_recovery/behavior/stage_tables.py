"""Describing stages by their variables."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from topology_recovery.behavior.merging import members, merged_centers
from topology_recovery.behavior.naming import names_after_merging
from topology_recovery.behavior.pattern_checks import shuffled_windows
from topology_recovery.behavior.profiles import with_stages
from topology_recovery.behavior.scaling import fit_scaler
from topology_recovery.behavior.stages import (
    Segmenter,
    assign_stages,
    fit_stages,
    stage_vectors,
    with_stage_merges,
)
from topology_recovery.clustering import diagnostics
from topology_recovery.fits import Arrays


def stage_deviations(method: Segmenter, stages: pl.DataFrame, k: int) -> dict[str, np.ndarray]:
    """Two arrays (stages, variables). `deviations` is each stage's mean, in standard deviations
    from that of all windows. `salience` discounts a variable that the stage rarely observes, so
    that a stage with hardly a reply is not named for the speed of its replies."""
    observed = method.observed()
    center, scale = fit_scaler(observed)
    stage = with_stages(method.variables, stages)["stage"].to_numpy()
    parts = [(observed[stage == n + 1] - center) / scale for n in range(k)]
    deviations = np.array([fit_scaler(part)[0] for part in parts])
    discounts = np.array([_discount(part, observed) for part in parts])
    return {"deviations": deviations, "salience": deviations * discounts}


def _discount(part: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """How often these windows observe each variable, against all windows, and at most 1."""
    seen = np.isfinite(part).sum(axis=0) / max(len(part), 1)
    usual = np.isfinite(observed).mean(axis=0)
    return np.asarray(np.minimum(seen / np.where(usual > 0, usual, 1), 1))


def merged_deviations(
    method: Segmenter, fit: Arrays
) -> tuple[dict[int, np.ndarray], dict[int, np.ndarray]]:
    """The deviations and salience of each remaining stage. For each variable, a merged stage
    weighs its members by the windows that observe it."""
    observed, unmerged = method.observed(), method.stages(with_stage_merges(fit, []))
    index = with_stages(method.variables, unmerged)["stage"].to_numpy() - 1
    sizes = [np.isfinite(observed[index == n]).sum(axis=0) for n in range(len(fit["centroids"]))]
    deviations = merged_centers(fit["deviations"], np.array(sizes), fit["numbers"])
    salience = {
        stage: deviations[stage] * _discount(observed[np.isin(index, own)], observed)
        if len(own) > 1
        else fit["salience"][own[0]]
        for stage, own in members(fit["numbers"]).items()
    }
    return deviations, salience


def fit_described_stages(
    method: Segmenter,
    noise: np.ndarray,
    groups: pl.DataFrame,
    k: int,
    seed: int = 0,
    earlier: Arrays | None = None,
) -> Arrays:
    """All that places and names stages: the noise scale, scalers, centroids and deviations."""
    segments, gaussians = method.segments(noise)
    fit = fit_stages(segments, gaussians, groups, k, seed, earlier)
    staged = assign_stages(segments, gaussians, fit)
    return fit | {"noise": noise} | stage_deviations(method, staged, k)


def describe_stages(method: Segmenter, stages: pl.DataFrame, fit: Arrays) -> pl.DataFrame:
    """One row per stage and variable. Names come from the fit, so they last as long as it does."""
    windows, rows = with_stages(method.variables, stages), []
    deviations, salience = merged_deviations(method, fit)
    names = names_after_merging(fit["salience"], salience, fit["numbers"], method.chosen.all)
    for stage, name in zip(deviations, names, strict=True):
        own, segments = windows.filter(stage=stage), stages.filter(stage=stage)
        rows += [
            {
                "stage": stage,
                "name": name,
                "segments": len(segments),
                "users": segments["user_id"].n_unique(),
                "variable": variable,
                "mean": own[variable].sort().mean(),
                "deviation": deviation,
            }
            for variable, deviation in zip(method.chosen.all, deviations[stage], strict=True)
        ]
    return pl.DataFrame(rows, infer_schema_length=None)


def stage_tables(
    method: Segmenter, fit: Arrays, seed: int
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame, dict[str, Any]]:
    """Under a fit: the stages, their description, the choice of k, and counts of the breaks."""
    staged, (_, gaussians) = method.stages(fit), method.segments(fit["noise"])
    shuffled = replace(method, variables=shuffled_windows(method.variables, seed)).stages(fit)
    breaks = {
        "segments per user": round(len(staged) / staged["user_id"].n_unique(), 2),
        "breaks": staged["supported"].count(),
        "supported breaks": staged["supported"].sum(),
        "users with one": staged.filter("supported")["user_id"].n_unique(),
        "the same with shuffled windows": shuffled.filter("supported")["user_id"].n_unique(),
    }
    choices = diagnostics(stage_vectors(gaussians, fit), "stages", seed)
    return staged, describe_stages(method, staged, fit), choices, breaks
