"""From sequences to stages, their descriptions, and the stability of types and stages."""

from typing import Any

import numpy as np
import polars as pl

from topology_recovery.behavior.merging import members, merged_centers
from topology_recovery.behavior.naming import names_after_merging
from topology_recovery.behavior.pattern_checks import shuffled_windows
from topology_recovery.behavior.profiles import stage_profiles, with_stages
from topology_recovery.behavior.scaling import fit_scaler
from topology_recovery.behavior.stability import cluster_stability
from topology_recovery.behavior.stages import (
    Segmenter,
    assign_stages,
    fit_stages,
    stage_vectors,
    with_stage_merges,
)
from topology_recovery.behavior.steps.inputs import Inputs, variables_of
from topology_recovery.behavior.steps.types import clustered_windows, type_fit_of
from topology_recovery.clustering import diagnostics
from topology_recovery.fits import Arrays


def segmenter_of(inputs: Inputs) -> Segmenter:
    return Segmenter(
        *variables_of(inputs),
        type_fit_of(inputs),
        inputs.settings["behavior.segmentation"],
        inputs.settings["behavior.windows_per_break"],
        inputs.segment_cache,
    )


def stage_fit_of(inputs: Inputs) -> Arrays:
    return with_stage_merges(inputs.fit("stages"), inputs.settings["behavior.merge_stages"])


def fit_stage_clusters(inputs: Inputs, earlier: Arrays | None = None) -> Arrays:
    """All that places and names stages: the noise scale, scalers, centroids and deviations."""
    k, seed = inputs.settings["behavior.stages"], inputs.settings["study.seed"]
    segmenter = segmenter_of(inputs)
    noise = segmenter.noise()
    segments, gaussians = segmenter.segments(noise)
    fit = fit_stages(segments, gaussians, inputs.table("behavior_groups"), k, seed, earlier)
    staged = assign_stages(segments, gaussians, fit)
    return fit | {"noise": noise} | _deviations(segmenter, staged, k)


def label_segments(inputs: Inputs) -> pl.DataFrame:
    return segmenter_of(inputs).stages(stage_fit_of(inputs)).cast({"stage": pl.Int32})


def shuffled_stages(inputs: Inputs) -> pl.DataFrame:
    """The stages that remain when each user's windows come in a random order."""
    segmenter = segmenter_of(inputs)
    shuffled = shuffled_windows(segmenter.variables, inputs.settings["study.seed"])
    return segmenter.with_variables(shuffled).stages(stage_fit_of(inputs))


def count_breaks(inputs: Inputs) -> dict[str, Any]:
    stages, shuffled = label_segments(inputs), shuffled_stages(inputs)
    return {
        "segments per user": round(len(stages) / stages["user_id"].n_unique(), 2),
        "breaks": stages["supported"].count(),
        "supported breaks": stages["supported"].sum(),
        "users with one": stages.filter("supported")["user_id"].n_unique(),
        "the same with shuffled windows": shuffled.filter("supported")["user_id"].n_unique(),
    }


def describe_stages(inputs: Inputs) -> pl.DataFrame:
    """One row per stage and variable. Names come from the fit, so they last as long as it does."""
    segmenter, fit, stages = segmenter_of(inputs), stage_fit_of(inputs), label_segments(inputs)
    windows, variable_names = with_stages(segmenter.variables, stages), segmenter.variable_set.all
    deviations, salience = _merged_deviations(segmenter, fit)
    names = names_after_merging(fit["salience"], salience, fit["numbers"], variable_names)
    rows = []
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
            for variable, deviation in zip(variable_names, deviations[stage], strict=True)
        ]
    return pl.DataFrame(rows, infer_schema_length=None)


def diagnose_stages(inputs: Inputs) -> pl.DataFrame:
    rows, _ = _clustered_segments(inputs)
    return diagnostics(rows, "stages", inputs.settings["study.seed"])


def profile_stages(inputs: Inputs) -> pl.DataFrame:
    segmenter = segmenter_of(inputs)
    sequences, stages = inputs.table("behavior_sequences"), inputs.table("stages")
    return stage_profiles(sequences, segmenter.events(), stages, segmenter.variable_set.status)


def measure_stability(inputs: Inputs) -> pl.DataFrame:
    """Of each side's types and of the stages, after any merging."""
    type_fit, stage_fit = type_fit_of(inputs), stage_fit_of(inputs)
    seed, tables = inputs.settings["study.seed"], {}
    for side, rows, users in clustered_windows(inputs):
        centroids, numbers = type_fit[f"{side.name}_centroids"], type_fit[f"{side.name}_numbers"]
        labels = [side.label(rank + 1) for rank in range(len(centroids))]
        tables[side.name] = cluster_stability(rows, users, centroids, labels, seed, numbers)
    rows, users = _clustered_segments(inputs)
    centroids, numbers = stage_fit["centroids"], stage_fit["numbers"]
    labels = [str(number + 1) for number in range(len(centroids))]
    tables["stages"] = cluster_stability(rows, users, centroids, labels, seed, numbers)
    return pl.concat(table.with_columns(clustering=pl.lit(name)) for name, table in tables.items())


def _clustered_segments(inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
    """Each segment's vector, and its user."""
    fit = inputs.fit("stages")
    segments, gaussians = segmenter_of(inputs).segments(fit["noise"])
    return stage_vectors(gaussians, fit), segments["user_id"].to_numpy()


def _deviations(segmenter: Segmenter, stages: pl.DataFrame, k: int) -> dict[str, np.ndarray]:
    """Two arrays (stages, variables). `deviations` is each stage's mean, in standard deviations
    from that of all windows. `salience` discounts a variable that the stage rarely observes, so
    that a stage with hardly a reply is not named for the speed of its replies."""
    observed = segmenter.observed()
    center, scale = fit_scaler(observed)
    stage = with_stages(segmenter.variables, stages)["stage"].to_numpy()
    parts = [(observed[stage == n + 1] - center) / scale for n in range(k)]
    deviations = np.array([fit_scaler(part)[0] for part in parts])
    discounts = np.array([_discount(part, observed) for part in parts])
    return {"deviations": deviations, "salience": deviations * discounts}


def _discount(part: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """How often these windows observe each variable, against all windows, and at most 1."""
    seen = np.isfinite(part).sum(axis=0) / max(len(part), 1)
    usual = np.isfinite(observed).mean(axis=0)
    return np.asarray(np.minimum(seen / np.where(usual > 0, usual, 1), 1))


def _merged_deviations(
    segmenter: Segmenter, fit: Arrays
) -> tuple[dict[int, np.ndarray], dict[int, np.ndarray]]:
    """The deviations and salience of each remaining stage. For each variable, a merged stage
    weighs its members by the windows that observe it."""
    observed, unmerged = segmenter.observed(), segmenter.stages(with_stage_merges(fit, []))
    index = with_stages(segmenter.variables, unmerged)["stage"].to_numpy() - 1
    sizes = [np.isfinite(observed[index == n]).sum(axis=0) for n in range(len(fit["centroids"]))]
    deviations = merged_centers(fit["deviations"], np.array(sizes), fit["numbers"])
    salience = {
        stage: deviations[stage] * _discount(observed[np.isin(index, own)], observed)
        if len(own) > 1
        else fit["salience"][own[0]]
        for stage, own in members(fit["numbers"]).items()
    }
    return deviations, salience
