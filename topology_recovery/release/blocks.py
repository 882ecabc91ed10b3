"""The parts that a report is made of, and the formats of its numbers."""

import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from string import Formatter
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl

from topology_recovery.privacy import SMALLEST_CELL, about, is_small, people, roughly
from topology_recovery.spreadsheets import write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HIDDEN = "hidden"
_COUNT = re.compile(r"(?<=: )\d+(?:,\d{3})*(?=[;)]|\.(?!\d)|$)")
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
class Sources:
    tables: set[str] = field(default_factory=set)
    assets: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Results:
    """A release's content. It records in `sources` each table and asset that is read."""

    manifest: Mapping[str, Any]
    load: Callable[[str], pl.DataFrame]
    sources: Sources = field(default_factory=Sources)

    def table(self, name: str) -> pl.DataFrame:
        self.sources.tables.add(name)
        self.sources.assets.add(self.manifest["tables"][name]["asset"])
        return self.load(name)

    def asset(self, name: str) -> dict[str, Any]:
        self.sources.assets.add(name)
        return dict(self.manifest["assets"][name])

    def facts(self, asset: str) -> dict[str, Any]:
        return dict(self.asset(asset)["facts"])

    def shortfall(self, asset: str) -> str | None:
        reason: str | None = self.asset(asset)["shortfall"]
        return reason and self.message(reason)

    @property
    def is_exact(self) -> bool:
        return "report" not in self.manifest or self.manifest["report"]["exact_counts"]

    def held_back(self, part: str) -> dict[str, Any] | None:
        """See `differencing.held_back`."""
        held: dict[str, Any] | None = self.manifest.get("report", {}).get("held_back", {}).get(part)
        return held

    def people(self, count: int) -> str:
        return people(count) if self.is_exact else about(count)

    def amount(self, count: Any) -> str:
        """A count of posts, windows or the like, as the report may show it."""
        return people(count) if self.is_exact else roughly(count)

    def message(self, text: str) -> str:
        """An asset's warning or shortfall, with each count that follows a colon rounded."""
        if self.is_exact:
            return text
        return _COUNT.sub(lambda match: roughly(int(match[0].replace(",", ""))), text)


class Sentence(str):
    """Text that keeps track of its numbers. Their names in the template become their ids."""

    parts: list[tuple[str, str | None]]

    def __new__(cls, template: str, **numbers: object) -> "Sentence":
        parts: list[tuple[str, str | None]] = []
        for literal, name, layout, _ in Formatter().parse(template):
            parts.append((literal, None))
            if name:
                parts.append((format(numbers[name], layout or ""), name))
        sentence = super().__new__(cls, "".join(text for text, _ in parts))
        sentence.parts = parts
        return sentence


@dataclass(frozen=True)
class Block:
    """`key` is the prefix of its numbers' ids, so keep it when the wording changes."""

    key: str
    sources: Sources = field(default_factory=Sources, kw_only=True)


@dataclass(frozen=True)
class Text(Block):
    text: str
    style: str = ""  # "missing" for an analysis that lacks data


