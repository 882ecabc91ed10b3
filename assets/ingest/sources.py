"""Reading the files in raw/, and accounting for every row."""

from collections import Counter
from typing import Any

import polars as pl

from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.ingest.input_loss import refuse_lost_posts
from topology_recovery.assets.ingest.lists import exclusions, listed_bots, unmatched_consent
from topology_recovery.assets.ingest.passes import Passes
from topology_recovery.errors import StudyError
from topology_recovery.ingest.coverage import thin_months
from topology_recovery.ingest.folder import stamps, survey
from topology_recovery.release.manifest import LISTS_MATCH
from topology_recovery.resources.warehouse.checksums import checksums
from topology_recovery.resources.warehouse.copies import BEST_TIME, TWINS, copies
from topology_recovery.resources.warehouse.file_cache import FileCache, switch_to
from topology_recovery.resources.warehouse.tables import Query, Table
from topology_recovery.resources.workspace import Workspace
from topology_recovery.wording import some

_ROW_COUNT_COLUMNS = """
    checksum        VARCHAR  SHA-256
    format          VARCHAR  Such as `dump`, `csv` or `convokit`; or `skipped`
    rows_read       BIGINT   The sum of the next four. Empty rows and headers are not counted
    rows_kept       BIGINT   Posts that no file before it, by name, has
    rows_duplicate  BIGINT   Further copies of a post
    rows_rejected   BIGINT   Malformed rows
    rows_filtered   BIGINT   Left out by the filter, consent.txt or `forget`
"""
SOURCE_FILES = Table(
    "source_files",
    "a file in raw/",
    "file            VARCHAR  Path within raw/"
    + _ROW_COUNT_COLUMNS
    + """\
    note            VARCHAR  The columns that were read, or why it was skipped
    synthetic       BOOLEAN  Whether it holds generated posts
    """,
)
INPUT_FILES = Table(
    "input_files",
    "a file of posts, as a release shows it",
    "name  VARCHAR  Null unless it is a monthly dump's, since others may hold a username"
    + _ROW_COUNT_COLUMNS,
    public=True,
)
MONTHLY_NAME = r"(?:^|/)(R[CS]_\d{4}-\d\d(?:\.\w{2,6})?)$"
REJECTED_LINES = Table(
    "rejected_lines",
    "a malformed row, up to 10,000 a file",
    """
    file    VARCHAR  Path within raw/
    line    BIGINT   Its first line, or its number in a sheet or list, from 1
    reason  VARCHAR  What is wrong with it
    """,
)
SOURCE_MONTHS = Table(
    "source_months",
    "a month that the files have posts in",
    """
    month        DATE     Its first day
    digest       VARCHAR  Changes when any copy of one of its posts does
    submissions  BIGINT   Distinct ones, without those kept as context
    comments     BIGINT   Likewise
    """,
)
POST_TWINS = Table(
    "post_twins",
    "a row without an id that is a copy of another post",
    """
    kind       VARCHAR  `submission` or `comment`
    post_id    VARCHAR  The id that was made from its content
    twin_kind  VARCHAR  With twin_id, the key into raw_posts
    twin_id    VARCHAR  The post that it is a copy of
    """,
)
_COMMUNITIES = ["communities.support", "communities.crisis", "topology.communities"]
_MOST_MONTHS = 6  # that a warning names


def raw_files(workspace: Workspace) -> dict[str, str]:
    file_stamps = stamps(workspace.study.raw)
    if not file_stamps and not workspace.settings.behavior.variables:
        raise StudyError(
            "There is nothing to read. Put Reddit dump files (such as RC_2020-01.zst) or tables "
            f"of posts in {workspace.study.raw}, or set behavior.variables in study.toml."
        )
    return file_stamps


def raw_checksums(workspace: Workspace) -> dict[str, str]:
    return checksums(workspace.warehouse, workspace.study.raw, workspace.once(raw_files))


def _private_inputs(workspace: Workspace) -> list[object]:
    """File names and rules can hold a username, so they are recorded only as a digest."""
    settings = workspace.settings.ingest
    return [
        workspace.once(raw_checksums),
        [rule.model_dump(exclude_unset=True) for rule in settings.files],
        workspace.once(listed_bots) if settings.filter else None,
        *workspace.once(exclusions).state,
    ]


def _read_all(step: Step) -> Passes:
    workspace, settings = step.workspace, step.settings
    named = settings.communities.support + settings.communities.crisis
    files, communities = workspace.once(raw_files), sorted({*named, *settings.topology.communities})
    sources = survey(workspace.study.raw, files, workspace.settings.ingest.files, communities)
    cache = FileCache(step.warehouse, workspace.settings.ingest.threads)
    sums = workspace.once(raw_checksums)
    passes = Passes(step.warehouse, cache, workspace.once(exclusions), files, sums)
    passes.first(sources, communities if settings.ingest.filter else None)
    if settings.ingest.filter and settings.ingest.context:
        bots = workspace.once(listed_bots)
        passes.context(sources, communities, settings.ingest.look_back_months, bots)
    return passes


