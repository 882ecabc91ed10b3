"""One question's verdict, and the effects behind it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.stats import false_discovery_control

from topology_recovery.questions.residual_test import Residuals
from topology_recovery.questions.verdicts import (
    ADDS_SIGNAL,
    LARGEST_MISSED_EFFECT,
    LEVEL,
    NO_EVIDENCE,
    SMALLEST_GROUP,
    TOO_FEW,
)
from topology_recovery.validation.statistics import Z


class Answer(NamedTuple):
    """A row of `verdicts`, and rows of `effects` and `community_effects`."""

    verdict: dict[str, Any]
    effects: list[dict[str, Any]]
    community_effects: list[dict[str, Any]]
    direction: np.ndarray | None = None  # see `Residuals.direction`


def verdict(p_value: float, detectable_effect: float) -> str:
    if p_value <= LEVEL:
        return ADDS_SIGNAL
    return NO_EVIDENCE if detectable_effect <= LARGEST_MISSED_EFFECT else TOO_FEW


def has_both_groups(is_case: np.ndarray) -> bool:
    return bool(min(is_case.sum(), (~is_case).sum()) >= SMALLEST_GROUP)


def _are_testable(is_case: np.ndarray, values: np.ndarray) -> np.ndarray:
    """By measure, among those who have it. Else an effect could be one person's value."""
    return np.array([has_both_groups(is_case[~np.isnan(column)]) for column in values.T])


def answer(
    people: pl.DataFrame, covariates: np.ndarray, deciding: Sequence[str], further: Sequence[str]
) -> Answer:
    """Whether the `deciding` measures together go with `is_case`. `further` ones get effects."""
    is_case, measures = people["is_case"].to_numpy(), [*deciding, *further]
    row = {"verdict": TOO_FEW, "p_value": np.nan, "detectable_effect": np.nan} | _sizes(is_case)
    if not has_both_groups(is_case):
        return Answer(row, [], [])
    values = people.select(measures).to_numpy().astype(float)
    values[:, ~_are_testable(is_case, values)] = np.nan
    residuals = Residuals.of(is_case.astype(float), values, covariates)
    family = residuals[:, : len(deciding)]
    p_value, detectable = family.joint_p_value(), family.detectable_effect()
    row |= {"verdict": verdict(p_value, detectable), "p_value": p_value}
    row["detectable_effect"] = detectable if np.isfinite(detectable) else np.nan
    p_values = residuals.effects().p_values
    q_values, tested = p_values.copy(), ~np.isnan(p_values)
    q_values[tested] = false_discovery_control(p_values[tested])
    # So that no measure of the verdict's is a finding where the verdict has none.
    q_values[: len(deciding)] = np.maximum(q_values[: len(deciding)], p_value)
    effects = [
        effect | {"users": people[effect["measure"]].count(), "p_value": p, "q_value": q}
        for effect, p, q in zip(_estimates(residuals, measures), p_values, q_values, strict=True)
    ]
    return Answer(row, effects, _by_community(people, values, family, deciding), family.direction)


def _sizes(is_case: np.ndarray) -> dict[str, Any]:
    return {"users": len(is_case), "cases": int(is_case.sum())}


def _estimates(residuals: Residuals, measures: Sequence[str]) -> list[dict[str, Any]]:
    return [
        {"measure": name, "estimate": size, "low": size - Z * error, "high": size + Z * error}
        for name, size, error in zip(measures, *residuals.effects(), strict=True)
    ]


def _by_community(
    people: pl.DataFrame, values: np.ndarray, residuals: Residuals, measures: Sequence[str]
) -> list[dict[str, Any]]:
    """Each community's part of the whole test, so the overall effect is their weighted mean."""
    rows, blank = [], dict.fromkeys(("estimate", "low", "high"), np.nan)
    members = people.with_row_index().group_by("main_community").agg("index", "is_case")
    for community, places, cases in members.sort("main_community", nulls_last=True).rows():
        about = {"community": community} | _sizes(is_case := np.array(cases))
        testable = _are_testable(is_case, values[places])
        for column, effect in enumerate(_estimates(residuals[places], measures)):
            rows.append(about | effect | ({} if testable[column] else blank))
    return rows
