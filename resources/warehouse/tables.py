"""A table's declared shape, and what an asset hands to the warehouse."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

OUTDATED = "outdated: "  # a fingerprint with this prefix gives the reason to compute it again


class Column(NamedTuple):
    name: str
    type: str
    description: str


@dataclass(frozen=True)
class Table:
    """`layout` has a line per column: name, DuckDB type, description.

    A `public` table is copied into releases. A `flexible` one holds the study's own variables:
    its declared DOUBLE columns may be absent, and others may be added. Without `is_result`, a
    change in the table does not make later assets out of date.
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
    """Fitted arrays.

    `basis` is a digest of the settings and models behind them, and `inputs` of everything that
    their asset last read. `size` is the number of texts or users that they were fitted on. An
    imported or migrated fit has no size, and stays frozen under any threshold.
    """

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
