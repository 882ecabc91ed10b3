"""The features that the topology is compared with."""

import numpy as np
import polars as pl

from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.topology.cohort import cohort_posts
from topology_recovery.assets.topology.embeddings import COHORT_TEXTS, embeddings
from topology_recovery.assets.topology.spaces import load_vectors, sample_texts, stream_vectors
from topology_recovery.clustering import assign, k_means
from topology_recovery.errors import NotEnoughData
from topology_recovery.resources.warehouse import checkpoints
from topology_recovery.resources.warehouse.tables import Table
from topology_recovery.versions import cache_key

TOPIC_SAMPLE = 20_000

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
USER_EMBEDDINGS = Table(
    "user_embeddings",
    "a cohort user",
    """
    user_id         VARCHAR  The user's pseudonym
    mean_embedding  FLOAT[]  Over their posts
    """,
)


def _sentiment_id() -> str:
    return cache_key("sentiment", "vader")


def fit_topics(step: Step, posts: pl.DataFrame) -> np.ndarray:
    vectors = load_vectors(
        step, step.record(embeddings).facts["model_id"], sample_texts(posts, TOPIC_SAMPLE)
    )
    return k_means(
        vectors, step.settings.validation.topics, step.settings.study.seed, "texts", starts=1
    )


def user_baselines(step: Step, centroids: np.ndarray) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each user's baseline features and mean embedding, from one pass over the vectors."""
    from topology_recovery.validation.baselines import baseline_features

    posts = step.query(
        """SELECT user_id, step, day, text_hash, length(text) AS characters, score AS sentiment
           FROM cohort_posts JOIN cache.scores ON text_hash = hash_text(text) AND model_id = ?
           ORDER BY user_id, step""",
        _sentiment_id(),
    )
    user = posts["user_id"].rle_id().to_numpy()
    topics, sums = np.empty(len(posts), int), np.zeros((user[-1] + 1, centroids.shape[1]))
    model_id, hashes = step.record(embeddings).facts["model_id"], posts["text_hash"].to_numpy()
    for places, vectors in stream_vectors(step, model_id, hashes, "Finding topics"):
        topics[places] = assign(vectors, centroids)
        np.add.at(sums, user[places], vectors.astype(np.float64))
    features = baseline_features(posts.with_columns(topic=topics))
    means = (sums / np.bincount(user)[:, None]).astype(np.float32)
    return features, features.select("user_id", mean_embedding=means)


@table_asset(
    BASELINE_FEATURES,
    USER_EMBEDDINGS,
    group="validation",
    parents=[embeddings, cohort_posts],
    settings=["study.seed", "validation.topics", "topology.freeze_at_texts"],
    fitted=True,
)
def baseline_features(step: Step) -> Result:
    """Sentiment and topic shift, from the same text as the trajectories."""
    from topology_recovery.validation.baselines import sentiment

    if not (texts := step.record(embeddings).facts["distinct texts"]):
        raise NotEnoughData("Withholding the label text left no post to read.")
    fit = step.fit(
        lambda _: {"centroids": fit_topics(step, step.read(embeddings))},
        size=texts,
        freeze_at=step.settings.topology.freeze_at_texts,
    )
    wanted = step.sql(COHORT_TEXTS)
    checkpoints.fill_scores(step.warehouse, _sentiment_id(), wanted, sentiment, "Sentiment of")
    features, means = user_baselines(step, fit.arrays["centroids"])
    return Result({BASELINE_FEATURES: features, USER_EMBEDDINGS: means})
