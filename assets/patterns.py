"""Frequent stage patterns."""

from topology_recovery.assets.groups import behavior_groups
from topology_recovery.assets.node import Result, table_asset
from topology_recovery.assets.stages import stages
from topology_recovery.assets.step import Step
from topology_recovery.resources.tables import Table

PATTERNS = Table(
    "patterns",
    "a frequent pattern",
    """
    pattern              VARCHAR  Successive stages, as in 2-5
    length               INTEGER  Stages in it
    recovery_users       INTEGER  Users of the recovery group who have it
    deterioration_users  INTEGER  Users of the deterioration group who have it
    recovery_share       DOUBLE   As a share of that group
    deterioration_share  DOUBLE   As a share of that group
    positivity           DOUBLE   Recovery share less deterioration share
    p_value              DOUBLE   Cochran-Mantel-Haenszel, stratified by activity
    q_value              DOUBLE   Benjamini-Hochberg over all frequent patterns
    ratio_before         DOUBLE   Positive over negative weight before it; null without any negative
    ratio_after          DOUBLE   The same after it
    impact               DOUBLE   Before less after, so positive means worse afterwards
    """,
    public=True,
)


@table_asset(
    PATTERNS, group="behavior", parents=[stages, behavior_groups], settings=["behavior.min_support"]
)
def patterns(step: Step) -> Result:
    """Runs of stages, compared between the recovery and deterioration groups."""
    from topology_recovery.behavior.patterns import Comparison, mine_patterns

    comparison = Comparison.of(step.read(stages), step.read(behavior_groups))
    found = mine_patterns(comparison, step.settings.behavior.min_support)
    return Result({PATTERNS: found}, facts={"with q under 0.05": (found["q_value"] < 0.05).sum()})
