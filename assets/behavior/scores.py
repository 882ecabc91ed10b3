"""The six text scores of the posts that the behaviour analysis reads."""

from typing import Any

import polars as pl

from topology_recovery.assets.behavior.posts import behavior_posts
from topology_recovery.assets.behavior.ready_made import READY_MADE
from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.ingest.posts import raw_posts
from topology_recovery.resources.scorers import (
    Scorer,
    evaluation_sets,
    heads,
    score_texts,
    scorers,
    stored_scores,
)
from topology_recovery.resources.warehouse.tables import Query, Table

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
    flexible=True,
)


def _texts(step: Step, role: str) -> Query:
    return step.sql(
        """SELECT hash_text(text) AS text_hash, model_text(text) AS text FROM raw_posts
           SEMI JOIN (FROM behavior_posts WHERE role = ?) USING (kind, post_id)
           WHERE text NOT NULL""",
        role,
    )


@table_asset(
    POST_SCORES,
    group="behavior",
    parents=[behavior_posts, raw_posts],
    settings=["behavior.variables"],
    models=scorers,
    files=evaluation_sets,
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
    by_variable = step.workspace.once(scorers)
    for role in dict.fromkeys(scorer.role for scorer in by_variable.values()):
        of_role = {name: scorer for name, scorer in by_variable.items() if scorer.role == role}
        score_texts(step.workspace, step.encoder, of_role, _texts(step, role))
    for variable, scorer in by_variable.items():
        scores = stored_scores(step.workspace, scorer)
        needed = pl.col("roles").list.contains(scorer.role)
        posts = posts.join(scores, "text_hash", how="left", maintain_order="left")
        posts = posts.with_columns(pl.when(needed).then("score").alias(variable)).drop("score")
    facts = {
        "roles": {variable: scorer.role for variable, scorer in by_variable.items()},
        "scorers": {
            variable: _card(step, variable, scorer) for variable, scorer in by_variable.items()
        },
    }
    return Result({POST_SCORES: posts.drop("text_hash", "roles")}, facts=facts)


def _card(step: Step, variable: str, scorer: Scorer) -> dict[str, Any]:
    from topology_recovery.scoring.cards import classifier_card
    from topology_recovery.scoring.labelled import levels_of, read_labelled

    if scorer.head:
        head, _ = step.workspace.once(heads)[variable]
        card = dict(head.card)
    else:
        models = [(m.name, step.encoder.source(m.name), m.revision) for m in scorer.models]
        card = classifier_card(models) | {"labels": scorer.models[0].labels}
    if evaluation := step.workspace.once(evaluation_sets).get(variable):
        from topology_recovery.scoring.training import measure

        file_name, _ = evaluation
        path = step.workspace.study.locate(file_name)
        texts, truth, levels = read_labelled(path, levels_of(card["labels"]))
        listed = Query(
            "SELECT hash_text(text) AS text_hash, text FROM unnest(?::VARCHAR[]) t(text)", [texts]
        )
        score_texts(step.workspace, step.encoder, {variable: scorer}, listed)
        scores = stored_scores(step.workspace, scorer)
        ordered = step.warehouse.query(*listed).join(scores, "text_hash", maintain_order="left")
        quality = measure(truth, ordered["score"].to_numpy(), list(levels.values()))
        card["quality"] = quality | {"method": f"the labels in {path.name}"}
    return card
