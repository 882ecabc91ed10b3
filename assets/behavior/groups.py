"""Who the behaviour analysis follows, and in which group."""

import polars as pl

from topology_recovery.assets.behavior.period import behavior_period, read_period
from topology_recovery.assets.behavior.ready_made import (
    VARIABLE_SETTINGS,
    ready_made,
)
from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.ingest.posts import raw_posts
from topology_recovery.behavior.groups import GROUPS, assign_groups, destinations
from topology_recovery.behavior.period import Period
from topology_recovery.errors import NotEnoughData
from topology_recovery.privacy import SMALLEST_CELL, people
from topology_recovery.release.manifest import LISTS_MATCH
from topology_recovery.resources.input_files import ready_made_state, variables_checksum
from topology_recovery.resources.name_lists import (
    is_bot_sql,
    listed_bots,
    unmatched_consent,
)
from topology_recovery.resources.warehouse.input_loss import refuse_lost_variables
from topology_recovery.resources.warehouse.tables import Table

BEHAVIOR_GROUPS = Table(
    "behavior_groups",
    "a user in the behaviour analysis",
    """
    user_id       VARCHAR  The user's pseudonym
    group         VARCHAR  `recovery`, `steady` or `deterioration`
    post_count    DOUBLE   Posts in the period
    early_crisis  BOOLEAN  Whether they posted in a crisis community in the first half too
    """,
    public=True,
)
GROUP_FLOW = Table(
    "group_flow",
    "a rule of the behaviour groups, in the order applied",
    """
    rule     VARCHAR  Why authors were left out
    removed  INTEGER  Authors that it removed
    """,
    public=True,
)
RECOVERY_DESTINATIONS = Table(
    "recovery_destinations",
    "a community where at least five of the recovery group posted in the second half",
    """
    community  VARCHAR  In lower case; `u_someone` stands for all profile pages
    users      INTEGER  Users of the group who posted there
    """,
    public=True,
)


@table_asset(
    BEHAVIOR_GROUPS,
    GROUP_FLOW,
    RECOVERY_DESTINATIONS,
    group="behavior",
    parents=[behavior_period, raw_posts],
    settings=[
        "communities.support",
        "communities.crisis",
        "behavior.kinds",
        "behavior.min_posts_per_month",
        "behavior.variables",
        *VARIABLE_SETTINGS,
    ],
    files=lambda workspace: [workspace.once(listed_bots), workspace.once(ready_made_state)],
    checks={LISTS_MATCH: "Each line of consent.txt matches a user of the ready-made variables."},
)
def behavior_groups(step: Step) -> Result:
    """Active in a support community in the first half; grouped by where they post in the second."""
    behavior, communities = step.settings.behavior, step.settings.communities
    if behavior.variables:
        groups, variables = ready_made(step)
        refuse_lost_variables(step.workspace, groups["user_id"], len(variables))
        checksum = step.workspace.once(variables_checksum)
        return Result(
            {BEHAVIOR_GROUPS: groups},
            facts=_sizes(groups) | {"variables file": checksum},
            warnings={
                LISTS_MATCH: unmatched_consent(step.workspace, groups["user_id"], "the variables")
            },
        )
    period = read_period(step)
    posts = step.query(
        f"""WITH counted AS (
               SELECT user_id, {is_bot_sql("?")} AS is_bot,
                      lower(community) AS community, created_at FROM raw_posts
               WHERE created_at >= ? AND created_at < ? AND kind IN ? AND user_id IS NOT NULL)
           FROM counted SEMI JOIN (FROM counted WHERE community IN ?::VARCHAR[]) USING (user_id)""",
        step.workspace.once(listed_bots),
        period.start,
        period.end,
        behavior.kinds,
        communities.support,
    )
    if posts.is_empty():
        raise NotEnoughData(_no_support_posts(step, period))
    groups, removed = assign_groups(
        posts, period, communities.support, communities.crisis, behavior.min_posts_per_month
    )
    reasons = "; ".join(f"{rule}: {people(count)}" for rule, count in removed.items() if count)
    visited = destinations(posts, groups, period).filter(pl.col("users") >= SMALLEST_CELL)
    return Result(
        {
            BEHAVIOR_GROUPS: groups,
            GROUP_FLOW: pl.DataFrame({"rule": list(removed), "removed": list(removed.values())}),
            RECOVERY_DESTINATIONS: visited,
        },
        shortfall=None if len(groups) else f"Nobody qualifies for a behaviour group ({reasons}).",
        facts=_sizes(groups)
        | {"users removed": removed, "early crisis": groups["early_crisis"].sum()},
    )


def _sizes(groups: pl.DataFrame) -> dict[str, object]:
    return {"users": {name: (groups["group"] == name).sum() for name in GROUPS}}


def _no_support_posts(step: Step, period: Period) -> str:
    largest = step.query(
        """SELECT community FROM raw_posts
           WHERE created_at >= ? AND created_at < ? AND NOT starts_with(community, 'u_')
           GROUP BY 1 HAVING count(DISTINCT user_id) >= ? ORDER BY count(*) DESC, 1 LIMIT 8""",
        period.start,
        period.end,
        SMALLEST_CELL,
    )["community"]
    return (
        f"No post of the behaviour period ({period.start:%Y-%m} on) is in a support community. "
        + (
            f"Set communities.support; the largest in the period are {', '.join(largest)}."
            if len(largest)
            else "Check communities.support and behavior.year."
        )
    )
