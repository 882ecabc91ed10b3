"""The temporal holdout's users and features."""

from datetime import datetime

import polars as pl

from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.topology.cohort import cohort_posts
from topology_recovery.assets.topology.embeddings import embeddings
from topology_recovery.assets.topology.spaces import SPACE_SETTINGS, features_task
from topology_recovery.assets.validation.baselines import fit_topics, user_baselines
from topology_recovery.assets.validation.users import USER_PARENTS, read_users
from topology_recovery.resources.warehouse.tables import Table

HOLDOUT_FEATURES = Table(
    "holdout_features",
    "a labelled user, in a space that only earlier users' posts shaped",
    """
    user_id            VARCHAR  The user's pseudonym
    is_test            BOOLEAN  Whether their last post is in the latest twelve months
    loop_persistence   DOUBLE   LP
    flare_index        DOUBLE   FI
    recovery_velocity  DOUBLE   SRV
    topic_entropy      DOUBLE   As in baseline_features
    topic_switch_rate  DOUBLE   As in baseline_features
    topic_divergence   DOUBLE   As in baseline_features
    """,
)


@table_asset(
    HOLDOUT_FEATURES,
    group="validation",
    parents=[embeddings, cohort_posts, *USER_PARENTS],
    settings=[*SPACE_SETTINGS, "validation.topics"],
)
def holdout_features(step: Step) -> Result:
    """Users who last posted before the latest year train; UMAP and the topics see only theirs."""
    from topology_recovery.validation.baselines import TOPIC_SHIFT
    from topology_recovery.validation.classification import require_both_classes

    last_posts = step.query("SELECT user_id, max(created_at) AS last FROM cohort_posts GROUP BY 1")
    latest = last_posts["last"].dt.month_start().dt.truncate("1d").max()
    boundary: datetime = pl.select(pl.lit(latest).dt.offset_by("-11mo")).item()
    users = read_users(step, "Validation").join(last_posts, "user_id")
    users = users.select("user_id", "improved", is_test=pl.col("last") >= boundary)
    earlier = users.filter(~pl.col("is_test"))
    purpose = f"Among users who last posted before {boundary:%Y-%m}, the temporal holdout"
    require_both_classes(earlier["improved"].to_numpy(), purpose)
    purpose = f"Among users who posted from {boundary:%Y-%m} on, the temporal holdout"
    require_both_classes(users.filter("is_test")["improved"].to_numpy(), purpose)
    model_id, posts = step.record(embeddings).facts["model_id"], step.read(embeddings)
    posts = posts.join(users, "user_id", how="semi", maintain_order="left")
    fit_on = posts.join(earlier, "user_id", how="semi")
    topological = features_task(step, "the holdout", model_id, posts, fit_on)()
    topics = user_baselines(step, fit_topics(step, fit_on))[0].select("user_id", *TOPIC_SHIFT)
    features = users.drop("improved").join(topological, "user_id").join(topics, "user_id")
    return Result(
        {HOLDOUT_FEATURES: features.sort("user_id")}, facts={"test from": f"{boundary:%Y-%m}"}
    )
