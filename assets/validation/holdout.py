"""The temporal holdout's users and features."""

from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.topology.cohort import cohort_posts
from topology_recovery.assets.topology.embeddings import embeddings
from topology_recovery.assets.topology.features import measure_columns
from topology_recovery.assets.topology.spaces import SPACE_SETTINGS, features_task
from topology_recovery.assets.validation.baselines import fit_topics, user_baselines
from topology_recovery.assets.validation.users import USER_PARENTS, read_users
from topology_recovery.resources.warehouse.tables import Table
from topology_recovery.topology.features import PAPER_MEASURES

HOLDOUT_FEATURES = Table(
    "holdout_features",
    "a labelled user, in a space that only earlier users' posts shaped",
    f"""
    user_id            VARCHAR  The user's pseudonym
    is_test            BOOLEAN  Whether their last post is in the latest twelve months
    {measure_columns(PAPER_MEASURES)}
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
    from topology_recovery.validation.holdout import temporal_split

    last_posts = step.query("SELECT user_id, max(created_at) AS last FROM cohort_posts GROUP BY 1")
    users, month = temporal_split(read_users(step, "Validation"), last_posts)
    model_id, posts = step.record(embeddings).facts["model_id"], step.read(embeddings)
    posts = posts.join(users, "user_id", how="semi", maintain_order="left")
    fit_on = posts.join(users.filter(is_test=False), "user_id", how="semi")
    topological = features_task(step, "the holdout", model_id, posts, fit_on)()
    topics = user_baselines(step, fit_topics(step, fit_on))[0].select("user_id", *TOPIC_SHIFT)
    features = users.join(topological, "user_id").join(topics, "user_id")
    return Result({HOLDOUT_FEATURES: features.sort("user_id")}, facts={"test from": month})
