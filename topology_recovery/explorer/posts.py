"""The one thing that the explorer reads from the private study, and only with --show-text."""

import polars as pl

from topology_recovery.resources.warehouse.database import open_read_only
from topology_recovery.study import Study


def latest_posts(study: Study, user_id: str) -> pl.DataFrame:
    """A user's last 1,000 posts with text, oldest first."""
    with open_read_only(study.warehouse) as warehouse:
        return warehouse.sql(
            """FROM (SELECT epoch(created_at - min(created_at) OVER ()) / 86400 AS day,
                            community, model_text(text) AS text FROM raw_posts
                     WHERE user_id = ? AND text NOT NULL ORDER BY day DESC LIMIT 1000)
               ORDER BY day""",
            params=[user_id],
        ).pl()
