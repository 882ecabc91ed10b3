"""People who must stay out of a study: those forgotten, and those who did not consent."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.ingest.records import per_distinct


@dataclass(frozen=True)
class Forgotten:
    """Keyed hashes alone, so the list names nobody.

    Their posts are listed too, since another file may hold one under `[deleted]`, and other
    people's replies carry its id.
    """

    users: frozenset[str] = frozenset()
    posts: frozenset[str] = frozenset()

    @classmethod
    def read(cls, path: Path) -> "Forgotten":
        lines = [line.split() for line in path.read_text().splitlines()] if path.is_file() else []
        users, posts = ({w[1] for w in lines if w[:-1] == [kind]} for kind in ("user", "post"))
        return cls(frozenset(users), frozenset(posts))

    def as_text(self) -> str:
        lines = [f"user {u}" for u in sorted(self.users)] + [
            f"post {p}" for p in sorted(self.posts)
        ]
        return "\n".join(["# Written by `forget`. Keep it with the study and its key.", *lines, ""])


def post_token(pseudonyms: Pseudonyms, kind: str, post_id: str) -> str:
    return pseudonyms.of(f"{kind} {post_id}")


@dataclass(frozen=True)
class Exclusions:
    pseudonyms: Pseudonyms
    forgotten: Forgotten = field(default_factory=Forgotten)
    consenting: Sequence[str] | None = None  # None: the study is not limited

    @property
    def state(self) -> list[object]:
        return [self.consenting, sorted(self.forgotten.users)]

    @property
    def allows(self) -> pl.Expr:
        """For rows with a `user_id`. A deleted account has consented to nothing."""
        user = pl.col("user_id").fill_null("")
        consented = pl.lit(True) if self.consenting is None else user.is_in(self.consenting)
        return consented & ~user.is_in(self.forgotten.users)

    def apply(self, posts: pl.DataFrame) -> pl.DataFrame:
        """Without those people's rows, and without links to the posts of the forgotten."""
        posts = posts.filter(self.allows)
        if not self.forgotten.users:
            return posts

        def is_theirs(kind: pl.Expr, column: str) -> pl.Series:
            keys = posts.select(kind + " " + pl.col(column)).to_series()
            tokens = per_distinct(keys, lambda key: post_token(self.pseudonyms, *key.split(" ", 1)))
            return tokens.is_in(self.forgotten.posts).fill_null(False)

        mentions = [f"u/{user}" for user in self.forgotten.users]
        return posts.with_columns(
            pl.when(~is_theirs(pl.col("parent_kind"), "parent_id")).then(pl.col("parent_id")),
            pl.when(~is_theirs(pl.lit("submission"), "thread_id")).then(pl.col("thread_id")),
            pl.col("text").str.replace_many(mentions, ["u/someone"] * len(mentions)),
        ).filter(~is_theirs(pl.col("kind"), "post_id"))
