"""The six text scores of the posts that the behaviour analysis reads."""

from dataclasses import dataclass

import polars as pl

from topology_recovery.assets.groups import READY_MADE, behavior_posts
from topology_recovery.assets.node import Result, table_asset
from topology_recovery.assets.posts import raw_posts
from topology_recovery.assets.step import Step
from topology_recovery.behavior.variables import SCORE_ROLES
from topology_recovery.digests import digest, file_checksum
from topology_recovery.resources import checkpoints
from topology_recovery.resources.encoder import EncoderResource, Model
from topology_recovery.resources.tables import Query, Table
from topology_recovery.resources.workspace import Workspace
from topology_recovery.text.head import Head, built_in_head
from topology_recovery.text.lexical import hashed_terms

POST_SCORES = Table(
    "post_scores",
    "a post with text that the behaviour analysis reads",
    """
    kind                  VARCHAR  With post_id, the key into raw_posts
    post_id               VARCHAR  Reddit's id
    depression            DOUBLE   Expected level, from 1 (none) to 3 (severe)
    sought_information    DOUBLE   Probability that it asks for information
    sought_emotion        DOUBLE   Probability that it asks for comfort
    received_information  DOUBLE   Probability that it gives advice
    received_emotion      DOUBLE   Probability that it gives comfort
    toxicity              DOUBLE   Probability that it is hateful or offensive
    """,
)


@dataclass(frozen=True)
class Scorer:
    """Classifiers to average; or a head, by its file's checksum, and the encoder that it reads."""

    models: tuple[Model, ...]
    head: str | None = None


def scorers(workspace: Workspace) -> dict[str, Scorer]:
    """Ready-made variables need no model."""
    found: dict[str, Scorer] = {}
    if workspace.settings.behavior.variables:
        return found
    identify = EncoderResource(workspace).identify
    for variable, chosen in workspace.settings.scorers:
        if chosen.models:
            models = [
                identify(name, None, chosen.max_tokens, chosen.labels) for name in chosen.models
            ]
            found[variable] = Scorer(tuple(models))
        else:
            path = built_in_head(variable)
            card = Head.load(path).card
            encoder = identify(card["encoder"], card["revision"], card["max_tokens"])
            found[variable] = Scorer((encoder,), file_checksum(path))
    return found


def _texts(step: Step, role: str) -> Query:
    return step.sql(
        """SELECT hash_text(text) AS text_hash, model_text(text) AS text FROM raw_posts
           SEMI JOIN (FROM behavior_posts WHERE role = ?) USING (kind, post_id)
           WHERE text NOT NULL""",
        role,
    )


def _fill_scores(step: Step, variable: str, scorer: Scorer) -> list[str]:
    """Make sure that `cache.scores` holds this variable. Returns the ids that it is under."""
    texts = _texts(step, SCORE_ROLES[variable])
    if not scorer.head:
        for model in scorer.models:
            step.encoder.classify(model, texts)
        return [model.id for model in scorer.models]
    encoder, head = scorer.models[0], Head.load(built_in_head(variable))
    head_id = digest(scorer.head, encoder.id)
    unscored = checkpoints.missing("cache.scores", head_id, texts)
    step.encoder.embed(encoder, unscored)
    for rows, vectors in checkpoints.vectors(
        step.warehouse, encoder.id, unscored, f"Scoring {variable}"
    ):
        scores = head.scores(vectors, hashed_terms(rows["text"].to_list()))
        checkpoints.store(
            step.warehouse, "cache.scores", head_id, rows.select("text_hash", score=scores)
        )
    return [head_id]


@table_asset(
    POST_SCORES,
    group="behavior",
    parents=[behavior_posts, raw_posts],
    settings=["behavior.variables"],
    models=scorers,
)
def post_scores(step: Step) -> Result:
    """A score is null where no variable needs it. Built-in heads share the topology's vectors."""
    if step.settings.behavior.variables:
        return READY_MADE
    posts = step.query(
        """SELECT kind, post_id, hash_text(any_value(text)) AS text_hash,
                  list(DISTINCT role) AS roles
           FROM behavior_posts JOIN raw_posts USING (kind, post_id)
           WHERE text NOT NULL AND role <> 'other_activity' GROUP BY ALL ORDER BY kind, post_id"""
    )
    for variable, scorer in step.workspace.once(scorers).items():
        scores = step.query(
            "SELECT text_hash, avg(score) score FROM cache.scores WHERE model_id IN ? GROUP BY 1",
            _fill_scores(step, variable, scorer),
        )
        needed = pl.col("roles").list.contains(SCORE_ROLES[variable])
        posts = posts.join(scores, "text_hash", how="left", maintain_order="left")
        posts = posts.with_columns(pl.when(needed).then("score").alias(variable)).drop("score")
    return Result({POST_SCORES: posts.drop("text_hash", "roles")}, facts={"scorers": _cards(step)})


def _cards(step: Step) -> dict[str, object]:
    return {
        variable: Head.load(built_in_head(variable)).card
        if scorer.head
        else {"classifiers": [model.name for model in scorer.models]}
        for variable, scorer in step.workspace.once(scorers).items()
    }
