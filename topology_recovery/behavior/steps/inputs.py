"""What a step reads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from topology_recovery.behavior.variables import VariableSet
from topology_recovery.fits import Arrays


@dataclass(frozen=True)
class Inputs:
    """Settings by their dotted keys, tables by name, and facts and fits by their asset's name.

    Fits come unmerged. `segment_cache` lets several steps share one segmentation.
    """

    settings: Mapping[str, Any]
    table: Callable[[str], pl.DataFrame]
    facts: Callable[[str], Mapping[str, Any]]
    fit: Callable[[str], Arrays]
    segment_cache: dict[bytes, tuple[pl.DataFrame, np.ndarray]] = field(default_factory=dict)


def variables_of(inputs: Inputs) -> tuple[pl.DataFrame, VariableSet]:
    names = inputs.facts("behavior_variables")["variables"]
    return inputs.table("behavior_variables"), VariableSet.named(names)
