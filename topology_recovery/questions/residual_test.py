"""The generalised covariance measure of Shah and Peters, with least squares as its regression.

The covariates are removed from the outcome and from each measure. If the two are unrelated among
people alike in those, the product of their residuals has a mean of zero.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import optimize, stats

from topology_recovery.questions.verdicts import LEVEL

POWER = 0.8
_NOTHING = 1e-9  # what is left of a variable that the covariates determine


def normal_scores(values: np.ndarray) -> np.ndarray:
    """Each column's ranks as normal quantiles, so that no outlier decides a result. NaN stays."""
    ranks = stats.rankdata(values, axis=0, nan_policy="omit")
    return np.asarray(stats.norm.ppf(ranks / ((~np.isnan(values)).sum(axis=0) + 1)))


class Effects(NamedTuple):
    """By measure: its slope on the outcome, in SD among alike people. NaN where undefined."""

    estimate: np.ndarray
    error: np.ndarray

    @property
    def p_values(self) -> np.ndarray:
        return np.asarray(2 * stats.norm.sf(np.abs(self.estimate / self.error)))


@dataclass(frozen=True)
class Residuals:
    """Each is (users, measures), and zero where a user lacks the measure."""

    outcome: np.ndarray
    measure: np.ndarray  # in SD among people alike in the covariates and the outcome
    shrinkage: np.ndarray  # 1 - leverage: the share of a residual's variance that fitting leaves

    @classmethod
    def of(cls, outcome: np.ndarray, measures: np.ndarray, covariates: np.ndarray) -> "Residuals":
        """From (users,), (users, measures) with NaN for no value, and (users, covariates)."""
        parts = np.zeros((3, *measures.shape))
        for column, scores in enumerate(normal_scores(measures).T):
            known = ~np.isnan(scores)
            if known.any():
                parts[:, known, column] = _residuals(
                    outcome[known], scores[known], covariates[known]
                )
        return cls(*parts)

    def __getitem__(self, index: object) -> "Residuals":
        """Some users' or some measures' part, still adjusted as the whole was."""
        return Residuals(self.outcome[index], self.measure[index], self.shrinkage[index])  # type: ignore[call-overload]

    @property
    def _sums(self) -> np.ndarray:
        return np.asarray((self.outcome * self.measure).sum(axis=0))

    @property
    def _covariance(self) -> np.ndarray:
        """Of those sums, from the products themselves, so unequal variances do no harm."""
        products = self.outcome * self.measure / np.sqrt(np.maximum(self.shrinkage, _NOTHING))
        return np.asarray(products.T @ products)

    @property
    def _freedom(self) -> int:
        return int(np.linalg.matrix_rank(self._covariance, rtol=_NOTHING, hermitian=True))

    @property
    def direction(self) -> np.ndarray:
        """The weights of the sum of the measures that goes most clearly with the outcome."""
        return np.asarray(np.linalg.pinv(self._covariance, _NOTHING, hermitian=True) @ self._sums)

    def effects(self) -> Effects:
        information = (self.outcome**2).sum(axis=0)
        information[information < _NOTHING] = np.nan
        return Effects(self._sums / information, np.sqrt(np.diag(self._covariance)) / information)

    def joint_p_value(self) -> float:
        """For all the measures together. NaN if the covariates leave nothing to test."""
        return float(stats.chi2.sf(self._sums @ self.direction, self._freedom))

    def detectable_effect(self) -> float:
        """The least effect in any one measure that the joint test finds four times in five.

        An effect d gives a sum of d S, where S is the sum of the outcome's squared residuals. It
        also raises the sum's estimated variance from S to S + d² Q, where Q is the sum of their
        fourth powers. So with few cases no effect is large enough, and the result is infinite.
        """
        if not (freedom := self._freedom):
            return np.inf
        tested = self.outcome[:, np.diag(self._covariance) > 0]
        squares, fourths = (tested**2).sum(axis=0), (tested**4).sum(axis=0)
        needed = _noncentrality(freedom)
        room = (squares - needed * fourths / squares).min()
        return float(np.sqrt(needed / room)) if room > 0 else np.inf


def _residuals(outcome: np.ndarray, scores: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """The three rows of `Residuals` for one measure. Covariates may repeat or be constant."""
    design = np.column_stack([np.ones(len(outcome)), covariates])
    basis, sizes, _ = np.linalg.svd(design, full_matrices=False)
    basis = basis[:, sizes > _NOTHING * sizes[0]]
    outcome, scores = (values - basis @ (basis.T @ values) for values in (outcome, scores))
    freedom = len(outcome) - basis.shape[1] - 1
    if freedom < 1 or min(outcome @ outcome, scores @ scores) < _NOTHING:
        return np.zeros((3, len(outcome)))
    unexplained = scores - outcome * (outcome @ scores) / (outcome @ outcome)
    deviation = np.sqrt(max(unexplained @ unexplained, _NOTHING) / freedom)
    return np.stack([outcome, scores / deviation, 1 - (basis**2).sum(axis=1)])


@cache
def _noncentrality(freedom: int) -> float:
    """What a chi-squared test needs, to have the wanted power."""
    critical = stats.chi2.isf(LEVEL, freedom)
    return float(optimize.brentq(lambda x: stats.ncx2.sf(critical, freedom, x) - POWER, 1, 1000))
