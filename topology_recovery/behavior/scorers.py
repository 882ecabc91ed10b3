"""Scoring, evaluating and training on texts outside a study's graph."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from topology_recovery.errors import ModelUnavailable, StudyError
from topology_recovery.ingest.cleaning import plain_text
from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.ingest.tables import TextTable, read_table
from topology_recovery.text.models import optional_file

YES_OR_NO = {"no": 0.0, "yes": 1.0}
_SPELLINGS = {"true": "1", "yes": "1", "y": "1", "false": "0", "no": "0", "n": "0"}
FEWEST_PER_LABEL = 10


def model_texts(texts: pl.Series) -> list[str]:
    """As a study would read them. A text that is only a link or a quotation is left as it is."""
    plain = plain_text(texts, Pseudonyms(b"")).str.replace_all(r"u/[0-9a-f]{16}", "u/someone")
    return plain.fill_null(texts).to_list()


def levels_of(labels: Mapping[str, float]) -> dict[str, float]:
    """A scorer's scale. With a single valued label, everything else is worth 0."""
    return (
        dict(sorted(labels.items(), key=lambda item: item[1]))
        if len(labels) > 1
        else {"no": 0, **labels}
    )


def read_labelled(
    path: Path, levels: Mapping[str, float] | None
) -> tuple[list[str], np.ndarray, dict[str, float]]:
    """A file's texts, their labels as indices into the levels, and the levels.

    A label is a level's name or value. On a scale of two, any number above 0 is the upper one.
    Without `levels`, the file's own numbers are the scale.
    """
    table = read_table(path, ["text", "label"])
    table.refuse(table.cells["text"] == "", "text", "Every row needs a text.")
    table.refuse(table.cells["label"] == "", "label", "Every row needs a label.")
    names = {name.casefold(): str(value) for name, value in (levels or {}).items()}
    spelled = table.cells["label"].str.to_lowercase().replace(_SPELLINGS | names)
    remedy = f"Labels are: {', '.join(f'{n} ({v:g})' for n, v in (levels or YES_OR_NO).items())}."
    table.refuse(~spelled.str.contains(r"^-?\d"), "label", remedy)
    values = TextTable(table.name, spelled.to_frame(), table.lines).numbers(["label"])["label"]
    if levels is None:
        levels = {f"{value:g}": value for value in values.unique().sort().head(10)}
        remedy = "A scale has at most ten levels."
    scale = list(levels.values())
    if scale == [0, 1]:
        values = values.set(values > 1, 1)
    table.refuse(~values.is_in([float(value) for value in scale]), "label", remedy)
    truth = np.searchsorted(scale, values.to_numpy())
    counts = np.bincount(truth, minlength=len(scale))
    if len(scale) < 2 or counts.min() < FEWEST_PER_LABEL:
        found = ", ".join(f"{name}: {count}" for name, count in zip(levels, counts, strict=True))
        raise StudyError(
            f"{path.name} needs {FEWEST_PER_LABEL} texts of each of two labels or more ({found})."
        )
    return model_texts(table.cells["text"]), truth, dict(levels)


def soft_targets(scores: np.ndarray, values: Sequence[float]) -> np.ndarray:
    """Probabilities over the levels whose expected value is a teacher's score."""
    return np.column_stack([np.interp(scores, values, one) for one in np.eye(len(values))])


def classifier_card(models: Sequence[tuple[str, str, str]]) -> dict[str, Any]:
    """From each (name, source, revision): what its own model card states."""
    licences = []
    for _, source, revision in models:
        try:
            page = optional_file(source, revision, "README.md")
        except ModelUnavailable:  # no score depends on it
            licences.append("unknown, since the model's card was out of reach")
            continue
        stated = page and re.search(r"(?m)^license: *(\S.*)$", page.read_text(encoding="utf-8"))
        licences.append(stated[1] if stated else "none stated")
    return {
        "data": "As described on the models' own cards",
        "credit": ", ".join(name for name, _, _ in models),
        "licence": ", ".join(dict.fromkeys(licences)),
        "limits": "Not fitted by this project. Reads only the start of a long post.",
        "quality": None,
    }
