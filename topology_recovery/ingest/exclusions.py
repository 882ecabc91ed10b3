"""People who must stay out of a study: those forgotten, and those who did not consent."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from topology_recovery.errors import StudyError
from topology_recovery.files import is_present, write_whole
from topology_recovery.ingest.pseudonyms import ANY_PROFILE, Pseudonyms
from topology_recovery.ingest.records import per_distinct
from topology_recovery.ingest.tables import read_text

_HASH = re.compile(r"\s*(key|user|post)\s+([0-9a-f]{16})\s*")
_REPORT = re.compile(r"\s*(report)\s+(\{.*\})\s*")


@dataclass(frozen=True)
class Forgotten:
    """Keyed hashes alone, so the list names nobody.

    Their posts are listed too, since another file may hold one under `[deleted]`, and other
    people's replies carry its id. `reports` has the counts that earlier reports showed, so that a
    study restored from an older backup still knows what its next report must not be close to.
    """

    users: frozenset[str] = frozenset()
    posts: frozenset[str] = frozenset()
    reports: frozenset[str] = field(default=frozenset(), compare=False)

    @classmethod
    def read(cls, path: Path, pseudonyms: Pseudonyms) -> "Forgotten":
        """Refuses an unreadable line, or a list under another key: either would let someone in."""
        hashes: dict[str, set[str]] = {"key": set(), "user": set(), "post": set(), "report": set()}
        for number, line in enumerate(read_text(path).splitlines() if is_present(path) else [], 1):
            if entry := _HASH.fullmatch(line) or _REPORT.fullmatch(line):
                hashes[entry[1]].add(entry[2])
            elif line.strip()[:1] not in ("", "#"):
                raise StudyError(
                    f"{path}, line {number}, was not written by `forget`. Take the line out; "
                    "to add a person, use `topology-recovery forget`."
                )
        if hashes["key"] - {pseudonyms.witness}:
            raise StudyError(
                f"{path} was written under another secret.key, so it would keep nobody out. "
                "Restore that key, or move the list away and `forget` those people again."
            )
        return cls(*(frozenset(hashes[kind]) for kind in ("user", "post", "report")))

    def write(self, path: Path, pseudonyms: Pseudonyms) -> None:
        lines = [
            "# Written by `forget`. Keep it with the study and its key.",
            f"key {pseudonyms.witness}",
            *(f"report {report}" for report in sorted(self.reports)),
            *(f"user {user}" for user in sorted(self.users)),
            *(f"post {post}" for post in sorted(self.posts)),
        ]
        write_whole(path, "\n".join(lines) + "\n", 0o600)

    def __or__(self, other: "Forgotten") -> "Forgotten":
        return Forgotten(
            self.users | other.users, self.posts | other.posts, self.reports | other.reports
        )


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

    def forgotten_among(self, posts: pl.DataFrame) -> list[str]:
        """The tokens of the posts by forgotten people."""
        theirs = posts.filter(pl.col("user_id").is_in(self.forgotten.users))
        return [post_token(self.pseudonyms, *post) for post in theirs["kind", "post_id"].rows()]

    def apply(self, posts: pl.DataFrame) -> pl.DataFrame:
        """Without those people's rows, and without links to the forgotten or to their posts."""
        posts = posts.filter(self.allows)
        if not self.forgotten.users:
            return posts

        def is_theirs(kind: pl.Expr, column: str) -> pl.Series:
            keys = posts.select(kind + " " + pl.col(column)).to_series()
            tokens = per_distinct(keys, lambda key: post_token(self.pseudonyms, *key.split(" ", 1)))
            return tokens.is_in(self.forgotten.posts).fill_null(False)

        mentions = [f"u/{user}" for user in self.forgotten.users]
        profiles = [f"u_{user}" for user in self.forgotten.users]
        return posts.with_columns(
            pl.col("community").replace(profiles, ANY_PROFILE),
            pl.when(~is_theirs(pl.col("parent_kind"), "parent_id")).then(pl.col("parent_id")),
            pl.when(~is_theirs(pl.lit("submission"), "thread_id")).then(pl.col("thread_id")),
            pl.col("text").str.replace_many(mentions, ["u/someone"] * len(mentions)),
        ).filter(~is_theirs(pl.col("kind"), "post_id"))
