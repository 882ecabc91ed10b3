"""Reading the files in raw/, and accounting for every row."""

from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.errors import StudyError
from topology_recovery.ingest import accounting
from topology_recovery.ingest.exclusions import Forgotten
from topology_recovery.ingest.folder import survey
from topology_recovery.release.manifest import LISTS_MATCH
from topology_recovery.resources.input_files import raw_checksums, raw_files
from topology_recovery.resources.name_lists import exclusions, listed_bots, unmatched_consent
from topology_recovery.resources.warehouse.copies import count_copies
from topology_recovery.resources.warehouse.file_cache import FileCache, switch_to
from topology_recovery.resources.warehouse.input_loss import refuse_lost_posts
from topology_recovery.resources.warehouse.passes import Passes
from topology_recovery.resources.warehouse.tables import Table
from topology_recovery.resources.workspace import Workspace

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
    if later_posts := passes.forgotten_posts - step.workspace.forgotten.posts:
        step.workspace.forget(Forgotten(posts=later_posts))  # for their copies, and links to them
    statements = switch_to(passes.all_ids, passes.read_ids)
    stored, counts, twins = count_copies(step.warehouse, list(passes.read_ids.values()))
    tallies = {name: passes.tally(name) for name in passes.read_ids}
    files = accounting.file_rows(tallies, passes.checksums, stored, counts)
    if counts.is_empty():
        if not step.workspace.settings.behavior.variables:
            raise StudyError(accounting.why_no_posts(files, step.workspace.study.raw))
        return Result(shortfall="The study has no posts in raw/.", statements=statements)
    shareable = accounting.shareable_files(files)
    rows = {c.removeprefix("rows_"): files[c].sum() for c in files.columns if "rows_" in c}
    return Result(
        {
            SOURCE_FILES: files,
            INPUT_FILES: shareable,
            REJECTED_LINES: accounting.rejected_lines(tallies),
            SOURCE_MONTHS: accounting.month_rows(counts),
            POST_TWINS: twins,
        },
        facts={"rows": rows, "synthetic": files["synthetic"].any()},
        notes={
            "skipped files": len(files) - len(shareable),
            "passes made": passes.cache.reads_made,
        },
        warnings={
            "all_read": accounting.unread_warning(tallies.values()),
            LISTS_MATCH: _unmatched_lines(step, passes),
            **accounting.quality_warnings(counts),
        },
        statements=statements,
    )


def _unmatched_lines(step: Step, passes: Passes) -> str | None:
    if passes.exclusions.consenting is None:
        return None
    query = "SELECT DISTINCT user_id FROM cache.file_posts WHERE read_id IN ?::VARCHAR[]"
    return unmatched_consent(step.workspace, step.query(query, passes.all_ids)["user_id"], "raw/")
