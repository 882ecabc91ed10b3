"""Who is in the topology cohort (section 3.1 of The Topology of Recovery)."""

from collections.abc import Iterable

import polars as pl

LANGUAGE_SAMPLE_POSTS = 20
LANGUAGE_SAMPLE_CHARACTERS = 400
LATER_DELETED = "account later deleted"
NOT_ENGLISH = "not mainly English"


def activity_rules(min_posts: int, min_span_days: float) -> dict[str, pl.Expr]:
    """Reasons to leave an author out, in the order in which they are applied.

    The columns are `is_bot`, and `post_count` and `span_days` over posts with text.
    """
    return {
        "bot": pl.col("is_bot"),
        f"under {min_posts} posts with text": pl.col("post_count") < min_posts,
        f"under {min_span_days:g} days from first to last post": (
            pl.col("span_days") < min_span_days
        ),
    }


def apply_rules(
    people: pl.DataFrame, rules: dict[str, pl.Expr]
) -> tuple[pl.DataFrame, dict[str, int]]:
    """Those whom no rule removes, and how many each rule removed."""
    removed = {}
    for reason, applies in rules.items():
        kept = people.filter(~applies)
        removed[reason] = len(people) - len(kept)
        people = kept
    return people, removed


def english_characters(texts: Iterable[str]) -> list[float]:
    """Each text's length, negative unless it is in English.

    Counting characters keeps "lol" and other posts too short to identify from outvoting the rest.
    """
    from py3langid import classify

    return [len(text) * (1.0 if classify(text)[0] == "en" else -1.0) for text in texts]
