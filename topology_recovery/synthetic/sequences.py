"""Made-up behaviour variables with known answers, for measuring the segmentation and the tests."""

import numpy as np
import polars as pl

from topology_recovery.synthetic.people import WINDOWS

SHORTEST_STAGE = 4


def planted_breaks(
    random: np.random.Generator, variables: int = 3, shift: float = 2.0, empty: float = 0.0
) -> tuple[np.ndarray, list[int]]:
    """26 windows of unit noise, and the one to three breaks at which three variables shift.

    A share `empty` of the windows is NaN. With no shift, there are no breaks.
    """
    count = random.integers(1, 4)
    slack = WINDOWS - SHORTEST_STAGE * (count + 1)
    breaks = np.sort(random.integers(slack + 1, size=count)) + SHORTEST_STAGE * np.arange(
        1, count + 1
    )
    rows = random.normal(size=(WINDOWS, variables))
    for at in breaks:
        rows[at:, random.choice(variables, 3, replace=False)] += shift * random.choice([-1, 1], 3)
    rows[random.random(WINDOWS) < empty] = np.nan
    return rows, breaks.tolist() if shift else []


def break_f1(detected: list[list[int]], planted: list[list[int]]) -> float:
    """F1 over all sequences. A planted break is a hit if one is detected within a window of it."""
    hits = sum(
        any(abs(at - true) <= 1 for at in breaks)
        for breaks, truth in zip(detected, planted, strict=True)
        for true in truth
    )
    return 2 * hits / (sum(map(len, detected)) + sum(map(len, planted)))


def groups_by_activity(
    random: np.random.Generator, users: int = 400
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Groups and variables in which the deterioration group posts about twice as much as the
    recovery group, and differs in nothing else."""
    deteriorated = random.random(users) < 0.3
    rate = random.lognormal(0.3 + np.log(2) * deteriorated, 0.7)
    posts = random.poisson(rate.repeat(WINDOWS))
    replies = random.poisson(posts)

    def mean_of(counts: np.ndarray, center: float, sd: float) -> np.ndarray:
        return np.where(
            counts > 0, random.normal(center, sd / np.sqrt(np.maximum(counts, 1))), np.nan
        )

    names = np.char.zfill(np.arange(users).astype(str), 7)
    variables = {
        "user_id": names.repeat(WINDOWS),
        "window_index": np.tile(np.arange(WINDOWS), users),
        "depression": mean_of(posts, 1.8, 0.4),
        "post_count": posts,
        "interval_days": 14 / (posts + 1),
        "sought_emotion": mean_of(posts, 0.4, 0.2),
        "response_count": replies / np.where(posts > 0, posts, np.nan),
        "received_emotion": mean_of(replies, 0.4, 0.2),
    }
    groups = {
        "user_id": names,
        "group": np.where(deteriorated, "deterioration", "recovery"),
        "post_count": posts.reshape(users, -1).sum(axis=1),
    }
    return pl.DataFrame(groups), pl.DataFrame(variables).fill_nan(None)
