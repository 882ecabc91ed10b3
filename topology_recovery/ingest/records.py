"""A file's cells, whatever its format, to pseudonymous posts."""

import hashlib
from collections.abc import Callable

import polars as pl

from topology_recovery.ingest.cleaning import plain_text
from topology_recovery.ingest.columns import ROLES
from topology_recovery.ingest.pseudonyms import ANY_PSEUDONYM, BOT_NAME, Pseudonyms
from topology_recovery.ingest.source import Source
from topology_recovery.ingest.times import FIRST_SECOND, last_second

MAX_TEXT_CHARACTERS = 200_000  # Reddit allows 40,000, and escaping can multiply them by five
MAX_NAME_CHARACTERS = 500
MADE_ID = "row-"  # starts an id that was made from a row's content

_MISSING = ["", "nan", "none", "null", "na", "n/a", "#n/a", "<na>", "\\n"]
NO_TEXT = ["nan", "NaN", "NULL", "NA", "#N/A", "<NA>", "\\N"]
_NOBODY = ["[deleted]", "[removed]", "deleted", "[unknown]"]
_KINDS = dict.fromkeys(["comment", "comments", "reply", "t1"], "comment") | dict.fromkeys(
    ["submission", "submissions", "post", "posts", "t3"], "submission"
)
_TEXTS = ("title", "selftext", "body", "text")
_NAMES = ("id", "thread", "parent", "author", "community")
_ADDRESS = r"(?i)/comments/(?<thread>\w+)(?:/[^/]*/(?<comment>\w+))?"


def per_distinct(column: pl.Series, function: Callable[[str], str]) -> pl.Series:
    distinct = column.drop_nulls().unique()
    mapped = pl.Series(list(map(function, distinct.to_list())), dtype=pl.String)
    return column.replace_strict(distinct, mapped, default=None, return_dtype=pl.String)


def stripped(role: str) -> pl.Expr:
    """Without the `.0` that pandas and spreadsheets add to a name or id of digits."""
    value = pl.col(role).str.strip_chars().str.replace(r"^(\d+)\.0$", "$1")
    return pl.when(~value.str.to_lowercase().is_in(_MISSING)).then(value).alias(role)


def _kind(spelled: pl.Expr) -> pl.Expr:
    return spelled.replace_strict(_KINDS, default=None, return_dtype=pl.String)


def _prefixed_kind(role: str) -> pl.Expr:
    return _kind(pl.col(role).str.extract(r"^(t[13])_"))


def _bare_id(role: str) -> pl.Expr:
    return pl.col(role).str.replace(r"^t[13]_", "").replace("", None)


def _tidied(cells: pl.DataFrame, is_table: bool) -> pl.DataFrame:
    """A column for every role, null where the file gives no value."""
    cells = cells.with_columns(pl.lit(None, pl.String).alias(r) for r in ROLES if r not in cells)
    cells = cells.with_columns(
        *(stripped(role).str.to_lowercase() for role in ("id", "thread", "parent", "kind")),
        *map(stripped, ("author", "community", "permalink", "url")),
        *(pl.col(role).replace(NO_TEXT, "") for role in _TEXTS if is_table),
    )
    # A link post's url can be that of another thread.
    is_own = pl.col("url").str.contains("(?i)/r/[^/]+/comments/") & (
        pl.col("url").str.to_lowercase().str.contains(_bare_id("id"), literal=True).fill_null(True)
        | pl.col("title").is_null()
    )
    return cells.with_columns(permalink=pl.coalesce("permalink", pl.when(is_own).then("url")))


def _kinds(source: Source) -> pl.Expr:
    """Whether each row is a comment or a submission, by the surest sign that it has."""

    def has(role: str) -> pl.Expr:
        return pl.col(role).str.strip_chars().str.len_bytes() > 0

    def then(sign: pl.Expr, kind: str) -> pl.Expr:
        return pl.when(sign).then(pl.lit(kind))

    by_name = "comment" if "comment" in source.path.name.lower() else "submission"
    return pl.coalesce(
        pl.lit(source.rule.kind, pl.String),
        _prefixed_kind("id"),
        then(_bare_id("parent") != _bare_id("id").fill_null(""), "comment"),
        _kind(pl.col("kind")),
        then(_bare_id("thread") == _bare_id("id"), "submission"),
        then(has("thread") & has("id"), "comment"),
        then(pl.col("address").struct["comment"].is_not_null(), "comment"),
        then(has("title") | has("selftext"), "submission"),
        then(pl.col("body").is_not_null() | has("thread"), "comment"),
        then(pl.col("title").is_not_null() | pl.col("selftext").is_not_null(), "submission"),
        pl.lit(by_name),
    )


