"""A pandas or Polars frame as the cells of text that a file of it would hold."""

import sys
from collections.abc import Iterable
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from topology_recovery.errors import StudyError
from topology_recovery.ingest.records import NO_TEXT, stripped

if TYPE_CHECKING:
    import pandas as pd


def text_cells(frame: "pd.DataFrame | pl.DataFrame | pl.LazyFrame") -> pl.DataFrame:
    """Every column as text, empty where a value is missing, for the readers of files to parse.

    A time keeps its offset from UTC, or its lack of one. Nested columns are left out, as those of a
    Parquet file are. A time or a whole number has one spelling, whichever library or type held it.
    """
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        columns = [_from_polars(c) for c in frame.lazy().collect() if not c.dtype.is_nested()]
    # Whoever has a pandas frame has imported pandas, so nobody else needs to.
    elif "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame):
        columns = _from_pandas(frame)
    else:
        raise StudyError(
            f"posts must be a pandas or Polars frame, not {type(frame).__name__}. "
            "Files go in the study's raw/ folder."
        )
    return pl.DataFrame(columns).select(pl.all().replace(NO_TEXT, "").fill_null(""))


def _from_polars(column: pl.Series) -> pl.Series:
    if column.dtype.is_temporal():
        return column.dt.to_string("iso").str.replace(r"\.0+($|[+-])", "$1")
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype in (pl.Object, pl.Binary):
        return pl.Series(column.name, [v if v is None else _text(v) for v in column], pl.String)
    return column.cast(pl.String)


def _from_pandas(frame: "pd.DataFrame") -> list[pl.Series]:
    """An index counts as a column if it has a name of its own."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    if len(repeated := frame.columns[frame.columns.map(str).duplicated()]):
        raise StudyError(f'posts has two columns named "{repeated[0]}". Rename or remove one.')
    return [
        pl.Series(
            str(name),
            [
                None if is_missing else _text(value)
                for value, is_missing in zip(column, column.isna(), strict=True)
            ],
            pl.String,
        )
        for name, column in frame.items()
        if not any(isinstance(value, list | dict | np.ndarray) for value in column.dropna().head(1))
    ]


def _text(value: object) -> str:
    """Scraped text can hold half of an emoji, which UTF-8 cannot."""
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    content = value if isinstance(value, bytes) else str(value).encode(errors="replace")
    return content.decode(errors="replace")


def author_names(values: Iterable[object]) -> list[str]:
    """Names or numbers, as a column of authors is read."""
    if hasattr(values, "columns"):
        raise StudyError("Give one column of usernames, not a frame.")
    cells = [_text(v) if isinstance(v, str | Real) else None for v in values]
    names = pl.DataFrame({"name": cells}, {"name": pl.String}).select(stripped("name"))["name"]
    if names.has_nulls():
        place = names.is_null().arg_max()
        raise StudyError(f"The username at index {place} is missing, or is no text or number.")
    return names.to_list()
