"""Scoring texts, evaluating a scorer and training a head, outside a study's graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from topology_recovery.behavior.variables import SCORE_ROLES
from topology_recovery.errors import StudyError
from topology_recovery.ingest.tables import read_table
from topology_recovery.progress import track
from topology_recovery.scoring.labelled import levels_of, model_texts, read_labelled, soft_targets
from topology_recovery.scoring.training import Examples, measure, nearest_levels, train_head
from topology_recovery.settings import Scorer, Settings
from topology_recovery.settings_file import load_settings
from topology_recovery.study import Study
from topology_recovery.text.classifier import Classifier
from topology_recovery.text.encoder import Encoder
from topology_recovery.text.head import Head, built_in_head, head_file
from topology_recovery.text.lexical import hashed_terms
from topology_recovery.text.models import resolve_revision
from topology_recovery.text.network import Network

_TEXTS_PER_CHUNK = 1024

Quality = dict[str, Any]  # as `training.measure` gives it


@dataclass(frozen=True)
class Scoring:
    """A study's scorers; without a study, the built-in ones."""

    study: Study
    settings: Settings

    @classmethod
    def of(cls, folder: Path | None) -> "Scoring":
        if folder is None:
            return cls(Study(Path.cwd()), Settings())
        study = Study.open(folder)
        return cls(study, load_settings(study.settings_file))

    def scorer(self, variable: str) -> Scorer:
        if variable not in (known := self.settings.scorers.by_variable()):
            raise StudyError(f"There is no scorer {variable}. Choose from: {', '.join(known)}.")
        return known[variable]

    def head(self, variable: str) -> Head:
        return Head.load(head_file(variable, self.scorer(variable).head, self.study.locate))

    def levels(self, variable: str) -> dict[str, float]:
        scorer = self.scorer(variable)
        return levels_of(scorer.labels if scorer.models else self.head(variable).card["labels"])

    def _options(self, max_tokens: int) -> dict[str, Any]:
        encoder = self.settings.encoder
        precision = None if encoder.precision == "auto" else encoder.precision
        return {"max_tokens": max_tokens, "device": encoder.device, "precision": precision}

    def vectors(self, card: dict[str, Any], texts: Sequence[str]) -> np.ndarray:
        source = self.study.model_source(card["encoder"])
        return _outputs(
            Encoder(source, card["revision"], **self._options(card["max_tokens"])), texts
        )

    def scores(self, variable: str, texts: Sequence[str]) -> np.ndarray:
        scorer = self.scorer(variable)
        if not scorer.models:
            head = self.head(variable)
            return head.scores(self.vectors(head.card, texts), hashed_terms(texts))
        sources = map(self.study.model_source, scorer.models)
        options = self._options(scorer.max_tokens)
        by_model = [
            _outputs(Classifier(source, None, scorer.labels, **options), texts)
            for source in sources
        ]
        return np.hstack(by_model).mean(axis=1, dtype=float)

    def train(
        self, texts: list[str], targets: np.ndarray, card: dict[str, Any], output: Path
    ) -> Quality:
        """On the study's own encoder, so that the head costs no further pass."""
        encoder = self.settings.encoder
        revision = resolve_revision(self.study.model_source(encoder.model), encoder.revision)
        card |= {"encoder": encoder.model, "revision": revision, "max_tokens": encoder.max_tokens}
        head = train_head(
            Examples(np.array(texts, object), self.vectors(card, texts), targets), card
        )
        head.save(output)
        return dict(head.card["quality"])


def _outputs(network: Network, texts: Sequence[str]) -> np.ndarray:
    chunks = (
        texts[start : start + _TEXTS_PER_CHUNK] for start in range(0, len(texts), _TEXTS_PER_CHUNK)
    )
    parts = []
    with track(f"Reading {len(texts):,} texts", len(texts)) as advance:
        for encoded in network.stream(chunks):
            parts.append(encoded.values)
            advance(len(encoded.values))
    return np.concatenate(parts)


def score(scoring: Scoring, variable: str, path: Path) -> pl.DataFrame:
    """A row for each of the file's, null where it has no text. A graded scale adds a label."""
    levels, texts = scoring.levels(variable), read_table(path, ["text"]).cells["text"]
    scores, has_text = np.full(len(texts), np.nan), (texts != "").to_numpy()
    if has_text.any():
        scores[has_text] = scoring.scores(variable, model_texts(texts.filter(has_text)))
    rows = pl.DataFrame({"score": scores}, nan_to_null=True)
    if len(levels) <= 2:
        return rows
    labels = pl.Series(list(levels)).gather(nearest_levels(scores, list(levels.values())))
    return rows.with_columns(label=pl.when(pl.col("score").is_not_null()).then(labels))


def evaluate(scoring: Scoring, variable: str, path: Path) -> Quality:
    texts, truth, levels = read_labelled(path, scoring.levels(variable))
    return measure(truth, scoring.scores(variable, texts), list(levels.values()))


def train(
    scoring: Scoring, variable: str, path: Path, output: Path, credit: str, licence: str
) -> Quality:
    _refuse_to_overwrite(output)
    scale = Head.load(built_in_head(variable)).card["labels"] if variable in SCORE_ROLES else None
    texts, truth, levels = read_labelled(path, scale)
    card = {
        "labels": levels,
        "data": f"{len(texts):,} texts in {path.name}",
        "credit": credit,
        "licence": licence,
        "limits": "Measured only on texts like those that it was fitted on.",
    }
    return scoring.train(texts, np.eye(len(levels))[truth], card, output)


def distill(scoring: Scoring, variable: str, output: Path, sample: int) -> Quality:
    from topology_recovery.assets.ingest.posts import raw_posts
    from topology_recovery.operations.run import up_to_date
    from topology_recovery.resources.name_lists import is_bot_sql, listed_bots

    _refuse_to_overwrite(output)
    if not (teachers := scoring.scorer(variable).models):
        raise StudyError(
            f"Name the teacher: set `models` and `labels` of scorers.{variable} in study.toml."
        )
    with up_to_date(scoring.study, raw_posts) as workspace:
        texts = workspace.warehouse.query(
            f"""SELECT DISTINCT model_text(text) AS text FROM raw_posts
                WHERE text NOT NULL AND NOT {is_bot_sql("?")} ORDER BY hash_text(text) LIMIT ?""",
            [listed_bots(workspace), sample],
        )["text"].to_list()
        synthetic = "synthetic " if workspace.is_synthetic else ""
    levels = scoring.levels(variable)
    card = {
        "labels": levels,
        "data": f"{len(texts):,} {synthetic}posts of a study",
        "credit": f"Model-labelled by {', '.join(teachers)}",
        "licence": "that of the teacher",
        "limits": "Measured against its teacher, not against people, and shares its errors.",
    }
    return scoring.train(
        texts, soft_targets(scoring.scores(variable, texts), list(levels.values())), card, output
    )


def _refuse_to_overwrite(output: Path) -> None:
    if output.exists() or not output.parent.is_dir():
        raise StudyError(f"{output} must be a new file in a folder that exists.")
