"""The ten behaviour variables per user and window (sections IV-A2 and IV-A3)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from topology_recovery.behavior.period import Period
from topology_recovery.errors import NotEnoughData, StudyError

PROACTIVE = ("post_count", "interval_days", "sought_information", "sought_emotion", "toxicity")
REACTIVE = ("response_count", "response_time", "received_information", "received_emotion")
KEYS = ("user_id", "window_index")
MIN_WINDOWS = 4
MAX_WINDOWS = 2000

# Which posts each score is read from: the user's own, replies to them, or those they answered.
SCORE_ROLES = {
    "depression": "own",
    "sought_information": "own",
    "sought_emotion": "own",
    "received_information": "reply",
    "received_emotion": "reply",
    "toxicity": "answered",
}


@dataclass(frozen=True)
class VariableSet:
    status: str
    proactive: tuple[str, ...]
    reactive: tuple[str, ...]

    @classmethod
    def named(cls, names: Mapping[str, Any]) -> "VariableSet":
        """From its JSON form, in which the sides are lists."""
        return cls(names["status"], tuple(names["proactive"]), tuple(names["reactive"]))

    @classmethod
    def choose(
        cls,
        variables: pl.DataFrame,
        status: str = "depression",
        proactive: Sequence[str] | None = None,
        reactive: Sequence[str] | None = None,
    ) -> "VariableSet":
        """The named variables, or the paper's. One with no value anywhere is absent."""
        available = [name for name in variables.columns if name not in KEYS]
        named = [status, *(proactive or ()), *(reactive or ())]
        if unknown := [name for name in named if name not in available]:
            raise StudyError(
                f"There is no variable {unknown[0]}. Choose behavior.status, behavior.proactive "
                f"and behavior.reactive from: {', '.join(available)}."
            )
        if len(set(named)) < len(named):
            raise StudyError(
                "A variable is named twice in behavior.status, behavior.proactive and "
                "behavior.reactive. Give each one role."
            )
        present = [name for name in available if variables[name].count()]
        if status not in present:
            raise NotEnoughData(f"No window has a value of {status}.")

        def side(given: Sequence[str] | None, default: Sequence[str]) -> tuple[str, ...]:
            wanted = [name for name in default if name not in named] if given is None else given
            return tuple(name for name in wanted if name in present)

        variable_set = cls(status, side(proactive, PROACTIVE), side(reactive, REACTIVE))
        if not variable_set.proactive and not variable_set.reactive:
            raise StudyError(
                "There is no proactive or reactive variable with values. Name your columns in "
                "behavior.proactive and behavior.reactive."
            )
        return variable_set

    @property
    def all(self) -> tuple[str, ...]:
        return (self.status, *self.proactive, *self.reactive)


def link_posts(
    posts: pl.DataFrame,
    members: pl.Series,
    period: Period,
    window_days: int,
    kinds: Sequence[str] = ("submission", "comment"),
) -> pl.DataFrame:
    """The posts that bear on each member's windows, and in which role.

    `posts` has the columns of raw_posts apart from text. The roles are `own` (a post),
    `other_activity` (an item of a kind that does not count as a post), `reply` (a direct reply
    by another person, put in the window of the post that it answers) and `answered` (another's
    post that the member replied to).
    """
    windows = period.windows(window_days)
    count = len(windows)
    if count < MIN_WINDOWS:
        raise NotEnoughData(f"The period has {count} whole windows; stages need {MIN_WINDOWS}.")
    if count > MAX_WINDOWS:
        raise StudyError(
            f"The period has {count:,} windows, above the limit of {MAX_WINDOWS:,}. Shorten it, "
            "or raise behavior.window_days."
        )
    window = (pl.col("created_at") - period.start).dt.total_seconds() // (window_days * 86_400)
    items = (
        posts.filter(pl.col("user_id").is_in(members.implode()))
        .with_columns(window_index=window)
        .filter(pl.col("window_index").is_between(windows[0], windows[-1]))
    )
    counted = pl.col("kind").is_in(kinds)
    others = posts.filter(~pl.col("is_bot")).select(pl.all().name.prefix("other_"))
    by_another = pl.col("other_user_id").ne_missing(pl.col("user_id"))
    theirs = [
        pl.col(KEYS),
        pl.col("other_kind").alias("kind"),
        pl.col("other_post_id").alias("post_id"),
    ]
    delay = (pl.col("other_created_at") - pl.col("created_at")).dt.total_seconds().clip(0) / 3600
    own = items.select(
        *KEYS,
        "kind",
        "post_id",
        role=pl.when(counted).then(pl.lit("own")).otherwise(pl.lit("other_activity")),
    )
    replies = (
        items.filter(counted)
        .join(
            others, left_on=["kind", "post_id"], right_on=["other_parent_kind", "other_parent_id"]
        )
        .filter(by_another)
        .sort("other_created_at", "other_post_id")
        .select(
            *theirs,
            role=pl.lit("reply"),
            first_reply_hours=pl.when(pl.struct("kind", "post_id").is_first_distinct()).then(delay),
        )
    )
    answered = (
        items.join(
            others,
            left_on=["parent_kind", "parent_id"],
            right_on=["other_kind", "other_post_id"],
            coalesce=False,
        )
        .filter(by_another)
        .select(*theirs, role=pl.lit("answered"))
        .unique()
    )
    return pl.concat([own, replies, answered], how="diagonal").sort(
        *KEYS, "role", "kind", "post_id"
    )


def window_variables(
    links: pl.DataFrame,
    scores: pl.DataFrame,
    members: pl.Series,
    windows: range,
    window_days: int,
    roles: Mapping[str, str] = SCORE_ROLES,
) -> pl.DataFrame:
    """One row per member and window. A mean over nothing is null, never zero.

    Where the files hold no reply at all, the reactive variables are null throughout.
    """
    role = pl.col("role")
    observed = (
        links.join(scores, ["kind", "post_id"], how="left", maintain_order="left")
        .group_by(KEYS)
        .agg(
            *(pl.col(name).filter(role == source).mean() for name, source in roles.items()),
            post_count=(role == "own").sum(),
            items=role.is_in(["own", "other_activity"]).sum(),
            replies=(role == "reply").sum(),
            response_time=pl.col("first_reply_hours").mean(),
        )
    )
    grid = members.to_frame("user_id").join(pl.DataFrame({"window_index": windows}), how="cross")
    has_replies = (links["role"] == "reply").any()
    posts = pl.col("post_count").fill_null(0)
    return (
        grid.join(observed, KEYS, how="left")
        .with_columns(
            post_count=posts,
            # n items cut a window into n + 1 silences; this is their mean length.
            interval_days=window_days / (pl.col("items").fill_null(0) + 1),
            response_count=pl.when((posts > 0) & has_replies).then(pl.col("replies") / posts),
        )
        # Rounding removes the trace of the order in which threads added up the means.
        .select(
            *KEYS,
            pl.col(*dict.fromkeys(["depression", *PROACTIVE, *REACTIVE, *roles]))
            .cast(pl.Float64)
            .round(9),
        )
        .sort(KEYS)
    )
