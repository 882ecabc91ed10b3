"""Keeping text from turning into a formula when a CSV file is opened in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import TextIO

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBERS = re.compile(r"[+-]?[\d.,]+%?(?: (?:± [\d.,]+|\[[-\d., ]+\]))?")


def as_text(cell: str) -> str:
    """A leading apostrophe makes a spreadsheet read the rest as text. Numbers stay as they are."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBERS.fullmatch(cell) else cell


def write_csv(
    stream: TextIO, rows: Iterable[Sequence[object]], guard: bool = True, line_end: str = "\r\n"
) -> None:
    if guard:
        rows = ([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(stream, lineterminator=line_end).writerows(rows)
