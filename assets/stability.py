"""How stable the types and stages are."""

import polars as pl

from topology_recovery.assets.node import Result, table_asset
from topology_recovery.assets.stages import SEGMENTER_PARENTS, SEGMENTER_SETTINGS, segmenter, stages
from topology_recovery.assets.step import Step
from topology_recovery.behavior.types import present_sides, standardized_rows
from topology_recovery.resources.tables import Table

CLUSTER_STABILITY = Table(
    "cluster_stability",
    "a fitted type or stage, before any merging",
    """
    clustering    VARCHAR  `proactive`, `reactive` or `stages`
    cluster       VARCHAR  The type or stage
    stability     DOUBLE   Mean Jaccard overlap over 20 bootstrap samples of users
    most_similar  VARCHAR  The cluster most like it: a candidate for merging
    similarity    DOUBLE   The cosine of their centroids
    """,
    public=True,
)


@table_asset(
    CLUSTER_STABILITY,
    group="behavior",
    parents=[stages, *SEGMENTER_PARENTS],
    settings=["study.seed", *SEGMENTER_SETTINGS],
)
def cluster_stability(step: Step) -> Result:
    """Above 0.75 a cluster is stable; below 0.5, other users would not have given it."""
    from topology_recovery.behavior.stability import cluster_stability
    from topology_recovery.behavior.stages import stage_vectors

    method, fit, seed = segmenter(step), step.fit_of(stages).arrays, step.settings.study.seed
    found = {}
    for side in present_sides(method.chosen):
        windows = method.variables.filter(~side.is_empty(method.variables, method.chosen))
        rows, centroids = (
            standardized_rows(windows, method.chosen, side, method.types),
            method.types[f"{side.name}_centroids"],
        )
        labels = [side.label(rank + 1) for rank in range(len(centroids))]
        found[side.name] = cluster_stability(
            rows, windows["user_id"].to_numpy(), centroids, labels, seed
        )
    segments, gaussians = method.segments(fit["noise"])
    labels = [str(number + 1) for number in range(len(fit["centroids"]))]
    found["stages"] = cluster_stability(
        stage_vectors(gaussians, fit),
        segments["user_id"].to_numpy(),
        fit["centroids"],
        labels,
        seed,
    )
    table = pl.concat(rows.with_columns(clustering=pl.lit(name)) for name, rows in found.items())
    return Result(
        {CLUSTER_STABILITY: table}, facts={"least stable": round(min(table["stability"]), 2)}
    )
