"""The paper's question: do the topological features go with self-reported improvement?"""

import numpy as np
import polars as pl
from scipy.stats import norm

from topology_recovery.questions.answer import answer, has_both_groups
from topology_recovery.questions.covariates import covariates
from topology_recovery.questions.residual_test import Residuals, normal_scores
from topology_recovery.questions.verdicts import (
    ADDS_SIGNAL,
    IMPROVEMENT,
    LEVEL,
    REVERSED,
    SAME,
    UNCLEAR,
    WEAKER,
)
from topology_recovery.topology.features import FEATURES, reported_in
from topology_recovery.validation.baselines import ACTIVITY, SENTIMENT

# By question: the reports that make a user a case, and those that leave them out.
_REPORTS = {
    IMPROVEMENT: ("late_reports", "early_reports"),
    REVERSED: ("early_reports", "late_reports"),
}
TABLES_READ = (
    "cohort",
    "improvement_labels",
    "baseline_features",
    "posting_habits",
    "topological_features",
)


def join_people(*tables: pl.DataFrame) -> pl.DataFrame:
    """From `TABLES_READ`. The order is not by pseudonym, or the last digit would show the key."""
    return pl.concat(tables, how="align_inner").sort(*ACTIVITY, *SENTIMENT, *FEATURES)


def improvement_tables(people: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """`verdicts`, `effects` and `community_effects`, for the label and its reverse in time.

    The size-adjusted measures are left out, since post count is a covariate.
    """
    further = [m.name for m in reported_in(people.columns) if m.compute and m.name not in FEATURES]
    compared = {
        question: people.filter(pl.col(barred) == 0).with_columns(is_case=pl.col(wanted) > 0)
        for question, (wanted, barred) in _REPORTS.items()
    }
    answers = {q: answer(own, _covariates(own), FEATURES, further) for q, own in compared.items()}
    row, *_, direction = answers[IMPROVEMENT]
    row["reversed"] = None
    if row["verdict"] == ADDS_SIGNAL and direction is not None:
        row["reversed"] = _in_reverse(compared[IMPROVEMENT], compared[REVERSED], direction)
    rows = {
        "verdicts": [{"question": q} | a.verdict for q, a in answers.items()],
        "effects": [{"question": q} | r for q, a in answers.items() for r in a.effects],
        "community_effects": [
            {"question": q} | r for q, a in answers.items() for r in a.community_effects
        ],
    }
    return {
        name: pl.DataFrame(own, infer_schema_length=None).fill_nan(None)
        for name, own in rows.items()
    }


def _covariates(people: pl.DataFrame) -> np.ndarray:
    return covariates(people, SENTIMENT) if len(people) else np.empty((0, 0))


def _in_reverse(forward: pl.DataFrame, backward: pl.DataFrame, direction: np.ndarray) -> str:
    """`direction` weighs the features as they go with the true label, in `forward`.

    It was fitted there, so the two kinds of reporter are compared by the joint test, without it.
    """
    late, early = (people.filter("is_case") for people in (forward, backward))
    reporters = pl.concat([late, early.with_columns(is_case=False)])
    if not has_both_groups(reporters["is_case"].to_numpy()):
        return UNCLEAR
    difference = answer(reporters, _covariates(reporters), FEATURES, ()).verdict
    if difference["verdict"] == ADDS_SIGNAL and _z_score(reporters, direction) > 0:
        return WEAKER
    return SAME if _z_score(backward, direction) > norm.isf(LEVEL) else UNCLEAR


def _z_score(people: pl.DataFrame, direction: np.ndarray) -> float:
    scores = np.nan_to_num(normal_scores(people.select(FEATURES).to_numpy().astype(float)))
    outcome, total = people["is_case"].to_numpy().astype(float), scores @ direction[:, None]
    (estimate,), (error,) = Residuals.of(outcome, total, _covariates(people)).effects()
    return float(estimate / error)
