"""The topology cohort and its posts."""

from collections.abc import Iterator

import polars as pl

from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.ingest.posts import raw_posts
from topology_recovery.ingest.cohort import (
    LANGUAGE_SAMPLE_CHARACTERS,
    LANGUAGE_SAMPLE_POSTS,
    LATER_DELETED,
    NOT_ENGLISH,
    activity_rules,
    apply_rules,
    english_characters,
)
from topology_recovery.privacy import people
from topology_recovery.release.manifest import LISTS_MATCH
from topology_recovery.resources.name_lists import (
    bots_list,
    deleted_list,
    is_bot_sql,
    listed_as_deleted,
    listed_bots,
)
from topology_recovery.resources.warehouse.checkpoints import fill_scores
from topology_recovery.resources.warehouse.tables import Query, Table
from topology_recovery.resources.workspace import Workspace
from topology_recovery.validation.self_reports import Phrases
from topology_recovery.versions import cache_key

COHORT = Table(
    "cohort",
    "a user included in the topology analysis",
    """
    user_id     VARCHAR  The user's pseudonym
    post_count  INTEGER  Posts with text
    span_days   DOUBLE   From the first of them to the last
    """,
    public=True,
)
COHORT_FLOW = Table(
    "cohort_flow",
    "a rule of the cohort, in the order applied",
    """
    rule     VARCHAR  Why authors were left out
    removed  INTEGER  Authors that it removed
    """,
    public=True,
)
DELETED_ACCOUNTS = Table(
    "deleted_accounts",
    "a user who would be in the cohort but is listed in deleted_accounts.txt",
    """
    user_id  VARCHAR  The user's pseudonym
    """,
)
COHORT_POSTS = Table(
    "cohort_posts",
    "a post of a cohort user",
    """
    user_id              VARCHAR    The author's pseudonym
    step                 INTEGER    Position among their posts, from 0; ties go by id
    day                  DOUBLE     Days since their first post
    created_at           TIMESTAMP  In UTC
    kind                 VARCHAR    With post_id, the key into raw_posts
    post_id              VARCHAR    Reddit's id
    reports_improvement  BOOLEAN    Whether it affirms an improvement phrase
    text                 VARCHAR    What the models read; null if withholding left nothing
    has_phrase           BOOLEAN    Whether it has an improvement phrase, affirmed or not
    other_text           VARCHAR    If so, its text under the opposite withhold_label_text
    """,
)

SCOPE = ["topology.communities", "topology.kinds"]
_IN_SCOPE = """(len($1::VARCHAR[]) = 0 OR lower(community) IN $1::VARCHAR[]) AND kind IN $2
               AND NOT is_context"""


def phrases(workspace: Workspace) -> Phrases:
    return Phrases.read(workspace.study.phrases_file)


@table_asset(
    COHORT,
    COHORT_FLOW,
    DELETED_ACCOUNTS,
    group="topology",
    parents=[raw_posts],
    settings=[*SCOPE, "topology.min_posts", "topology.min_span_days"],
    files=lambda workspace: [workspace.once(listed_bots), workspace.once(listed_as_deleted)],
    checks={LISTS_MATCH: "Each line of bots.txt and deleted_accounts.txt matches an author."},
)
def cohort(step: Step) -> Result:
    """Enough posts over enough time, mainly in English, by an account that is no bot."""
    rules = step.settings.topology
    scope = (rules.communities, rules.kinds)
    authors = step.query(
        f"""SELECT user_id, bool_or({is_bot_sql("$3")}) AS is_bot,
                   count(text) AS post_count,
                   coalesce(epoch(max(created_at) FILTER (text NOT NULL)
                                - min(created_at) FILTER (text NOT NULL)) / 86400, 0) AS span_days
            FROM raw_posts WHERE {_IN_SCOPE} AND user_id IS NOT NULL GROUP BY user_id""",
        *scope,
        step.workspace.once(listed_bots),
    )
    active, removed = apply_rules(authors, activity_rules(rules.min_posts, rules.min_span_days))
    foreign = _foreign(step, active["user_id"].to_list())
    last_rules = {NOT_ENGLISH: pl.col("user_id").is_in(foreign.implode())}
    deleted = pl.col("user_id").is_in(listed := step.workspace.once(listed_as_deleted))
    controls = apply_rules(active, last_rules)[0].filter(deleted)
    included, by_list = apply_rules(
        active, last_rules | ({LATER_DELETED: deleted} if listed else {})
    )
    removed |= by_list
    anonymous = step.query(
        f"SELECT count(*) FROM raw_posts WHERE {_IN_SCOPE} AND user_id IS NULL", *scope
    )
    return Result(
        {
            COHORT: included.drop("is_bot").sort("user_id"),
            DELETED_ACCOUNTS: controls.select("user_id").sort("user_id"),
            COHORT_FLOW: pl.DataFrame({"rule": list(removed), "removed": list(removed.values())}),
        },
        shortfall=None if len(included) else _why_nobody(removed, bool(rules.communities)),
        facts={"users removed": removed, "posts by deleted accounts": anonymous.item()},
        warnings={LISTS_MATCH: _unmatched_lines(step)},
    )


