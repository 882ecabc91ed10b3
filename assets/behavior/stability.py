"""How stable the types and stages are."""

from topology_recovery.assets.behavior.stages import (
    SEGMENTER_PARENTS,
    SEGMENTER_SETTINGS,
    segmenter,
    stages,
)
from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.resources.warehouse.tables import Table

CLUSTER_STABILITY = Table(
    "cluster_stability",
    "a type or stage, after any merging",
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
    settings=["study.seed", "behavior.merge_stages", *SEGMENTER_SETTINGS],
)
def cluster_stability(step: Step) -> Result:
    """Above 0.75 a cluster is stable; below 0.5, other users would not have given it."""
    from topology_recovery.behavior.stability import stability_table
    from topology_recovery.behavior.stages import with_stage_merges

    fit = with_stage_merges(step.fit_of(stages).arrays, step.settings.behavior.merge_stages)
    method = segmenter(step)
    table = stability_table(method, method.types, fit, step.settings.study.seed)
    return Result(
        {CLUSTER_STABILITY: table}, facts={"least stable": round(min(table["stability"]), 2)}
    )