@dataclass(frozen=True)
class Grid(Block):
    """A table. Its first `naming_columns` cells name a row in the ids of that row's numbers,
    unless `row_keys` gives shorter or more stable names."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    text_columns: int = 1
    naming_columns: int = 1
    row_keys: Sequence[str] = ()

    def as_csv(self, synthetic: bool) -> str:
        header, rows = self.header, self.rows
        if synthetic:
            header, rows = [*header, "data"], [[*row, "synthetic"] for row in rows]
        write_csv(stream := io.StringIO(), [header, *rows])
        return stream.getvalue()

    def as_latex(self, synthetic: bool) -> str:
        def line(cells: Sequence[str]) -> str:
            return " & ".join(cell.translate(_LATEX) for cell in cells) + r" \\"

        columns = "l" * self.text_columns + "r" * (len(self.header) - self.text_columns)
        caption = f"{self.caption} (synthetic data)" if synthetic else self.caption
        return "\n".join(
            [
                r"\begin{table}\centering",
                rf"\caption{{{caption.translate(_LATEX)}}}",
                rf"\begin{{tabular}}{{{columns}}}\hline",
                line(self.header) + r" \hline",
                *map(line, self.rows),
                r"\hline\end{tabular}",
                r"\end{table}",
                "",
            ]
        )


@dataclass(frozen=True)
class Plot(Block):
    caption: str
    draw: Callable[[], "Figure"]  # not called to list the ids, since drawing takes seconds


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block] = field(default_factory=list)


B = TypeVar("B", bound=Block)


def traced(build: Callable[[Results], B]) -> Callable[[Results], B]:
    """Record on a block the tables and assets that its builder read."""

    def with_sources(results: Results) -> B:
        recording = replace(results, sources=Sources())
        return replace(build(recording), sources=recording.sources)

    return with_sources


def missing(results: Results, asset: str) -> list[Block]:
    """Why an asset has no results, if it has none."""
    reason, sources = results.shortfall(asset), Sources(assets={asset})
    return [Text(f"missing.{asset}", reason, "missing", sources=sources)] if reason else []


def too_few(results: Results, table: str) -> list[Block]:
    """A notice if the table has too few users for anything about them to be shown; else nothing."""
    reason = f"Results need {SMALLEST_CELL} users to be shown."
    recording = replace(results, sources=Sources())
    if len(recording.table(table)) >= SMALLEST_CELL:
        return []
    return [Text(f"missing.{table}", reason, "missing", sources=recording.sources)]


def number(value: Any, digits: int = 2, sign: bool = False) -> str:
    if value is None:
        return "–"
    rounded = round(value, digits) + 0.0  # adding 0.0 turns -0.0 into 0.0
    return f"{rounded:{'+' if sign else ''},.{digits}f}"


def spread(mean: Any, sd: Any, digits: int = 2) -> str:
    return number(mean, digits) + (f" ± {number(sd, digits)}" if sd is not None else "")


def interval(value: float | None, low: float | None, high: float | None, digits: int = 2) -> str:
    if value is None or low is None or high is None:
        return number(value, digits)
    return f"{number(value, digits)} [{number(low, digits)}, {number(high, digits)}]"


def estimate_cell(rows: pl.DataFrame) -> str:
    """The first row's estimate with its interval, or a dash if there is no row."""
    return interval(*rows.select("estimate", "low", "high").row(0)) if len(rows) else "–"


def probability(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else number(value, 3)


def words(name: str) -> str:
    return name.replace("_", " ")


def count_rows(results: Results, counts: Mapping[str, int]) -> list[list[str]]:
    """Counts of people whose total is shown elsewhere. Beside a small count, the largest is
    rounded, or the small one could be had by subtraction."""
    shown = {name: results.people(count) for name, count in counts.items()}
    largest = max(counts, key=counts.__getitem__)
    if any(map(is_small, counts.values())) and counts[largest] >= SMALLEST_CELL:
        shown[largest] = about(counts[largest], 10)
    return [[words(name), cell] for name, cell in shown.items()]


def flow(key: str, caption: str, results: Results, rules: str, included: str, note: str) -> Grid:
    """How many authors each rule left out. `rules` and `included` are names of tables.

    The starting total is left out, or a suppressed count could be had by subtraction.
    """
    removed = dict(results.table(rules).select("rule", "removed").rows())
    if held := results.held_back(rules):
        removed = held["counts"]
        caption += f", with those left out counted as in release {held['releases'][-1]}"
    rows = [[f"Left out: {rule}", results.people(count)] for rule, count in removed.items()]
    rows.append(["Included", results.people(len(results.table(included)))])
    return Grid(key, caption, ["", "Authors"], rows, note, row_keys=[*removed, "included"])
