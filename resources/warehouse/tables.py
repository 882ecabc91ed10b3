"""A table's declared shape, and what an asset hands to the warehouse."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

OUTDATED = "outdated: "  # starts a fingerprint that stands for a reason


class Column(NamedTuple):
    name: str
    type: str
    description: str


@dataclass(frozen=True)
class Table:
    """`layout` has a line per column: name, DuckDB type, description.

    A `public` table is copied into releases. A `flexible` one holds the study's own variables:
    its declared DOUBLE columns may be absent, and others may be added. A change in one that is
    no result leaves later assets as they are.
    """

    name: str
    row: str
    layout: str
    public: bool = False
    flexible: bool = False
    is_result: bool = True

    @property
    def columns(self) -> list[Column]:
        return [Column(*line.split(maxsplit=2)) for line in self.layout.strip().splitlines()]


class Query(NamedTuple):
    """Rows that never pass through Python."""

    sql: str
    parameters: Sequence[Any] = ()


Rows = pl.DataFrame | Query | Iterable[pl.DataFrame]


@dataclass(frozen=True)
class Fit:
    """Fitted arrays. `basis` digests the settings and models under which they hold, and `inputs`
    all that their asset last read. `size` is the texts or users that they were made from; one that
    was imported or migrated has none, and stays frozen under any threshold."""

    id: str
    basis: str
    frozen: bool
    arrays: Mapping[str, np.ndarray]
    inputs: str | None = None
    size: int | None = None


@dataclass(frozen=True)
class Record:
    """What is known of an asset's stored tables. It is written in the same transaction."""

    asset: str
    fingerprint: str
    version: str
    tables: dict[str, dict[str, Any]]  # name -> rows and digest
    shortfall: str | None
    warnings: dict[str, str]
    facts: dict[str, Any]
    notes: dict[str, Any]
    lineage: dict[str, Any]


@dataclass(frozen=True)
class Staged:
    """An asset's new state, complete but not yet visible."""

    record: Record
    fit: Fit | None = None
    months: Sequence[str] | None = None  # replace only these months of the first table
    statements: Sequence[Query] = field(default_factory=tuple)
