"""The ids of a report's numbers: `block.row.column` in a table, `block.name` in a sentence.

They are made of names, never of positions, so a quantity has the same id in every release.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from topology_recovery.release.blocks import Block, Grid, Plot, Section, Sentence, Sources, Text
from topology_recovery.release.manifest import Number

PLOT = "(a plot)"
LONGEST_SLUG = 60


class Piece(NamedTuple):
    text: str
    id: str | None = None


def slug(text: str) -> str:
    return re.sub(r"[\W_]+", "-", text.lower().replace("'", "")).strip("-")[:LONGEST_SLUG]


def _id(*names: str) -> str:
    return ".".join(filter(None, map(slug, names)))


def _distinct(names: Iterable[str]) -> Iterator[str]:
    """Slugs, numbered if they repeat: names of communities can differ in punctuation alone."""
    seen: Counter[str] = Counter()
    for name in map(slug, names):
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}_{seen[name]}"


def pieces(text: str, block: Block) -> list[Piece]:
    """A caption, note or sentence, cut at its numbers."""
    if not isinstance(text, Sentence):
        return [Piece(text)]
    return [Piece(part, name and _id(block.key, name)) for part, name in text.parts]


def text_pieces(block: Text) -> list[Piece]:
    """A statement with no named numbers, such as the verdict, has one id as a whole."""
    if isinstance(block.text, Sentence):
        return pieces(block.text, block)
    return [Piece(block.text, _id(*block.key.split(".")))]


def cell_pieces(grid: Grid) -> list[list[list[Piece]]]:
    """By row and column. A dash stands for no number, and has no id."""
    named = grid.naming_columns
    keys = _distinct(grid.row_keys or (" ".join(row[:named]) for row in grid.rows))
    # An id leaves out a column's unit in brackets, and the column itself if it is the only one.
    titles = [title.split(" (")[0] for title in grid.header[named:]]
    columns = [f".{slug(title)}" if len(titles) > 1 else "" for title in titles]
    return [
        [pieces(cell, grid) for cell in row[:named]]
        + [
            [Piece(cell, None if cell == "–" else f"{grid.key}.{key}{column}")]
            for cell, column in zip(row[named:], columns, strict=True)
        ]
        for key, row in zip(keys, grid.rows, strict=True)
    ]


def _located_texts(block: Block) -> Iterator[tuple[list[Piece], list[str], Sources]]:
    """Each of a block's texts, with where it stands and what it came from."""
    if isinstance(block, Text):
        place: list[str] = [block.text] if isinstance(block.text, Sentence) else []
        yield text_pieces(block), place, block.sources
    elif isinstance(block, Plot):
        yield [Piece(PLOT, block.key)], [block.caption], block.sources
    elif isinstance(block, Grid):
        yield pieces(block.caption, block), [block.caption], block.sources
        for row, cells in zip(block.rows, cell_pieces(block), strict=True):
            name = ", ".join(row[: block.naming_columns])
            for title, cell in zip(block.header, cells, strict=True):
                sources = Sources() if title.startswith("Published") else block.sources
                yield cell, [block.caption, name, title], sources
        yield pieces(block.note, block), [block.caption, block.note], block.sources


def list_numbers(sections: Iterable[Section]) -> dict[str, Number]:
    """By id, in the order of the page."""
    return {
        piece.id: Number(
            value=piece.text,
            place=" > ".join(filter(None, [section.title, *place])),
            tables=sorted(sources.tables),
            assets=sorted(sources.assets),
        )
        for section in sections
        for block in section.blocks
        for text, place, sources in _located_texts(block)
        for piece in text
        if piece.id
    }
