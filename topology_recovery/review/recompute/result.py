"""What recomputing an asset gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Recomputed:
    """`only` picks the stored rows of a table that is recomputed in part, and `private` says
    what part of these tables had to be taken as stored."""

    tables: Mapping[str, pl.DataFrame]
    facts: Mapping[str, Any] = field(default_factory=dict)
    only: Mapping[str, pl.Expr] = field(default_factory=dict)
    private: Sequence[str] = ()
