"""Sequences for people to rate, and their ratings. The product makes up no rating."""

import html
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.ingest.tables import read_table
from topology_recovery.validation.labels import improvement_labels
from topology_recovery.validation.proxies import result
from topology_recovery.validation.statistics import cohens_kappa, fleiss_kappa

RATINGS = ("improvement", "stagnation", "unclear")
RATING_COLUMNS = ("sequence", "rater", "rating")
_IDENTIFYING = [
    (re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+\.[\w.]+"), "[e-mail]"),
    (re.compile(r"\bu/[\w-]+|(?<!\w)@\w+"), "[name]"),
    (re.compile(r"(?i)(?<![\w-])[\w-]+\.(?:com|org|net|edu|gov|io|co|me|gg|ly|be)\b\S*"), "[link]"),
    (re.compile(r"\+?\d(?:[ ().-]{0,2}\d){8,}"), "[number]"),
]


def sequence_id(user_id: str, posts: int, pseudonyms: Pseudonyms) -> str:
    """Raters cannot match it to a release. The count says how much of the history they read."""
    return f"s{pseudonyms.of('sequence ' + user_id)[:10]}-{posts}"


def choose_sequences(users: pl.DataFrame, count: int, pseudonyms: Pseudonyms) -> pl.DataFrame:
    """Up to half `improved`, the rest `not_improved`, in an order that does not show which."""
    ids = [sequence_id(u, n, pseudonyms) for u, n in users.select("user_id", "post_count").rows()]
    users = users.with_columns(sequence=pl.Series(ids, dtype=pl.String)).sort("sequence")
    improved = users.filter(label="improved").head(count // 2)
    sample = pl.concat([improved, users.filter(label="not_improved").head(count - len(improved))])
    return sample.sort(pl.col("sequence").str.slice(6))  # digits that took no part in the choice


def without_identifiers(text: str) -> str:
    for pattern, replacement in _IDENTIFYING:
        text = pattern.sub(replacement, text)
    return text


def sequences_page(sequences: Iterable[tuple[str, Sequence[str]]], synthetic: bool) -> str:
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>PRIVATE: sequences</title>',
        "<style>body{font:16px/1.5 system-ui;max-width:46rem;margin:auto}"
        "li{white-space:pre-wrap;margin:.8rem 0}</style>",
        f"<h1>PRIVATE: {'synthetic ' * synthetic}sequences to rate</h1>",
        "<p>Do not copy, share or search for these posts: their wording can identify the authors. "
        "Some may be distressing. Read each sequence in order, and put your name and one of "
        f"{', '.join(RATINGS)} in your own copy of ratings.csv.</p>",
    ]
    for sequence, texts in sequences:
        items = "".join(f"<li>{html.escape(without_identifiers(text))}</li>" for text in texts)
        parts.append(f"<h2>{sequence}</h2><ol>{items}</ol>")
    return "\n".join(parts)


def read_ratings(path: Path) -> pl.DataFrame:
    """The rated rows of a file, one per sequence and rater."""
    table = read_table(path, RATING_COLUMNS)
    cells = table.cells.select(pl.col(RATING_COLUMNS).str.to_lowercase().str.strip_prefix("'"))
    rated = cells["rating"] != ""
    table.refuse(
        rated & ~cells["rating"].is_in(RATINGS), "rating", f"Use one of: {', '.join(RATINGS)}."
    )
    table.refuse(rated & (cells["rater"] == ""), "rater", "Every rating needs its rater's name.")
    wrong_id = ~cells["sequence"].str.contains(r"^s[0-9a-f]{10}-\d{1,9}$")
    table.refuse(rated & wrong_id, "sequence", "Use the id above the sequence.")
    again = cells.select(
        ~pl.struct("sequence", "rater", rated).is_first_distinct()
        & pl.struct(RATING_COLUMNS).is_first_distinct()
    ).to_series()
    table.refuse(rated & again, "rating", "This rater gave the sequence another rating above.")
    return cells.filter(rated).unique(maintain_order=True)


def rated_users(
    ratings: pl.DataFrame, user_ids: Iterable[str], pseudonyms: Pseudonyms
) -> pl.DataFrame:
    """Votes per sequence, with its `user_id` (null if not in the cohort) and `posts` read."""
    owners = {sequence_id(user, 0, pseudonyms).split("-")[0]: user for user in user_ids}
    code, posts = (pl.col("sequence").str.split("-").list.get(part) for part in (0, 1))
    return (
        ratings.group_by("sequence")
        .agg((pl.col("rating") == rating).sum().alias(rating) for rating in RATINGS)
        .with_columns(
            user_id=code.replace_strict(owners, default=None, return_dtype=pl.String),
            posts=posts.cast(pl.Int64),
        )
        .sort("sequence")
    )


def annotation_agreement(votes: pl.DataFrame, posts: pl.DataFrame) -> list[dict[str, Any]]:
    """Agreement among raters, and of their majority with the label of the posts that they read."""
    read = votes.join(posts, "user_id").filter(pl.col("step") < pl.col("posts"))
    labels = improvement_labels(read.with_columns(user_id="sequence")).rename(
        {"user_id": "sequence"}
    )
    half = pl.sum_horizontal(RATINGS) / 2
    decided = votes.join(labels, "sequence").filter(
        (pl.col("improvement") > half) | (pl.col("stagnation") > half),
        pl.col("label") != "excluded",
    )
    among = fleiss_kappa(votes.select(RATINGS).cast(pl.Int64).to_numpy())
    rows = [result("annotation", "Fleiss' kappa among raters", len(votes), among)]
    if len(decided):
        pairs = decided.select(pl.col("improvement") > half, pl.col("label") == "improved")
        kappa = cohens_kappa(*pairs.to_numpy().T)
        rows.append(result("annotation", "kappa: majority vote", len(decided), kappa))
    return rows
