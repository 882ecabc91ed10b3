"""The posts that bear on each user's windows."""

from topology_recovery.assets.behavior.groups import behavior_groups
from topology_recovery.assets.behavior.period import behavior_period, read_period
from topology_recovery.assets.behavior.ready_made import READY_MADE
from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.ingest.posts import raw_posts
from topology_recovery.behavior.variables import link_posts
from topology_recovery.resources.name_lists import (
    is_bot_sql,
    listed_bots,
)
from topology_recovery.resources.warehouse.tables import Table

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
