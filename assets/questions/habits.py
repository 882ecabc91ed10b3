"""Where and how each person posts."""

from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.ingest.posts import raw_posts
from topology_recovery.assets.topology.cohort import cohort_posts
from topology_recovery.ingest.pseudonyms import ANY_PROFILE, ANY_PSEUDONYM
from topology_recovery.privacy import SMALLEST_CELL
from topology_recovery.resources.warehouse.tables import Table

POSTING_HABITS = Table(
    "posting_habits",
    "a cohort user",
    """
    user_id           VARCHAR  The user's pseudonym
    main_community    VARCHAR  Where they post most, in lower case; null if under five users do
    submission_share  DOUBLE   Of their posts; the rest are comments
    """,
    public=True,
)


@table_asset(POSTING_HABITS, group="questions", parents=[cohort_posts, raw_posts])
def posting_habits(step: Step) -> Result:
    """Of two communities with as many of a user's posts, the one where they posted first counts."""
    habits = step.sql(
        """SELECT user_id, submission_share,
                  if(count(*) OVER (PARTITION BY main) >= ?, main, NULL) AS main_community
           FROM (SELECT user_id, sum(submissions) / sum(posts) AS submission_share,
                        first(name ORDER BY name IS NULL, posts DESC, since, name) AS main
                 FROM (SELECT own.user_id, regexp_replace(lower(community), ?, ?) AS name,
                              count(*) AS posts, min(own.created_at) AS since,
                              count(*) FILTER (kind = 'submission') AS submissions
                       FROM cohort_posts AS own JOIN raw_posts USING (kind, post_id) GROUP BY ALL)
                 GROUP BY user_id)
           ORDER BY user_id""",
        SMALLEST_CELL,
        ANY_PSEUDONYM,
        ANY_PROFILE,
    )
    return Result({POSTING_HABITS: habits})
