"""The commands that score texts, evaluate a scorer, and train a head."""

import csv
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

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

_CHUNK = 1024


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
        chosen = self.settings.encoder
        precision = None if chosen.precision == "auto" else chosen.precision
        return {"max_tokens": max_tokens, "device": chosen.device, "precision": precision}

    def vectors(self, card: dict[str, Any], texts: Sequence[str]) -> np.ndarray:
        source = self.study.model_source(card["encoder"])
        return _run(Encoder(source, card["revision"], **self._options(card["max_tokens"])), texts)

    def scores(self, variable: str, texts: Sequence[str]) -> np.ndarray:
        scorer = self.scorer(variable)
        if not scorer.models:
            head = self.head(variable)
            return head.scores(self.vectors(head.card, texts), hashed_terms(texts))
        sources, options = (
            map(self.study.model_source, scorer.models),
            self._options(scorer.max_tokens),
        )
        each = [
            _run(Classifier(source, None, scorer.labels, **options), texts) for source in sources
        ]
        return np.hstack(each).mean(axis=1, dtype=float)

    def train(
        self, texts: list[str], targets: np.ndarray, card: dict[str, Any], output: Path
    ) -> None:
        """On the study's own encoder, so that the head costs no further pass."""
        chosen = self.settings.encoder
        revision = resolve_revision(self.study.model_source(chosen.model), chosen.revision)
        card |= {"encoder": chosen.model, "revision": revision, "max_tokens": chosen.max_tokens}
        head = train_head(
            Examples(np.array(texts, object), self.vectors(card, texts), targets), card
        )
        head.save(output)
        print(f"{describe(head.card['quality'])}, by {head.card['quality']['method']}")
        print(f"Wrote {output}. Name it as a scorer's `head` in study.toml.")


def _run(network: Network, texts: Sequence[str]) -> np.ndarray:
    chunks = (texts[start : start + _CHUNK] for start in range(0, len(texts), _CHUNK))
    parts = []
    with track(f"Reading {len(texts):,} texts", len(texts)) as advance:
        for encoded in network.stream(chunks):
            parts.append(encoded.values)
            advance(len(encoded.values))
    return np.concatenate(parts)


def describe(quality: dict[str, Any]) -> str:
    return "{metric} {value:.3f} (95% interval {low:.3f} to {high:.3f}) on {texts:,} texts".format(
        **quality
    )


def score(scoring: Scoring, variable: str, path: Path) -> None:
    levels, texts = scoring.levels(variable), read_table(path, ["text"]).cells["text"]
    written = (texts != "").to_numpy()
    scores = np.full(len(texts), np.nan)
    if written.any():
        scores[written] = scoring.scores(variable, model_texts(texts.filter(written)))
    names = np.array(list(levels))[nearest_levels(scores, list(levels.values()))]
    columns = 2 if len(levels) > 2 else 1
    rows = [
        (f"{s:.6f}", n) if w else ("", "") for s, n, w in zip(scores, names, written, strict=True)
    ]
    csv.writer(sys.stdout, lineterminator="\n").writerows(
        r[:columns] for r in [("score", "label"), *rows]
    )


def evaluate(scoring: Scoring, variable: str, path: Path) -> None:
    texts, truth, levels = read_labelled(path, scoring.levels(variable))
    print(describe(measure(truth, scoring.scores(variable, texts), list(levels.values()))))


def train(
    scoring: Scoring, variable: str, path: Path, output: Path, credit: str, licence: str
) -> None:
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
    scoring.train(texts, np.eye(len(levels))[truth], card, output)


def distill(scoring: Scoring, variable: str, output: Path, sample: int) -> None:
    from topology_recovery.assets.posts import raw_posts
    from topology_recovery.cli.run import current

    _refuse_to_overwrite(output)
    if not (teachers := scoring.scorer(variable).models):
        raise StudyError(
            f"Name the teacher: set `models` and `labels` of scorers.{variable} in study.toml."
        )
    with current(scoring.study, raw_posts) as workspace:
        texts = workspace.warehouse.query(
            """SELECT DISTINCT model_text(text) AS text FROM raw_posts
               WHERE text NOT NULL AND NOT is_bot ORDER BY hash_text(text) LIMIT ?""",
            [sample],
        )["text"].to_list()
        synthetic = "synthetic " * workspace.is_synthetic
    levels = scoring.levels(variable)
    card = {
        "labels": levels,
        "data": f"{len(texts):,} {synthetic}posts of a study",
        "credit": f"Model-labelled by {', '.join(teachers)}",
        "licence": "that of the teacher",
        "limits": "Measured against its teacher, not against people, and shares its errors.",
    }
    scoring.train(
        texts, soft_targets(scoring.scores(variable, texts), list(levels.values())), card, output
    )


def _refuse_to_overwrite(output: Path) -> None:
    if output.exists() or not output.parent.is_dir():
        raise StudyError(f"{output} must be a new file in a folder that exists.")
