"""What the topology has to beat: activity, sentiment and topic shift."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from scipy.spatial.distance import jensenshannon
from scipy.special import entr

ACTIVITY = ("post_count", "span_days", "mean_characters")
SENTIMENT = ("sentiment_mean", "sentiment_sd", "sentiment_trend", "sentiment_change")
TOPIC_SHIFT = ("topic_entropy", "topic_switch_rate", "topic_divergence")
SENTIMENT_CHARACTERS = 5000  # VADER's time grows with the square of a text's length


@cache
def _vader() -> Any:
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    return SentimentIntensityAnalyzer()


def sentiment(texts: Sequence[str]) -> list[float]:
    """VADER's compound score, from -1 to 1."""
    return [_vader().polarity_scores(text[:SENTIMENT_CHARACTERS])["compound"] for text in texts]


def sentiment_features(scores: np.ndarray, days: np.ndarray) -> tuple[float, ...]:
    """Mean, spread, slope per year, and the late half's mean less the early half's."""
    if len(scores) < 2:
        return scores.mean(), np.nan, np.nan, np.nan
    half, time = len(scores) // 2, (days - days.mean()) / 365
    trend = time @ scores / (time @ time) if time.any() else np.nan
    return scores.mean(), scores.std(ddof=1), trend, scores[-half:].mean() - scores[:half].mean()


def topic_features(topics: np.ndarray) -> tuple[float, ...]:
    """Entropy in bits, the share of posts that change topic, and the Jensen-Shannon divergence
    in bits between the early and the late half."""
    if len(topics) < 2:
        return 0.0, np.nan, np.nan
    half, size = len(topics) // 2, topics.max() + 1
    early, late = (np.bincount(part, minlength=size) for part in (topics[:half], topics[-half:]))
    return (
        entr(np.bincount(topics) / len(topics)).sum() / np.log(2),
        np.mean(np.diff(topics) != 0),
        jensenshannon(early, late, base=2) ** 2,
    )


def baseline_features(posts: pl.DataFrame) -> pl.DataFrame:
    """One row per user, from posts with step, day, characters, sentiment and topic."""
    rows = []
    by_user = posts.sort("user_id", "step").group_by("user_id", maintain_order=True)
    columns = by_user.agg(pl.col("characters").mean(), "sentiment", "day", "topic")
    for user_id, characters, scores, days, topics in columns.iter_rows():
        values = (
            characters,
            *sentiment_features(np.array(scores), np.array(days)),
            *topic_features(np.array(topics)),
        )
        rows.append((user_id, *map(float, values)))
    names = ["user_id", "mean_characters", *SENTIMENT, *TOPIC_SHIFT]
    return pl.DataFrame(rows, names, orient="row").fill_nan(None)
