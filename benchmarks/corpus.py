"""Synthetic studies of the first paper's size or any multiple, made quickly."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

import topology_recovery

USERS, POSTS = 15_847, 487_293
_START, _END = (datetime(*month, 1, tzinfo=UTC).timestamp() for month in [(2018, 1), (2021, 2)])
_EXAMPLES = Path(topology_recovery.__file__).parent / "scoring/examples/sought_support.csv"


def post_counts(scale: float) -> np.ndarray:
    """At least ten a user, with a long tail: a median near 18 and a few above 500."""
    rng = np.random.default_rng(0)
    users, weights = round(USERS * scale), rng.lognormal(0, 1.35, round(USERS * scale))
    return 10 + rng.multinomial(round(POSTS * scale) - 10 * users, weights / weights.sum())


def write_dumps(folder: Path, scale: float, pieces: int) -> None:
    """37 monthly files. A post is `pieces` invented examples, of about 35 tokens each."""
    rng, counts = np.random.default_rng(1), post_counts(scale)
    user = np.repeat(np.arange(len(counts)), counts)
    # People come and go, so that the temporal holdout has users on both sides.
    length = rng.uniform(0.3, 1, len(counts))
    share = (rng.uniform(0, 1 - length)[user] + length[user] * rng.random(len(user))).clip(
        0, 0.9999
    )
    order = np.argsort(share)
    user, share, serial = user[order], share[order], np.arange(len(user))
    leaves, falls = ((user % 3 == group) & (share > 0.81) for group in (0, 1))
    examples = pl.read_csv(_EXAMPLES)["text"]
    parts = [examples.gather(rng.integers(len(examples), size=len(user))) for _ in range(pieces)]
    report = np.where(rng.random(len(user)) < 0.05, "I am feeling better.", "")
    posts = pl.DataFrame(
        {
            "id": serial,
            "author": user,
            "created_utc": (_START + share * (_END - _START)).astype(int),
            "subreddit": np.select([leaves, falls], ["cats", "SuicideWatch"], "depression"),
            "parent_id": np.maximum(serial - rng.integers(1, 200, len(user)), 0),
            "report": report,
            **{f"part{n}": part for n, part in enumerate(parts)},
        }
    ).select(
        "created_utc",
        "subreddit",
        id=pl.format("c{}", "id"),
        author=pl.format("person{}", "author"),
        parent_id=pl.format("t1_c{}", "parent_id"),
        body=pl.concat_str("^part.*$", pl.format("Day {}.", "id"), "report", separator=" "),
        synthetic=True,
        month=pl.from_epoch("created_utc").dt.strftime("%Y-%m"),
    )
    for (month,), rows in posts.group_by("month"):
        rows.drop("month").write_ndjson(folder / f"RC_{month}.jsonl")