def _problem(is_dump: bool) -> pl.Expr:
    length = pl.sum_horizontal(pl.col(*_TEXTS).str.len_chars())
    spelled = pl.coalesce("utc", "time")
    checks = {
        "neither a title nor a body, so not a post": pl.all_horizontal(
            pl.col(*_TEXTS, "parent").is_null(), pl.lit(is_dump)
        ),
        f"text above the limit of {MAX_TEXT_CHARACTERS:,} characters": length > MAX_TEXT_CHARACTERS,
        f"a name or id above the limit of {MAX_NAME_CHARACTERS} characters": pl.any_horizontal(
            pl.col(*_NAMES).str.len_chars() > MAX_NAME_CHARACTERS
        ),
        "a spreadsheet has rounded its id or time, as in 1.53E+09": pl.any_horizontal(
            spelled.str.contains(r"^\d([.,]\d{1,8})?E\+\d+$"),
            pl.col("id").str.contains(r"^\d([.,]\d+)?e\+\d+$"),
        ),
        "it has no time, such as created_utc": spelled.fill_null("") == "",
        "its time is no date, or names a zone other than UTC": pl.col("seconds").is_null(),
        "its time is not between June 2005 and now": ~pl.col("seconds").is_between(
            FIRST_SECOND, last_second()
        ),
    }
    return pl.coalesce("problem", *(pl.when(bad).then(pl.lit(why)) for why, bad in checks.items()))


def identified(
    cells: pl.DataFrame, source: Source, pseudonyms: Pseudonyms, file_format: str
) -> pl.DataFrame:
    """Who wrote each row, where, and in answer to what; or its `problem`. Text is still Markdown.

    `cells` has the roles of `columns.py` as text, with `line`, `problem` and the parsed time.
    """
    address = pl.col("permalink").str.to_lowercase().str.extract_groups(_ADDRESS)
    rows = _tidied(cells, file_format in ("csv", "tsv", "xlsx")).with_columns(address=address)
    rows = rows.with_columns(kind=_kinds(source), problem=_problem(file_format == "dump"))
    is_comment = pl.col("kind") == "comment"
    thread = pl.coalesce(
        pl.col("thread").str.extract(r"/comments/(\w+)"),
        _bare_id("thread"),
        pl.col("address").struct["thread"],
    )
    id_in_address = pl.when(is_comment).then(pl.col("address").struct["comment"]).otherwise(thread)
    # Reddit's export leaves the parent of a top-level comment empty.
    parent = pl.coalesce(_bare_id("parent"), pl.when(source.is_account_export).then(thread))
    parent = pl.when(is_comment).then(parent)
    author = pl.col("author") if "author" in cells else pl.lit(source.rule.author, pl.String)
    rows = rows.select(
        "line",
        "problem",
        "kind",
        "seconds",
        "time_rank",
        synthetic=pl.col("synthetic").str.to_lowercase() == "true",
        post_id=pl.coalesce(_bare_id("id"), id_in_address),
        parent_id=parent,
        parent_kind=pl.when(parent.is_not_null()).then(
            pl.coalesce(
                _prefixed_kind("parent"),
                pl.when(parent == thread).then(pl.lit("submission")),
                pl.lit("comment"),
            )
        ),
        thread_id=thread,
        author=pl.when(~author.str.to_lowercase().is_in(_NOBODY)).then(
            author.str.replace(r"(?i)^/?u/", "")
        ),
        community=pl.coalesce(
            "community",
            pl.col("permalink").str.extract(r"(?i)(?:^|/)r/([^/]+)/"),
            pl.lit(source.rule.community, pl.String),
        )
        .str.replace(r"(?i)^/?r/", "")
        .str.replace(r"(?i)^/?u/", "u_"),
        title=pl.when(~is_comment).then("title"),
        body=pl.coalesce(pl.col("selftext", "body", "text").replace("", None)),
    )
    return rows.with_columns(
        user_id=per_distinct(rows["author"], pseudonyms.of),
        is_bot=pl.col("author").str.contains(BOT_NAME).fill_null(False),
        community=per_distinct(rows["community"], pseudonyms.community),
    )


def _made_ids(rows: pl.DataFrame) -> pl.Series:
    """Ids for rows without one. They hash the content, so they agree across files and studies."""
    content = pl.concat_str(
        pl.col("author").str.to_lowercase().fill_null(""),
        "seconds",
        pl.col("community").str.to_lowercase().fill_null(""),
        pl.col("text").fill_null(""),
        separator="\n",
    ).str.replace_all(ANY_PSEUDONYM, "")
    content_without_id = rows.select(pl.when(pl.col("post_id").is_null()).then(content)).to_series()
    return per_distinct(
        content_without_id, lambda row: MADE_ID + hashlib.sha256(row.encode()).hexdigest()[:16]
    )


def as_posts(rows: pl.DataFrame, pseudonyms: Pseudonyms) -> pl.DataFrame:
    """Identified rows as they are stored: with plain text, an id, and no name."""
    title, body = (plain_text(rows[part], pseudonyms) for part in ("title", "body"))
    text = pl.concat_str(title, body, separator="\n", ignore_nulls=True).replace("", None)
    rows = rows.with_columns(text=text)
    if rows["post_id"].has_nulls():
        rows = rows.with_columns(pl.col("post_id").fill_null(_made_ids(rows)))
    return rows.select(
        *("post_id", "kind", "user_id", "is_bot", "community", "text"),
        *("parent_id", "parent_kind"),
        pl.col("time_rank").cast(pl.Int8),
        thread_id=pl.when(kind="comment").then("thread_id").otherwise("post_id"),
        created_at=pl.from_epoch("seconds").cast(pl.Datetime("us")),
    )
