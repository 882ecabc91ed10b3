"""Labelled texts, and the scales that their labels lie on."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from topology_recovery.errors import StudyError
from topology_recovery.ingest.cleaning import plain_text
from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.ingest.tables import TextTable, read_table

YES_OR_NO = {"no": 0.0, "yes": 1.0}
_SPELLINGS = {"true": "1", "yes": "1", "y": "1", "false": "0", "no": "0", "n": "0"}
FEWEST_PER_LABEL = 10


def model_texts(texts: pl.Series) -> list[str]:
    """Cleaned as a study's posts are. A text that is only a link or a quotation stays as it is."""
    plain = plain_text(texts, Pseudonyms(b"")).str.replace_all(r"u/[0-9a-f]{16}", "u/someone")
    return plain.fill_null(texts).to_list()


def levels_of(labels: Mapping[str, float]) -> dict[str, float]:
    """A scorer's scale. With a single valued label, everything else is worth 0."""
    if len(labels) > 1:
        return dict(sorted(labels.items(), key=lambda item: item[1]))
    return {"no": 0, **labels}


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
        sizes = ", ".join(f"{name}: {count}" for name, count in zip(levels, counts, strict=True))
        raise StudyError(
            f"{path.name} needs {FEWEST_PER_LABEL} texts of each of two labels or more ({sizes})."
        )
    return model_texts(table.cells["text"]), truth, dict(levels)


def soft_targets(scores: np.ndarray, values: Sequence[float]) -> np.ndarray:
    """Probabilities over the levels whose expected value is a teacher's score."""
    return np.column_stack([np.interp(scores, values, one) for one in np.eye(len(values))])
