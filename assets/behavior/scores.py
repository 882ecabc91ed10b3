"""The six text scores of the posts that the behaviour analysis reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from topology_recovery.assets.behavior.groups import READY_MADE, behavior_posts
from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.ingest.posts import raw_posts
from topology_recovery.behavior.variables import SCORE_ROLES
from topology_recovery.digests import digest, file_checksum
from topology_recovery.errors import StudyError
from topology_recovery.ingest.tables import read_text
from topology_recovery.resources.compute.encoder import EncoderResource, Model
from topology_recovery.resources.warehouse import checkpoints
from topology_recovery.resources.warehouse.tables import Query, Table
from topology_recovery.resources.workspace import Workspace
from topology_recovery.text.head import Head, head_file
from topology_recovery.text.lexical import hashed_terms
from topology_recovery.versions import version_of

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


@dataclass(frozen=True)
class Scorer:
    """`models` are classifiers to average or, if `head` has a file's checksum, its encoder."""

    role: str
    models: tuple[Model, ...]
    head: str | None = None

    @property
    def score_ids(self) -> list[str]:
        """The keys of its rows in `cache.scores`."""
        if not self.head:
            return [model.id for model in self.models]
        return [digest(self.head, self.models[0].id, version_of("heads"))]


def heads(workspace: Workspace) -> dict[str, tuple[Head, Path]]:
    paths = {
        variable: head_file(variable, settings.head, workspace.study.locate)
        for variable, settings in workspace.settings.scorers.by_variable().items()
        if not settings.models
    }
    return {variable: (Head.load(path), path) for variable, path in paths.items()}


def scorers(workspace: Workspace) -> dict[str, Scorer]:
    """Each variable's scorer. None at all with ready-made variables, which need no model."""
    by_variable: dict[str, Scorer] = {}
    if workspace.settings.behavior.variables:
        return by_variable
    identify = EncoderResource(workspace).identify
    for variable, settings in workspace.settings.scorers.by_variable().items():
        role = SCORE_ROLES.get(variable) or workspace.settings.scorers.custom[variable].reads
        if settings.models:
            models = [
                identify(name, None, settings.max_tokens, settings.labels)
                for name in settings.models
            ]
            by_variable[variable] = Scorer(role, tuple(models))
            continue
        head, path = workspace.once(heads)[variable]
        encoder = identify(head.card["encoder"], head.card["revision"], head.card["max_tokens"])
        if encoder.revision != head.card["revision"]:
            raise StudyError(
                f"{encoder.name} has changed since {path.name} was made. Train the head again."
            )
        by_variable[variable] = Scorer(role, (encoder,), file_checksum(path))
    return by_variable


def evaluation_sets(workspace: Workspace) -> dict[str, list[str]]:
    """By variable, the name and the digest of the file that its scorer is evaluated on."""
    return {
        variable: [name, digest(read_text(workspace.study.locate(name)))]
        for variable, settings in workspace.settings.scorers.by_variable().items()
        if (name := settings.evaluate_on)
    }


def _texts(step: Step, role: str) -> Query:
    return step.sql(
        """SELECT hash_text(text) AS text_hash, model_text(text) AS text FROM raw_posts
           SEMI JOIN (FROM behavior_posts WHERE role = ?) USING (kind, post_id)
           WHERE text NOT NULL""",
        role,
    )


def _stored_scores(step: Step, scorer: Scorer) -> pl.DataFrame:
    return step.query(
        "SELECT text_hash, avg(score) AS score FROM cache.scores WHERE model_id IN ? GROUP BY 1",
        scorer.score_ids,
    )


def _fill_scores(step: Step, by_variable: Mapping[str, Scorer], texts: Query) -> None:
    """Heads on one encoder share a pass over the texts' vectors and terms."""
    by_encoder: dict[Model, dict[str, Head]] = {}
    for variable, scorer in by_variable.items():
        if scorer.head:
            head, _ = step.workspace.once(heads)[variable]
            by_encoder.setdefault(scorer.models[0], {})[scorer.score_ids[0]] = head
        else:
            for model in scorer.models:
                step.encoder.classify(model, texts)
    for encoder, encoder_heads in by_encoder.items():
        unscored = Query(
            f"""SELECT DISTINCT text_hash, text, coalesce(done, []) AS done FROM ({texts.sql})
                LEFT JOIN (SELECT text_hash, list(model_id) AS done FROM cache.scores
                           WHERE model_id IN ? GROUP BY 1) USING (text_hash)
                WHERE len(coalesce(done, [])) < ?""",
            [*texts.parameters, list(encoder_heads), len(encoder_heads)],
        )
        step.encoder.embed(
            encoder, Query(f"SELECT text_hash, text FROM ({unscored.sql})", unscored.parameters)
        )
        for rows, vectors in checkpoints.vectors(step.warehouse, encoder.id, unscored, "Scoring"):
            terms = hashed_terms(rows["text"].to_list())
            scored = (
                rows.with_columns(model_id=pl.lit(head_id), score=head.scores(vectors, terms))
                for head_id, head in encoder_heads.items()
            )
            new = pl.concat(scored).filter(~pl.col("done").list.contains(pl.col("model_id")))
            step.warehouse.append("cache.scores", new.drop("text", "done"))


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
        _fill_scores(step, of_role, _texts(step, role))
    for variable, scorer in by_variable.items():
        scores = _stored_scores(step, scorer)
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
        _fill_scores(step, {variable: scorer}, listed)
        scores = _stored_scores(step, scorer)
        ordered = step.warehouse.query(*listed).join(scores, "text_hash", maintain_order="left")
        quality = measure(truth, ordered["score"].to_numpy(), list(levels.values()))
        card["quality"] = quality | {"method": f"the labels in {path.name}"}
    return card
