"""The features that the topology is compared with."""

import polars as pl

from topology_recovery.assets.cohort import cohort_posts
from topology_recovery.assets.embeddings import COHORT_TEXTS, embeddings
from topology_recovery.assets.node import Result, table_asset
from topology_recovery.assets.projection import load_vectors, sample_texts
from topology_recovery.assets.step import Arrays, Step
from topology_recovery.clustering import assign, k_means
from topology_recovery.errors import NotEnoughData
from topology_recovery.resources import checkpoints
from topology_recovery.resources.tables import Table

TOPIC_SAMPLE = 20_000
SENTIMENT_MODEL = "vader"

BASELINE_FEATURES = Table(
    "baseline_features",
    "a cohort user",
    """
    user_id            VARCHAR  The user's pseudonym
    mean_characters    DOUBLE   Mean length of their posts
    sentiment_mean     DOUBLE   Of VADER's compound score
    sentiment_sd       DOUBLE   Its standard deviation
    sentiment_trend    DOUBLE   Its slope per year
    sentiment_change   DOUBLE   Late half less early half
    topic_entropy      DOUBLE   Of their posts' topics, in bits
    topic_switch_rate  DOUBLE   Share of posts on another topic than the one before
    topic_divergence   DOUBLE   Jensen-Shannon, in bits, between the early and late half
    """,
    public=True,
)


@table_asset(
    BASELINE_FEATURES,
    group="validation",
    parents=[embeddings, cohort_posts],
    settings=["study.seed", "validation.topics", "topology.freeze_at_texts"],
)
def baseline_features(step: Step) -> Result:
    """Sentiment and topic shift, from the same text as the trajectories."""
    from topology_recovery.validation.baselines import baseline_features, sentiment

    settings, facts = step.settings, step.record(embeddings).facts
    if not facts["distinct texts"]:
        raise NotEnoughData("Withholding the label text left no post to read.")

    def fit_topics() -> Arrays:
        vectors = load_vectors(step, sample_texts(step, TOPIC_SAMPLE))
        topics, seed = settings.validation.topics, settings.study.seed
        return {"centroids": k_means(vectors, topics, seed, "texts", starts=1)}

    fit = step.fit(fit_topics, freeze=facts["distinct texts"] >= settings.topology.freeze_at_texts)
    texts = step.sql("SELECT DISTINCT text_hash FROM embeddings")
    topics = pl.concat(
        rows.with_columns(topic=assign(vectors, fit.arrays["centroids"]))
        for rows, vectors in checkpoints.vectors(step.warehouse, facts["model_id"], texts, "Topics")
    )

    def start() -> tuple[checkpoints.Compute, int]:
        return lambda batches: (
            pl.DataFrame({"score": sentiment(b["text"])}) for b in batches
        ), 8192

    wanted = step.sql(COHORT_TEXTS)
    checkpoints.fill(step.warehouse, "cache.scores", SENTIMENT_MODEL, wanted, start, "Sentiment of")
    posts = step.query(
        """SELECT user_id, step, day, text_hash, length(text) AS characters, score AS sentiment
           FROM cohort_posts JOIN cache.scores ON text_hash = hash_text(text) AND model_id = ?""",
        SENTIMENT_MODEL,
    )
    return Result({BASELINE_FEATURES: baseline_features(posts.join(topics, "text_hash"))})
