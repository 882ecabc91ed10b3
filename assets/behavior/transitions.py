"""Passing from one stage to another: how often, and what changes."""

from topology_recovery.assets.behavior.groups import behavior_groups
from topology_recovery.assets.behavior.inputs import declared_inputs
from topology_recovery.assets.behavior.posts import behavior_posts
from topology_recovery.assets.behavior.sequences import behavior_variables
from topology_recovery.assets.behavior.stages import stages
from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.ingest.posts import raw_posts
from topology_recovery.resources.warehouse.tables import Rows, Table

STAGE_TRANSITIONS = Table(
    "stage_transitions",
    "a pair of successive stages within a group",
    """
    group        VARCHAR  `recovery`, `steady` or `deterioration`
    from_stage   INTEGER  Before the break
    to_stage     INTEGER  After it
    transitions  INTEGER  Such breaks
    users        INTEGER  Users with one
    rate         DOUBLE   Share of the group's departures from from_stage
    """,
    public=True,
)
TRIGGER_VARIABLES = Table(
    "trigger_variables",
    "a variable's change across a change of stage",
    """
    from_stage  INTEGER  Before the break
    to_stage    INTEGER  After it
    variable    VARCHAR  A behaviour variable
    users       INTEGER  Users with a value on both sides
    change      DOUBLE   Two windows after less two before, in standard deviations
    low         DOUBLE   Lower end of the 95% interval
    high        DOUBLE   Upper end
    """,
    public=True,
)
TRIGGER_TERMS = Table(
    "trigger_terms",
    "a word that rises or falls across a change of stage, used there by at least 20 people",
    """
    from_stage    INTEGER  Before the break
    to_stage      INTEGER  After it
    term          VARCHAR  The word
    users         INTEGER  Users who wrote it on either side
    users_before  INTEGER  In the two windows before
    users_after   INTEGER  In the two windows after
    log_odds      DOUBLE   Of its share of the words after, against before
    z             DOUBLE   That over its standard error, not corrected for the number of words
    """,
    public=True,
)


@table_asset(
    STAGE_TRANSITIONS,
    TRIGGER_VARIABLES,
    TRIGGER_TERMS,
    group="behavior",
    parents=[stages, behavior_groups, behavior_variables, behavior_posts, raw_posts],
)
def stage_transitions(step: Step) -> Result:
    """Transition rates, and the variables and words that change most at each transition."""
    from topology_recovery.behavior.steps.patterns import count_transitions, measure_triggers
    from topology_recovery.behavior.triggers import term_triggers

    inputs = declared_inputs(step)
    tables: dict[Table, Rows] = {
        STAGE_TRANSITIONS: count_transitions(inputs),
        TRIGGER_VARIABLES: measure_triggers(inputs),
    }
    own = """FROM behavior_posts AS b JOIN raw_posts USING (kind, post_id)
             WHERE role = 'own' AND text NOT NULL"""
    if step.query(f"SELECT count(*) {own}").item():
        posts = step.stream(
            step.sql(f"SELECT b.user_id, window_index, text {own}"), "Counting words"
        )
        tables[TRIGGER_TERMS] = term_triggers(inputs.table("stages"), posts)
    return Result(tables)
