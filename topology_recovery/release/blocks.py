"""The parts that a report is made of, and the formats of its numbers."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl
from matplotlib.figure import Figure

from topology_recovery.privacy import SMALLEST_CELL, is_small, people
from topology_recovery.spreadsheets import write_csv

HIDDEN = "hidden"
_LATEX = str.maketrans(
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {
        "<": "$<$",
        ">": "$>$",
        "±": r"$\pm$",
        "→": r"$\to$",
        "–": "--",
        "|": "$|$",
        "[": "{[}",
        "]": "{]}",
    }
)


@dataclass(frozen=True)
class Results:
    """A release's content."""

    manifest: Mapping[str, Any]
    table: Callable[[str], pl.DataFrame]

    def facts(self, asset: str) -> dict[str, Any]:
        return dict(self.manifest["assets"][asset]["facts"])

    def shortfall(self, asset: str) -> str | None:
        reason: str | None = self.manifest["assets"][asset]["shortfall"]
        return reason


@dataclass(frozen=True)
class Text:
    text: str
    style: str = ""  # "missing" for an analysis that lacks data


@dataclass(frozen=True)
class Grid:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    text_columns: int = 1

    def as_csv(self, synthetic: bool) -> str:
        stream, marks = io.StringIO(), (["data"], ["synthetic"]) if synthetic else ([], [])
        rows = [[*self.header, *marks[0]], *([*row, *marks[1]] for row in self.rows)]
        write_csv(stream, rows)
        return stream.getvalue()

    def as_latex(self, synthetic: bool) -> str:
        def line(cells: Sequence[str]) -> str:
            return " & ".join(cell.translate(_LATEX) for cell in cells) + r" \\"

        columns = "l" * self.text_columns + "r" * (len(self.header) - self.text_columns)
        caption = (self.caption + " (synthetic data)" * synthetic).translate(_LATEX)
        return "\n".join(
            [
                r"\begin{table}\centering",
                rf"\caption{{{caption}}}",
                rf"\begin{{tabular}}{{{columns}}}\hline",
                line(self.header) + r" \hline",
                *map(line, self.rows),
                r"\hline\end{tabular}",
                r"\end{table}",
                "",
            ]
        )


@dataclass(frozen=True)
class Plot:
    caption: str
    figure: Figure


Block = Text | Grid | Plot


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block] = field(default_factory=list)


def missing(reason: str) -> Text:
    return Text(reason, "missing")


def number(value: Any, digits: int = 2, sign: bool = False) -> str:
    if value is None:
        return "–"
    return f"{round(value, digits) + 0.0:{'+' if sign else ''},.{digits}f}"


def spread(mean: Any, sd: Any, digits: int = 2) -> str:
    return number(mean, digits) + (f" ± {number(sd, digits)}" if sd is not None else "")


def interval(value: float | None, low: float | None, high: float | None, digits: int = 2) -> str:
    if value is None or low is None or high is None:
        return number(value, digits)
    return f"{number(value, digits)} [{number(low, digits)}, {number(high, digits)}]"


def probability(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else number(value, 3)


def words(name: str) -> str:
    return name.replace("_", " ")


def count_rows(counts: Mapping[str, int]) -> list[list[str]]:
    """Counts of people whose total is shown elsewhere. Beside a small count, the largest is
    rounded, or the small one could be had by subtraction."""
    shown = {name: people(count) for name, count in counts.items()}
    largest = max(counts, key=counts.__getitem__)
    if any(map(is_small, counts.values())) and counts[largest] >= SMALLEST_CELL:
        shown[largest] = f"about {(counts[largest] + 5) // 10 * 10:,}"
    return [[words(name), cell] for name, cell in shown.items()]


def flow(caption: str, rules: pl.DataFrame, included: int, note: str) -> Grid:
    """The starting total is left out, or a suppressed count could be had by subtraction."""
    rows = [[f"Left out: {rule}", people(removed)] for rule, removed in rules.rows()]
    return Grid(caption, ["", "Authors"], [*rows, ["Included", people(included)]], note)
