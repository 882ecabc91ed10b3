"""Who reports improvement."""

from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.topology.cohort import cohort_posts
from topology_recovery.resources.warehouse.tables import Table
from topology_recovery.validation.labels import improvement_labels as label_users

IMPROVEMENT_LABELS = Table(
    "improvement_labels",
    "a cohort user",
    """
    user_id        VARCHAR  The user's pseudonym
    label          VARCHAR  `improved`, `not_improved` or `excluded`
    early_reports  INTEGER  Self-reports in the first fifth of their posts
    late_reports   INTEGER  Self-reports in the last fifth
    """,
    public=True,
)


@table_asset(IMPROVEMENT_LABELS, group="validation", parents=[cohort_posts])
def improvement_labels(step: Step) -> Result:
    """Improved: a first-person self-report in their last fifth of posts and none in the first."""
    labels = label_users(step.query("SELECT user_id, step, reports_improvement FROM cohort_posts"))
    counts = labels["label"].value_counts().sort("label")
    return Result({IMPROVEMENT_LABELS: labels}, facts={"users": dict(counts.rows())})
