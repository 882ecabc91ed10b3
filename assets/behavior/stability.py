"""How stable the types and stages are."""

from topology_recovery.assets.behavior.inputs import declared_inputs
from topology_recovery.assets.behavior.stages import SEGMENTER_PARENTS, SEGMENTER_SETTINGS, stages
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
    from topology_recovery.behavior.steps.stages import measure_stability

    table = measure_stability(declared_inputs(step))
    return Result(
        {CLUSTER_STABILITY: table}, facts={"least stable": round(min(table["stability"]), 2)}
    )
