"""Other signs of improvement, set against the self-report labels."""

from typing import Any

import polars as pl

from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.ingest.posts import raw_posts
from topology_recovery.assets.topology.cohort import (
    SCOPE,
    cohort,
    cohort_posts,
    phrases,
    scanned_posts,
)
from topology_recovery.assets.validation.associations import ESTIMATE_LAYOUT
from topology_recovery.assets.validation.labels import improvement_labels
from topology_recovery.digests import file_checksum
from topology_recovery.files import is_present
from topology_recovery.resources.name_lists import is_bot_sql, listed_bots
from topology_recovery.resources.warehouse.tables import Table
from topology_recovery.resources.workspace import Workspace
from topology_recovery.validation.labels import improvement_labels as label_users

PROXIES = Table(
    "proxies",
    "a measure of one proxy for improvement",
    """
    proxy    VARCHAR  `self_reports`, `behavioral`, `annotation` or `negative_controls`
    measure  VARCHAR  What was measured; a kappa is against the self-report label
    users    INTEGER  Users behind it
    """
    + ESTIMATE_LAYOUT,
    public=True,
)
BEHAVIORAL_PROXIES = Table(
    "behavioral_proxies",
    "a cohort user",
    """
    user_id               VARCHAR  The user's pseudonym
    posting_rate_change   DOUBLE   (late - early) / (late + early), over the halves of their span
    response_rate         DOUBLE   Direct replies by other people, per post
    response_rate_change  DOUBLE   Late half less early half
    """,
    public=True,
)


def _private_files(workspace: Workspace) -> list[object]:
    ratings = workspace.study.ratings_file
    checksum = file_checksum(ratings) if is_present(ratings) else None
    return [checksum, workspace.once(phrases), workspace.once(listed_bots)]


@table_asset(
    PROXIES,
    BEHAVIORAL_PROXIES,
    group="validation",
    parents=[improvement_labels, cohort_posts, cohort, raw_posts],
    settings=SCOPE,
    files=_private_files,
)
def proxies(step: Step) -> Result:
    """Posting and response rates; people's ratings and deleted accounts, where you supply them."""
    from topology_recovery.validation.proxies import behavioral_proxies, proxy_table

    posts = step.query(
        f"""SELECT p.user_id, step, day, reports_improvement, count(r.post_id) AS replies
            FROM cohort_posts AS p LEFT JOIN (FROM raw_posts WHERE NOT {is_bot_sql("?")}) AS r
                ON r.parent_id = p.post_id AND r.parent_kind = p.kind
               AND r.user_id IS DISTINCT FROM p.user_id
            GROUP BY ALL""",
        step.workspace.once(listed_bots),
    )
    labels, signs = step.read(improvement_labels), behavioral_proxies(posts)
    table = proxy_table(labels, signs, _annotation(step, posts), _deleted_labels(step))
    return Result({PROXIES: table, BEHAVIORAL_PROXIES: signs})


def _annotation(step: Step, posts: pl.DataFrame) -> list[dict[str, Any]]:
    from topology_recovery.validation.annotation import (
        annotation_agreement,
        rated_users,
        read_ratings,
    )

    if not (path := step.workspace.study.ratings_file).is_file():
        return []
    votes = rated_users(read_ratings(path), posts["user_id"].unique(), step.workspace.pseudonyms)
    votes = votes.drop_nulls("user_id")
    return annotation_agreement(votes, posts) if len(votes) else []


def _deleted_labels(step: Step) -> pl.DataFrame | None:
    batches = [posts.drop("text") for posts in scanned_posts(step, "deleted_accounts")]
    return label_users(pl.concat(batches)) if batches else None
