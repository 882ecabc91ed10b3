"""Accounting for every row of the files, and saying what looks wrong with them.

`counts` has a row per month and file (`place`), for the posts that no file before it has.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path

import polars as pl

from topology_recovery.ingest.coverage import thin_months
from topology_recovery.ingest.source import Tally
from topology_recovery.wording import some

_MONTHLY_NAME = r"(?:^|/)(R[CS]_\d{4}-\d\d(?:\.\w{2,6})?)$"
_MOST_MONTHS = 6  # that a warning names


def file_rows(
    tallies: Mapping[str, Tally],
    checksums: Mapping[str, str],
    stored: Mapping[int, int],
    counts: pl.DataFrame,
) -> pl.DataFrame:
    """A row per file. `stored` gives, by its place, the rows that were let in, copies included."""
    kept = dict(counts.group_by("place").agg(pl.sum("posts")).rows())
    return pl.DataFrame(
        {
            "file": name,
            "checksum": checksums[name],
            "format": tally.format,
            "rows_read": tally.read,
            "rows_kept": kept.get(place, 0),
            "rows_duplicate": stored.get(place, 0) - kept.get(place, 0),
            "rows_rejected": tally.rejected,
            "rows_filtered": tally.read - tally.rejected - stored.get(place, 0),
            "note": tally.note,
            "synthetic": tally.synthetic,
        }
        for place, (name, tally) in enumerate(tallies.items())
    )


def shareable_files(files: pl.DataFrame) -> pl.DataFrame:
    """Only a monthly dump keeps its name, since another's may hold a username."""
    return files.filter(pl.col("format") != "skipped").select(
        pl.col("file").str.extract(_MONTHLY_NAME).alias("name"),
        pl.exclude("file", "note", "synthetic"),
    )


def rejected_lines(tallies: Mapping[str, Tally]) -> pl.DataFrame:
    rows = [(name, *row) for name, tally in tallies.items() for row in tally.rejects]
    return pl.DataFrame(rows, ["file", "line", "reason"], orient="row")


def month_rows(counts: pl.DataFrame) -> pl.DataFrame:
    digest = pl.col("digest").cast(pl.Int128).sum().cast(pl.String)
    return counts.group_by("month").agg(digest, pl.sum("submissions", "comments")).sort("month")


def why_no_posts(files: pl.DataFrame, raw: Path) -> str:
    if filtered := files["rows_filtered"].sum():
        return (
            f"All {filtered:,} posts in raw/ were left out. Check consent.txt and, with "
            "ingest.filter on, the names under [communities]."
        )
    reasons = "".join(
        f"\n  {name}: {'it has no rows' if kind != 'skipped' else note}"
        for name, kind, note in files.select("file", "format", "note").head(5).rows()
    )
    return (
        f"No file in {raw} holds Reddit posts.{reasons}\nPut dumps or tables "
        "of posts there, or name a table's columns under [[ingest.files]] in study.toml."
    )


def unread_warning(tallies: Collection[Tally]) -> str | None:
    messages = []
    if rejected := sum(tally.rejected for tally in tallies):
        reasons = Counter(reason for tally in tallies for _, reason in tally.rejects)
        messages.append(
            f"Malformed rows left out: {rejected:,}. The commonest reason: "
            f"{reasons.most_common(1)[0][0]} (see the table rejected_lines)."
        )
    if skipped := [tally.note for tally in tallies if tally.may_hold_posts]:
        messages.append(
            f"Skipped files that may hold posts: {len(skipped):,}. The first is {skipped[0]} (see "
            "the table source_files)."
        )
    return " ".join(messages) or None


def quality_warnings(counts: pl.DataFrame) -> dict[str, str | None]:
    no_community, disputed = counts["posts_without_community"].sum(), counts["disputed"].sum()
    missing, fallen = thin_months(month_rows(counts))
    warnings: dict[str, str | None] = {}
    if no_community:
        warnings["communities_known"] = (
            f"Posts without a community, which no behaviour group can use: {no_community:,}. Give "
            "their files a community under [[ingest.files]] in study.toml."
        )
    if disputed:
        warnings["copies_agree"] = (
            "Ids that have different authors in different rows, yet count as one post: "
            f"{disputed:,}. Check each file's id and author columns in the table source_files."
        )
    if missing:
        warnings["no_missing_month"] = (
            f"No posts from {some(missing, _MOST_MONTHS)}, which will look like silence. Is a file "
            "missing?"
        )
    if fallen:
        warnings["steady_volume"] = (
            f"Posts fall to under a third of the months before in {some(fallen, _MOST_MONTHS)}. "
            "Is a file incomplete?"
        )
    return warnings
