"""From trajectories and their diagrams to a row of measures for each user."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from topology_recovery.progress import Advance
from topology_recovery.topology.archetypes import vignettes, with_archetypes
from topology_recovery.topology.features import FEATURES, MEASURES, Journey, Measure
from topology_recovery.topology.trajectories import each_trajectory


def _why_flat(points: np.ndarray) -> str:
    if len(np.unique(points, axis=0)) < 4:
        return "fewer than four distinct points"
    return "points lie in a plane"


def measure_journeys(
    journeys: Iterable[Journey], measures: Sequence[Measure], advance: Advance = lambda _: None
) -> pl.DataFrame:
    """A row per user: each measure's mean over the seeds, and the SD of the paper's three.

    `measures` includes those three. `advance` is told of points done.
    """
    computed = {measure.name: measure.compute for measure in measures if measure.compute}
    rows = []
    for journey in journeys:
        values = {name: float(compute(journey)) for name, compute in computed.items()}
        reason = _why_flat(journey.points) if np.isnan(values["flare_index"]) else None
        rows.append((journey.user_id, len(journey.points), reason, *values.values()))
        advance(len(journey.points))
    schema = {"user_id": pl.String, "point_count": pl.Int64, "flare_null_reason": pl.String}
    by_seed = pl.DataFrame(rows, schema | dict.fromkeys(computed, pl.Float64), orient="row")
    return (
        by_seed.fill_nan(None)
        .group_by("user_id", maintain_order=True)
        .agg(
            pl.col("point_count").first(),
            # Sorted, since Polars otherwise adds in varying order, which changes the last digit.
            pl.col(list(computed)).sort().mean(),
            pl.col(FEATURES).sort().std().name.suffix("_sd"),
            pl.when(pl.col("flare_index").count() == 0).then(pl.col("flare_null_reason").first()),
        )
    )


def trajectory_features(
    trajectories: pl.DataFrame,
    diagrams: pl.DataFrame,
    measures: Sequence[Measure] = MEASURES,
    advance: Advance = lambda _: None,
) -> pl.DataFrame:
    """The measures that depend on nobody else, so any part of the cohort can be given."""
    bars = diagrams.filter(dimension=1).group_by("user_id", "seed").agg("birth", "death")
    loops = {(user, seed): np.array(ends).T for user, seed, *ends in bars.rows()}
    journeys = (
        Journey(user_id, points, days, loops.get((user_id, seed), np.empty((0, 2))))
        for user_id, seed, points, days in each_trajectory(trajectories)
    )
    return measure_journeys(journeys, measures, advance)


def cohort_features(own_features: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`topological_features` and `vignettes`, from the whole cohort's `trajectory_features`."""
    features = with_archetypes(own_features)
    return features, vignettes(features)
