"""What changes as people pass from one stage to another. It shows no cause."""

from collections.abc import Iterable

import polars as pl
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from topology_recovery.behavior.flows import transitions
from topology_recovery.behavior.variables import KEYS, VariableSet

WINDOWS_EACH_SIDE = 2  # the shortest segment, so no window of a third stage is counted
TERM_USERS = 20
TERMS_KEPT = 10
_MOVE = ["from_stage", "to_stage"]
_CONTRACTIONS = ("don't", "it's", "i'm", "i've", "can't", "that's", "didn't")
_STOP_WORDS = [*ENGLISH_STOP_WORDS, *_CONTRACTIONS, "just"]


def _around_breaks(stages: pl.DataFrame) -> pl.DataFrame:
    """The windows on each side of each change of stage."""
    offsets = pl.DataFrame({"offset": range(-WINDOWS_EACH_SIDE, WINDOWS_EACH_SIDE)})
    return (
        transitions(stages)
        .filter(pl.col("from_stage") != pl.col("to_stage"))
        .join(offsets, how="cross")
        .select(
            "user_id",
            *_MOVE,
            after=pl.col("offset") >= 0,
            window_index=pl.col("window_index") + pl.col("offset"),
        )
    )


def variable_triggers(
    stages: pl.DataFrame, variables: pl.DataFrame, variable_set: VariableSet
) -> pl.DataFrame:
    """Each variable's mean change across a transition, in standard deviations of all windows,
    with a 95% interval over users. The largest change comes first."""
    columns = pl.col(variable_set.all)
    scaled = variables.select(*KEYS, columns / columns.sort().std()).fill_nan(None)
    value, after, change = pl.col("value"), pl.col("after"), pl.col("change").sort()
    error = 1.96 * change.std() / pl.len().sqrt()
    return (
        _around_breaks(stages)
        .join(scaled.unpivot(index=KEYS).filter(value.is_finite()), KEYS)
        .group_by("user_id", *_MOVE, "variable")
        .agg(change=value.filter(after).sort().mean() - value.filter(~after).sort().mean())
        .drop_nulls()
        .group_by(*_MOVE, "variable")
        .agg(
            users=pl.len(),
            change=change.mean(),
            low=change.mean() - error,
            high=change.mean() + error,
        )
        .sort(*_MOVE, -pl.col("change").abs(), "variable")
    )


def term_triggers(stages: pl.DataFrame, posts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Per transition, the ten words that rise and the ten that fall most surely.

    `posts` come in batches, with user_id, window_index and text. A person counts once on each
    side, and a word needs twenty people at that transition, so none points to an individual.
    `log_odds` compares the word's share of each side, so merely writing more raises no word.
    """
    windows = _around_breaks(stages)
    words = (
        pl.col("text").str.to_lowercase().str.replace_all(r"\bu/\S+|\S+@\S+", " ")
        .str.replace_all("’", "'")
        .str.extract_all(r"\b\p{L}{3,24}(?:'\p{L}+)?\b").list.unique()
    )  # fmt: skip
    used = pl.concat(
        batch.join(windows, KEYS)
        .select("user_id", *_MOVE, "after", term=words)
        .explode("term")
        .filter(~pl.col("term").is_in(_STOP_WORDS))
        .unique()
        for batch in posts
    ).unique()
    after, before = (pl.col(side).cast(pl.Float64) for side in ("users_after", "users_before"))
    odds = [(side + 0.5) / (side.sum().over(_MOVE) - side + 0.5) for side in (after, before)]
    rank = pl.int_range(pl.len()).over(*_MOVE, pl.col("z") > 0)
    return (
        used.group_by(*_MOVE, "term")
        .agg(
            users=pl.n_unique("user_id"),
            users_before=(~pl.col("after")).sum(),
            users_after=pl.sum("after"),
        )
        .with_columns(log_odds=(odds[0] / odds[1]).log())
        .with_columns(z=pl.col("log_odds") / (1 / (after + 0.5) + 1 / (before + 0.5)).sqrt())
        .filter(pl.col("users") >= TERM_USERS)
        .sort(*_MOVE, -pl.col("z").abs(), "term")
        .filter(rank < TERMS_KEPT)
    )
