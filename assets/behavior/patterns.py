"""Frequent stage patterns, and how far each can be trusted."""

from topology_recovery.assets.behavior.groups import behavior_groups
from topology_recovery.assets.behavior.inputs import declared_inputs
from topology_recovery.assets.behavior.stages import SEGMENTER_PARENTS, SEGMENTER_SETTINGS, stages
from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.resources.warehouse.tables import Table

PATTERNS = Table(
    "patterns",
    "a frequent pattern",
    """
    pattern                VARCHAR  Successive stages, as in 2-5
    length                 INTEGER  Stages in it
    recovery_users         INTEGER  Users of the recovery group who have it
    deterioration_users    INTEGER  Users of the deterioration group who have it
    recovery_share         DOUBLE   As a share of that group
    deterioration_share    DOUBLE   As a share of that group
    positivity             DOUBLE   Recovery share less deterioration share
    p_value                DOUBLE   Cochran-Mantel-Haenszel, stratified by activity
    q_value                DOUBLE   Benjamini-Hochberg over all frequent patterns
    ratio_before           DOUBLE   Positive over negative weight before it; null with no negative
    ratio_after            DOUBLE   The same after it
    impact                 DOUBLE   Before less after, so positive means worse afterwards
    impact_low             DOUBLE   Lower end of its 95% bootstrap interval
    impact_high            DOUBLE   Upper end
    shuffled_positivity    DOUBLE   Expected if each user's stages came in random order
    order_q_value          DOUBLE   For the difference from that; null for a single stage
    order_matters          BOOLEAN  Whether that q-value is under 0.05
    first_half_positivity  DOUBLE   From segmenting the first half alone
    first_half_q_value     DOUBLE   Its q-value
    new_crisis_positivity  DOUBLE   Without users in a crisis community in the first half
    new_crisis_q_value     DOUBLE   Its q-value
    """,
    public=True,
)
PATTERN_FLOWS = Table(
    "pattern_flows",
    "a link between frequent patterns, with users aligned on their first occurrence of one",
    """
    pattern   VARCHAR  The pattern aligned on, which is at position 0
    group     VARCHAR  `recovery` or `deterioration`
    position  INTEGER  Of the source; the target is at the next
    source    VARCHAR  A frequent pattern
    target    VARCHAR  The frequent pattern that follows it
    users     INTEGER  Users with this link
    """,
    public=True,
)


@table_asset(
    PATTERNS,
    PATTERN_FLOWS,
    group="behavior",
    parents=[stages, behavior_groups, *SEGMENTER_PARENTS],
    settings=["study.seed", "behavior.min_support", "behavior.merge_stages", *SEGMENTER_SETTINGS],
)
def patterns(step: Step) -> Result:
    """Runs of stages, compared between the recovery and deterioration groups."""
    from topology_recovery.behavior.steps.patterns import (
        checked_patterns,
        count_significant,
        trace_flows,
    )

    inputs = declared_inputs(step)
    return Result(
        {PATTERNS: checked_patterns(inputs), PATTERN_FLOWS: trace_flows(inputs)},
        facts=count_significant(inputs),
    )