def _unmatched_lines(step: Step) -> str:
    lists = [step.workspace.once(bots_list), step.workspace.once(deleted_list)]
    authors = step.query(
        "SELECT DISTINCT user_id FROM raw_posts WHERE user_id IN ?::VARCHAR[]",
        [user for names in lists for user in names.users],
    )["user_id"]
    return " ".join(filter(None, (names.unmatched(authors, "the posts") for names in lists)))


def _foreign(step: Step, users: list[str]) -> pl.Series:
    """Those with under half of their characters in English, over a sample of their posts."""
    rules = step.settings.topology
    samples = step.sql(
        f"""SELECT user_id, left(model_text(text), {LANGUAGE_SAMPLE_CHARACTERS}) AS start,
                   md5_number_lower(start) AS text_hash
            FROM raw_posts SEMI JOIN (
                SELECT kind, post_id FROM raw_posts
                WHERE {_IN_SCOPE} AND text IS NOT NULL AND user_id IN (SELECT unnest($3::VARCHAR[]))
                QUALIFY row_number() OVER (PARTITION BY user_id ORDER BY md5(post_id || kind))
                        <= {LANGUAGE_SAMPLE_POSTS}
            ) USING (kind, post_id)""",
        rules.communities,
        rules.kinds,
        users,
    )
    model_id = cache_key("language", "py3langid")
    with step.warehouse.scratch(samples) as sampled:
        texts = Query(f"SELECT text_hash, start AS text FROM {sampled}")
        fill_scores(step.warehouse, model_id, texts, english_characters, "Languages of")
        return step.query(
            f"""SELECT user_id FROM {sampled} JOIN cache.scores USING (text_hash)
                WHERE model_id = ? GROUP BY user_id HAVING sum(score) < 0""",
            model_id,
        )["user_id"]


def _why_nobody(removed: dict[str, int], limited: bool) -> str:
    if not any(removed.values()):
        where = "topology.communities and topology.kinds" if limited else "topology.kinds"
        return f"The cohort is empty: no post within {where} has a named author."
    reasons = "; ".join(f"{rule}: {people(count)}" for rule, count in removed.items() if count)
    return f"The cohort is empty. Authors left out, by rule: {reasons}."


def scanned_posts(step: Step, users: str) -> Iterator[pl.DataFrame]:
    """The posts of the users in this table, in order, with what the phrases find in them."""
    rules = step.settings.topology
    posts = step.sql(
        f"""SELECT user_id, row_number() OVER history - 1 AS step,
                   epoch(created_at - first_value(created_at) OVER history) / 86400 AS day,
                   created_at, kind, post_id, model_text(text) AS text
            FROM raw_posts SEMI JOIN {users} USING (user_id)
            WHERE {_IN_SCOPE} AND text IS NOT NULL
            WINDOW history AS (
                PARTITION BY user_id ORDER BY created_at, length(post_id), post_id, kind)
            ORDER BY user_id, step""",
        rules.communities,
        rules.kinds,
    )
    for batch in step.stream(posts, "Finding self-reports"):
        yield batch.hstack(step.workspace.once(phrases).scan(batch["text"]))


@table_asset(
    COHORT_POSTS,
    group="topology",
    parents=[cohort, raw_posts],
    settings=[*SCOPE, "topology.withhold_label_text"],
    files=phrases,
)
def cohort_posts(step: Step) -> Result:
    """Sentences with an improvement phrase are withheld, so no model reads its own label."""
    kept, withheld = pl.col("text"), pl.col("withheld")
    text, other = (
        (withheld, kept) if step.settings.topology.withhold_label_text else (kept, withheld)
    )
    has_phrase = kept.ne_missing(withheld)
    batches = (
        posts.with_columns(
            text=text, has_phrase=has_phrase, other_text=pl.when(has_phrase).then(other)
        ).drop("withheld")
        for posts in scanned_posts(step, "cohort")
    )
    return Result({COHORT_POSTS: batches})