@table_asset(
    SOURCE_FILES,
    INPUT_FILES,
    REJECTED_LINES,
    SOURCE_MONTHS,
    POST_TWINS,
    group="ingest",
    settings=["ingest.filter", "ingest.context", "ingest.look_back_months", *_COMMUNITIES],
    files=_private_inputs,
    checks={
        "all_read": "No row was malformed, and no file that may hold posts was skipped.",
        LISTS_MATCH: "Each line of consent.txt matches an author.",
        "communities_known": "Every post has a community.",
        "copies_agree": "Rows with the same id have the same author.",
        "no_missing_month": "No month between the first and the last lacks its posts.",
        "steady_volume": "No month has under a third of the posts of the months before it.",
    },
)
def source_files(step: Step) -> Result:
    """A new or changed file is read once, whatever months it holds, and its names are hashed."""
    passes = _read_all(step)
    refuse_lost_posts(step.workspace, passes)
    statements = switch_to(passes.all_ids, passes.read_ids)
    file_numbers = [place for place, ids in enumerate(passes.read_ids.values()) for _ in ids]
    reads = "SELECT unnest($1::VARCHAR[]) AS read_id, unnest($2::INTEGER[]) AS place"
    with step.warehouse.connect(), step.warehouse.scratch(Query(TWINS, [passes.all_ids])) as twins:
        rows, values = copies(reads, twins), (passes.all_ids, file_numbers)
        stored = dict(step.query(f"SELECT place, count(*) FROM {rows} GROUP BY 1", *values).rows())
        counts = step.query(
            f"""SELECT month, place, count(*) AS posts, sum(digests)::VARCHAR AS digest,
                       count(*) FILTER (kind = 'submission' AND NOT is_context) AS submissions,
                       count(*) FILTER (kind = 'comment' AND NOT is_context) AS comments,
                       count(*) FILTER (lacks_community) AS posts_without_community,
                       count(*) FILTER (disputed) AS disputed
                FROM (SELECT date_trunc('month', {BEST_TIME})::DATE AS month, min(place) AS place,
                             kind, sum(DISTINCT row_digest) AS digests,
                             min(is_context) AS is_context, count(community) = 0 AS lacks_community,
                             min(user_id) <> max(user_id) AS disputed
                      FROM {rows} GROUP BY kind, post_id)
                GROUP BY month, place""",
            *values,
        )
        twin_rows = step.query(f"FROM {twins}")
    kept = dict(counts.group_by("place").agg(pl.sum("posts")).rows())
    files = pl.DataFrame(
        [
            _row_counts(passes, name, stored.get(place, 0), kept.get(place, 0))
            for place, name in enumerate(passes.read_ids)
        ]
    )
    if not kept:
        if not step.workspace.settings.behavior.variables:
            raise StudyError(_why_no_posts(step, files))
        return Result(shortfall="The study has no posts in raw/.", statements=statements)
    months = counts.group_by("month").agg(
        pl.col("digest").cast(pl.Int128).sum().cast(pl.String), pl.sum("submissions", "comments")
    )
    rejects = [(name, *row) for name in passes.read_ids for row in passes.tally(name).rejects]
    public = files.filter(pl.col("format") != "skipped").drop("note", "synthetic")
    return Result(
        {
            SOURCE_FILES: files,
            INPUT_FILES: public.with_columns(pl.col("file").str.extract(MONTHLY_NAME)).rename(
                {"file": "name"}
            ),
            REJECTED_LINES: pl.DataFrame(rejects, ["file", "line", "reason"], orient="row"),
            SOURCE_MONTHS: months.sort("month"),
            POST_TWINS: twin_rows,
        },
        facts={
            "rows": {
                c.removeprefix("rows_"): files[c].sum() for c in files.columns if "rows_" in c
            },
            "synthetic": files["synthetic"].any(),
        },
        notes={"skipped files": len(files) - len(public), "passes made": passes.cache.reads_made},
        warnings={
            "all_read": _unread_warning(passes),
            LISTS_MATCH: _unmatched_lines(step, passes),
            **_quality_warnings(counts, months),
        },
        statements=statements,
    )


def _unmatched_lines(step: Step, passes: Passes) -> str | None:
    if passes.exclusions.consenting is None:
        return None
    query = "SELECT DISTINCT user_id FROM cache.file_posts WHERE read_id IN ?::VARCHAR[]"
    return unmatched_consent(step.workspace, step.query(query, passes.all_ids)["user_id"], "raw/")


def _row_counts(passes: Passes, name: str, stored: int, kept: int) -> dict[str, Any]:
    tally = passes.tally(name)
    return {
        "file": name,
        "checksum": passes.checksums[name],
        "format": tally.format,
        "rows_read": tally.read,
        "rows_kept": kept,
        "rows_duplicate": stored - kept,
        "rows_rejected": tally.rejected,
        "rows_filtered": tally.read - tally.rejected - stored,
        "note": tally.note,
        "synthetic": tally.synthetic,
    }


def _why_no_posts(step: Step, files: pl.DataFrame) -> str:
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
        f"No file in {step.workspace.study.raw} holds Reddit posts.{reasons}\nPut dumps or tables "
        "of posts there, or name a table's columns under [[ingest.files]] in study.toml."
    )


def _unread_warning(passes: Passes) -> str | None:
    tallies = list(map(passes.tally, passes.read_ids))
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


def _quality_warnings(counts: pl.DataFrame, months: pl.DataFrame) -> dict[str, str | None]:
    no_community, disputed = counts["posts_without_community"].sum(), counts["disputed"].sum()
    missing, fallen = thin_months(months)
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
