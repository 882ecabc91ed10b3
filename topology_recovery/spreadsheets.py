"""Keeping text from turning into a formula when a CSV file is opened in a spreadsheet."""

import re

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBERS = re.compile(r"[+-]?[\d.,]+%?(?: (?:± [\d.,]+|\[[-\d., ]+\]))?")


def as_text(cell: str) -> str:
    """A leading apostrophe makes a spreadsheet read the rest as text. Numbers stay as they are."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBERS.fullmatch(cell) else cell
