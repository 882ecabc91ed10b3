"""The cohort's posts as vectors."""

from dataclasses import asdict

from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.topology.cohort import cohort_posts
from topology_recovery.resources.compute.encoder import EncoderResource, Model
from topology_recovery.resources.input_files import raw_files
from topology_recovery.resources.warehouse.tables import Query, Table
from topology_recovery.resources.workspace import Workspace

EMBEDDINGS = Table(
    "embeddings",
    "an embedded post of a cohort user",
    """
    user_id      VARCHAR  The author's pseudonym
    step         INTEGER  Position among their posts
    day          DOUBLE   Days since their first post
    model_id     VARCHAR  With text_hash, the key into cache.vectors
    text_hash    UBIGINT  Identifies the text that was read
    token_count  INTEGER  Tokens read
    was_cut      BOOLEAN  Whether the post went on beyond encoder.max_tokens
    """,
)
COHORT_TEXTS = "SELECT hash_text(text) AS text_hash, text FROM cohort_posts WHERE text IS NOT NULL"
_NEW_OWNERS = """INSERT INTO cache.text_owners
                 SELECT user_id, text_hash FROM embeddings EXCEPT FROM cache.text_owners"""


def trajectory_encoder(workspace: Workspace) -> Model | None:
    """A study without posts needs no model."""
    if not workspace.once(raw_files):
        return None
    encoder = workspace.settings.encoder
    return EncoderResource(workspace).identify(encoder.model, encoder.revision, encoder.max_tokens)


@table_asset(EMBEDDINGS, group="topology", parents=[cohort_posts], models=trajectory_encoder)
def embeddings(step: Step) -> Result:
    """Each distinct text is encoded once, in checkpoints that the behaviour scores share."""
    model = step.workspace.once(trajectory_encoder)
    assert model is not None
    encoded = step.encoder.embed(model, step.sql(COHORT_TEXTS))
    posts = step.query(
        """SELECT user_id, step, day, model_id, text_hash, token_count, was_cut
           FROM cohort_posts JOIN cache.vectors ON text_hash = hash_text(text) AND model_id = ?
           ORDER BY user_id, step""",
        model.id,
    )
    return Result(
        {EMBEDDINGS: posts},
        facts={
            "encoder": asdict(model),
            "model_id": model.id,
            "distinct texts": posts["text_hash"].n_unique(),
            "share cut": posts["was_cut"].sum() / max(len(posts), 1),
            "posts left empty": step.record(cohort_posts).tables["cohort_posts"]["rows"]
            - len(posts),
        },
        notes={"texts encoded in this run": encoded},
        statements=[Query(_NEW_OWNERS)],
    )
