"""Who the behaviour analysis follows, over which period, and through which posts."""

import polars as pl

from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.ingest.input_loss import refuse_lost_users
from topology_recovery.assets.ingest.lists import (
    exclusions,
    is_bot_sql,
    listed_bots,
    unmatched_consent,
)
from topology_recovery.assets.ingest.posts import raw_posts
from topology_recovery.behavior.groups import GROUPS, assign_groups, destinations
from topology_recovery.behavior.period import Period, busiest_stretch, empty_months
from topology_recovery.behavior.ready_made import read_variables
from topology_recovery.behavior.variables import link_posts
from topology_recovery.digests import file_checksum
from topology_recovery.errors import NotEnoughData, StudyError
from topology_recovery.ingest.tables import column_name
from topology_recovery.privacy import SMALLEST_CELL, people
from topology_recovery.release.manifest import LISTS_MATCH
from topology_recovery.resources.warehouse.tables import Table
from topology_recovery.resources.workspace import Workspace

BEHAVIOR_PERIOD = Table(
    "behavior_period",
    "the period of the behaviour analysis",
    """
    starts_at       TIMESTAMP  Its first moment, in UTC
    ends_at         TIMESTAMP  The first moment after it
    observed_from   TIMESTAMP  Where the files' posts begin within it
    observed_until  TIMESTAMP  Where they end
    """,
)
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
BEHAVIOR_POSTS = Table(
    "behavior_posts",
    "a post that bears on a user's window",
    """
    user_id            VARCHAR  The user whose window it is
    window_index       INTEGER  From 0
    role               VARCHAR  `own`, `other_activity`, `reply` (to them) or `answered` (by them)
    kind               VARCHAR  With post_id, the key into raw_posts
    post_id            VARCHAR  Reddit's id
    first_reply_hours  DOUBLE   For the first reply to a post, how long it took
    """,
)

VARIABLE_SETTINGS = ["behavior.status", "behavior.proactive", "behavior.reactive"]
READY_MADE = Result(notes={"not needed": "The variables are ready-made."})


def variable_names(step: Step) -> tuple[str, list[str] | None, list[str] | None]:
    """The status, proactive and reactive settings, spelled as columns are."""
    behavior = step.settings.behavior
    proactive, reactive = (
        None if names is None else [column_name(name) for name in names]
        for names in (behavior.proactive, behavior.reactive)
    )
    return column_name(behavior.status), proactive, reactive


def variables_checksum(workspace: Workspace) -> str | None:
    if not (name := workspace.settings.behavior.variables):
        return None
    if not (path := workspace.study.locate(name)).is_file():
        raise StudyError(f"behavior.variables names {path}, which is not a file. Correct the path.")
    return file_checksum(path)


def ready_made_state(workspace: Workspace) -> list[object] | None:
    checksum = workspace.once(variables_checksum)
    return [checksum, *workspace.once(exclusions).state] if checksum else None


def ready_made(step: Step) -> tuple[pl.DataFrame, pl.DataFrame]:
    status, proactive, reactive = variable_names(step)
    path = step.workspace.study.locate(str(step.settings.behavior.variables))
    named = [status, *(proactive or ()), *(reactive or ())]
    groups, variables = read_variables(path, step.workspace.pseudonyms, named)
    allowed = step.workspace.once(exclusions).allows
    if (groups := groups.filter(allowed)).is_empty():
        raise StudyError(f"Nobody in {path.name} is in consent.txt and has not been forgotten.")
    return groups, variables.filter(allowed)


def read_period(step: Step) -> Period:
    step.require(behavior_period)
    start, end, first, last = step.read(behavior_period).row(0)
    return Period(start, end, (first, last))


@table_asset(
    BEHAVIOR_PERIOD,
    group="behavior",
    parents=[raw_posts],
    settings=["behavior.year", "behavior.start", "behavior.end", "behavior.variables"],
    needs_first_parent=False,
    checks={
        "covered": "The files reach over the whole period.",
        "no_gaps": "No month within it is missing.",
    },
)
def behavior_period(step: Step) -> Result:
    """By default the latest twelve complete months, so it moves as months are added."""
    behavior = step.settings.behavior
    if behavior.variables:
        return READY_MADE
    step.require(raw_posts)
    extent = "SELECT min(created_at), max(created_at), count(*) FROM raw_posts"
    if behavior.year:
        period = Period.of_year(behavior.year)
    elif behavior.start and behavior.end:
        period = Period.of_days(behavior.start, behavior.end)
    else:
        by_month = step.query(f"{extent} GROUP BY month ORDER BY 1").rows()
        period = Period.latest(*busiest_stretch(by_month))
    within = f"{extent} WHERE created_at >= ? AND created_at < ? GROUP BY month ORDER BY 1"
    if not (months := step.query(within, period.start, period.end).rows()):
        raise NotEnoughData(
            f"No post is from the behaviour period, {period.start:%Y-%m} on. Change behavior.year, "
            "or its start and end."
        )
    first, last = period.covered(months[0][0], months[-1][1]).observed or (period.start, period.end)
    names = [column.name for column in BEHAVIOR_PERIOD.columns]
    gaps = ", ".join(f"{month:%Y-%m}" for month in empty_months([month[0] for month in months]))
    gaps_warning = (
        f"The files hold no post from {gaps}, which will look like silence. Add those months."
    )
    coverage_warning = (
        f"The files cover only {first:%Y-%m} to {months[-1][1]:%Y-%m} of the behaviour period, or "
        "part of that. Windows outside it are left out, and groups may change as posts are added."
    )
    return Result(
        {
            BEHAVIOR_PERIOD: pl.DataFrame(
                [(period.start, period.end, first, last)], names, orient="row"
            )
        },
        warnings={
            "covered": coverage_warning if (first, last) != (period.start, period.end) else None,
            "no_gaps": gaps_warning if gaps else None,
        },
        facts={"from": f"{period.start:%Y-%m-%d}", "before": f"{period.end:%Y-%m-%d}"},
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
        groups, _ = ready_made(step)
        refuse_lost_users(step.workspace, len(groups))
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


@table_asset(
    BEHAVIOR_POSTS,
    group="behavior",
    parents=[behavior_groups, behavior_period, raw_posts],
    settings=["behavior.kinds", "behavior.window_days", "behavior.variables"],
    files=listed_bots,
)
def behavior_posts(step: Step) -> Result:
    """The users' own posts, other people's direct replies to them, and the posts they answered."""
    behavior = step.settings.behavior
    if behavior.variables:
        return READY_MADE
    posts = step.query(
        f"""WITH linked AS (
               SELECT user_id, {is_bot_sql("?")} AS is_bot, kind,
                      post_id, parent_kind, parent_id, created_at FROM raw_posts),
           own AS (FROM linked SEMI JOIN behavior_groups USING (user_id))
           FROM own
           UNION FROM linked AS l SEMI JOIN own ON l.parent_id = own.post_id
           UNION FROM linked AS l SEMI JOIN own ON l.post_id = own.parent_id""",
        step.workspace.once(listed_bots),
    )
    members = step.read(behavior_groups)["user_id"]
    links = link_posts(posts, members, read_period(step), behavior.window_days, behavior.kinds)
    counts = dict(links["role"].value_counts().sort("role").rows())
    return Result({BEHAVIOR_POSTS: links}, facts={"posts by role": counts})
