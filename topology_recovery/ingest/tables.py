"""Small delimited tables, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from charset_normalizer import from_bytes

from topology_recovery.errors import StudyError

MAX_BYTES = 512 * 2**20
HEADER_WITHIN_ROWS = 30
_ENCODINGS = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "cp1252": "cp1252"}
SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # for a table of one column
_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none"]
_GROUPED = r"^[+-]?[1-9]\d{0,2}(%s\d{3})+$"


def encoding_of(content: bytes) -> str | None:
    """The first of _ENCODINGS that fits. The library's ranking can prefer cp1252 to valid UTF-8."""
    matches = from_bytes(
        content, cp_isolation=[*_ENCODINGS], threshold=1e9, preemptive_behaviour=False
    )
    names = {name for match in matches for name in match.could_be_from_charset}
    return next((codec for name, codec in _ENCODINGS.items() if name in names), None)


def read_text(path: Path) -> str:
    if not path.is_file():
        raise StudyError(f"{path} does not exist.")
    if path.stat().st_size > MAX_BYTES:
        raise StudyError(f"{path.name} is above the limit of {MAX_BYTES // 2**20} MiB.")
    if not (encoding := encoding_of(content := path.read_bytes())):
        raise StudyError(f"{path.name} is not text. Save it as UTF-8.")
    return content.decode(encoding)


def column_name(header: str) -> str:
    return re.sub(r"[\W_]+", "_", header.lower()).strip("_")


@dataclass(frozen=True)
class TextTable:
    """Cells as text under normalised names, with each row's line for error messages."""

    name: str
    cells: pl.DataFrame
    lines: list[int]

    def refuse(self, wrong: pl.Series, column: str, remedy: str) -> None:
        """Stop at the first row where `wrong` holds."""
        if wrong.any():
            row = wrong.arg_true()[0]
            value = repr(self.cells[column][row][:40])[1:-1]
            raise StudyError(
                f'{self.name}, line {self.lines[row]}: {column} is "{value}". {remedy}'
            )

    def numbers(self, columns: Sequence[str]) -> pl.DataFrame:
        """Float columns, null where a cell is empty. An ambiguous decimal mark is refused."""
        texts = self.cells.select(
            pl.col(c).str.replace_all(r"\s", "").str.replace("−", "-").str.to_lowercase()
            for c in columns
        )

        def is_decimal(mark: str) -> bool:
            decimal, grouped = rf"{mark}\d+(e[+-]?\d+)?$", _GROUPED % mark
            return any((t.str.contains(decimal) & ~t.str.contains(grouped)).any() for t in texts)

        has_decimal_point, has_decimal_comma = is_decimal(r"\."), is_decimal(",")
        parsed = []
        for text in texts:
            name = text.name
            if has_decimal_point == has_decimal_comma:
                self.refuse(
                    text.str.contains(","),
                    name,
                    "Its comma may mark decimals or thousands. Save numbers as in 1234.5.",
                )
            elif has_decimal_comma:
                text = text.str.replace_all(".", "", literal=True).str.replace(",", ".")
            else:
                text = text.str.replace_all(",", "")
            values = text.cast(pl.Float64, strict=False).fill_nan(None)
            wrong = ~values.is_finite().fill_null(False) & ~text.is_in(_MISSING)
            self.refuse(wrong, name, "It must be a number, or empty.")
            parsed.append(values)
        return pl.DataFrame(parsed)


def read_table(path: Path, required: Sequence[str]) -> TextTable:
    """Read the table under the first row that names all the required columns."""
    text = read_text(path)
    for separator in SEPARATORS + _NO_SEPARATOR:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
        try:
            for _, row in zip(range(HEADER_WITHIN_ROWS), reader, strict=False):
                header = [column_name(cell) for cell in row]
                if set(required) <= set(header) and (len(header) > 1 or separator == _NO_SEPARATOR):
                    return _table(path.name, header, [(reader.line_num, r) for r in reader])
        except csv.Error as error:
            raise StudyError(f"{path.name}, line {reader.line_num}: {error}.") from None
    raise StudyError(
        f"{path.name} needs a header row with the columns {', '.join(required)}, within its "
        f"first {HEADER_WITHIN_ROWS} rows."
    )


def _table(name: str, header: list[str], numbered: list[tuple[int, list[str]]]) -> TextTable:
    if repeated := sorted({column for column in header if column and header.count(column) > 1}):
        raise StudyError(f"{name} has two columns named {repeated[0]}. Rename or remove one.")
    named = {column: index for index, column in enumerate(header) if column}
    lines, rows = [], []
    for line, row in numbered:
        if not "".join(row).strip() and not (len(header) == 1 and row == [""]):
            continue
        if len(row) <= max(named.values()) or "".join(row[len(header) :]).strip():
            raise StudyError(
                f"{name}, line {line}: {len(row)} cells under a header of {len(header)}. "
                "Quote cells that hold the separator, and remove notes below the table."
            )
        lines.append(line)
        rows.append(row)
    cells = {column: [row[index].strip() for row in rows] for column, index in named.items()}
    return TextTable(name, pl.DataFrame(cells, dict.fromkeys(named, pl.String)), lines)
