"""A study's text scorers, and the scores that it has stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from topology_recovery.behavior.variables import SCORE_ROLES
from topology_recovery.digests import digest, file_checksum
from topology_recovery.errors import StudyError
from topology_recovery.ingest.tables import read_text
from topology_recovery.resources.compute.encoder import EncoderResource, Model
from topology_recovery.resources.warehouse import checkpoints
from topology_recovery.resources.warehouse.tables import Query
from topology_recovery.resources.workspace import Workspace
from topology_recovery.text.head import Head, head_file
from topology_recovery.text.lexical import hashed_terms
from topology_recovery.versions import version_of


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


def stored_scores(workspace: Workspace, scorer: Scorer) -> pl.DataFrame:
    return workspace.warehouse.query(
        "SELECT text_hash, avg(score) AS score FROM cache.scores WHERE model_id IN ? GROUP BY 1",
        [scorer.score_ids],
    )


def score_texts(
    workspace: Workspace, networks: EncoderResource, by_variable: Mapping[str, Scorer], texts: Query
) -> None:
    """Heads on one encoder share a pass over the texts' vectors and terms."""
    by_encoder: dict[Model, dict[str, Head]] = {}
    for variable, scorer in by_variable.items():
        if scorer.head:
            head, _ = workspace.once(heads)[variable]
            by_encoder.setdefault(scorer.models[0], {})[scorer.score_ids[0]] = head
        else:
            for model in scorer.models:
                networks.classify(model, texts)
    for encoder, encoder_heads in by_encoder.items():
        unscored = Query(
            f"""SELECT DISTINCT text_hash, text, coalesce(done, []) AS done FROM ({texts.sql})
                LEFT JOIN (SELECT text_hash, list(model_id) AS done FROM cache.scores
                           WHERE model_id IN ? GROUP BY 1) USING (text_hash)
                WHERE len(coalesce(done, [])) < ?""",
            [*texts.parameters, list(encoder_heads), len(encoder_heads)],
        )
        networks.embed(
            encoder, Query(f"SELECT text_hash, text FROM ({unscored.sql})", unscored.parameters)
        )
        for rows, vectors in checkpoints.vectors(
            workspace.warehouse, encoder.id, unscored, "Scoring"
        ):
            terms = hashed_terms(rows["text"].to_list())
            scored = (
                rows.with_columns(model_id=pl.lit(head_id), score=head.scores(vectors, terms))
                for head_id, head in encoder_heads.items()
            )
            new = pl.concat(scored).filter(~pl.col("done").list.contains(pl.col("model_id")))
            workspace.warehouse.append("cache.scores", new.drop("text", "done"))
