"""Estimates with 95% intervals. `covariates` (users, columns) adjusts one by regression."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import expit

Z = stats.norm.ppf(0.975)


class Estimate(NamedTuple):
    estimate: float
    low: float = np.nan
    high: float = np.nan
    p_value: float = np.nan


UNDEFINED = Estimate(np.nan)


def _normal(estimate: float, error: float) -> Estimate:
    p_value = 2 * stats.norm.sf(abs(estimate) / error) if error > 0 else np.nan
    return Estimate(estimate, estimate - Z * error, estimate + Z * error, p_value)


def activity_covariates(post_count: np.ndarray, span_days: np.ndarray) -> np.ndarray:
    """Loop Persistence grows about as the count does, and Flare Index as its logarithm.

    The columns returned are an orthonormal basis, so a constant span does no harm.
    """
    columns = np.column_stack([post_count, np.log(post_count), np.log1p(span_days)])
    basis, sizes, _ = np.linalg.svd(columns - columns.mean(axis=0), full_matrices=False)
    return np.asarray(basis[:, sizes > 1e-8] * np.sqrt(len(columns)))


def _design(first: np.ndarray, covariates: np.ndarray | None) -> np.ndarray:
    rest = [] if covariates is None else [covariates - covariates.mean(axis=0)]
    return np.column_stack([first, np.ones(len(first)), *rest])


def mean_difference(
    values: np.ndarray, group: np.ndarray, covariates: np.ndarray | None = None
) -> Estimate:
    """The group's mean less the others': Welch's test, or regression with HC3 errors, which
    likewise allows unequal variances."""
    if covariates is None:
        test = stats.ttest_ind(values[group], values[~group], equal_var=False)
        difference = values[group].mean() - values[~group].mean()
        low, high = test.confidence_interval()
        return Estimate(difference, low, high, test.pvalue)
    design = _design(group, covariates)
    solver = np.linalg.pinv(design)
    residuals = values - design @ (solver @ values)
    leverage = np.minimum((design * solver.T).sum(axis=1), 1 - 1e-9)
    return _normal(
        solver[0] @ values, float(np.linalg.norm(solver[0] * residuals / (1 - leverage)))
    )


def cohens_d(
    values: np.ndarray, group: np.ndarray, covariates: np.ndarray | None = None
) -> Estimate:
    """The difference in means and its interval, in pooled standard deviations of the raw values."""
    squares = sum(((part - part.mean()) ** 2).sum() for part in (values[group], values[~group]))
    if squares < 1e-20:
        return UNDEFINED
    *difference, p_value = mean_difference(values, group, covariates)
    estimate, low, high = np.array(difference) / np.sqrt(squares / (len(values) - 2))
    return Estimate(estimate, low, high, p_value)


def correlation(
    values: np.ndarray, group: np.ndarray, covariates: np.ndarray | None = None
) -> Estimate:
    """Pearson's r with the group, or the partial r, with Fisher's interval."""
    design = _design(group, covariates)[:, 1:]
    pair = np.column_stack([values, group])
    residuals = pair - design @ np.linalg.lstsq(design, pair)[0]
    freedom = len(values) - design.shape[1] - 1
    if residuals.std(axis=0).min() < 1e-12 or freedom < 2:
        return UNDEFINED
    r = np.clip(np.corrcoef(residuals.T)[0, 1], -1 + 1e-12, 1 - 1e-12)
    low, high = np.tanh(np.arctanh(r) + np.array([-Z, Z]) / np.sqrt(freedom - 1))
    return Estimate(r, low, high, 2 * stats.t.sf(abs(r) * np.sqrt(freedom / (1 - r**2)), freedom))


def odds_ratio(
    exposed: np.ndarray, outcome: np.ndarray, covariates: np.ndarray | None = None
) -> Estimate:
    """By logistic regression, with Wald's interval. Undefined where the fit runs to infinity."""
    design = _design(exposed, covariates)
    coefficients = np.zeros(design.shape[1])
    for _ in range(25):
        fitted = expit(design @ coefficients)
        covariance = np.linalg.pinv(design.T @ (design * (fitted * (1 - fitted))[:, None]))
        change = covariance @ design.T @ (outcome - fitted)
        coefficients += change
        if np.abs(change).max() < 1e-9 and np.abs(coefficients).max() < 20 and exposed.std():
            *logs, p_value = _normal(coefficients[0], np.sqrt(covariance[0, 0]))
            estimate, low, high = np.exp(logs)
            return Estimate(estimate, low, high, p_value)
    return UNDEFINED


def auc_gain(
    improved: np.ndarray, with_: np.ndarray, without: np.ndarray, fold: np.ndarray
) -> Estimate:
    """The mean over folds of the paired difference in AUC, with DeLong's interval.

    DeLong treats the classifiers as fixed. Folds share their training users, so over several
    folds the variance is raised by Nadeau and Bengio's correction.
    """
    gains, variances = [], []
    for number in np.unique(fold):
        label = improved[fold == number]
        placements = [_placements(label, scores[fold == number]) for scores in (with_, without)]
        difference = placements[0] - placements[1]
        gains.append(difference[label].mean())
        variances.append(
            sum(d.var(ddof=1) / len(d) for d in (difference[label], difference[~label]))
        )
    folds = len(gains)
    overlap = 1 / (folds - 1) if folds > 1 else 0  # test users over training users
    return _normal(float(np.mean(gains)), np.sqrt(np.mean(variances) * (1 / folds + overlap)))


def _placements(label: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each user, the share of the other class that the scores put in the right order."""
    below = stats.rankdata(scores)
    for members in (label, ~label):
        below[members] -= stats.rankdata(scores[members])
    return np.where(label, below / (~label).sum(), 1 - below / label.sum())


def cohens_kappa(first: np.ndarray, second: np.ndarray) -> Estimate:
    """Agreement of two yes-or-no labels, with the interval of Fleiss, Cohen and Everitt."""
    cells = np.bincount(2 * first + second, minlength=4).reshape(2, 2) / len(first)
    rows, columns = cells.sum(axis=1), cells.sum(axis=0)
    chance = rows @ columns
    if chance > 1 - 1e-12:
        return UNDEFINED
    kappa = (np.trace(cells) - chance) / (1 - chance)
    influence = np.eye(2) - (columns[:, None] + rows) * (1 - kappa)
    variance = (cells * influence**2).sum() - (kappa - chance * (1 - kappa)) ** 2
    return _normal(kappa, np.sqrt(max(variance, 0) / len(first)) / (1 - chance))


def fleiss_kappa(votes: np.ndarray) -> Estimate:
    """Agreement among raters, from (items, categories) counts. Items may differ in raters."""
    votes = votes[votes.sum(axis=1) > 1]
    if not len(votes):
        return UNDEFINED
    raters = votes.sum(axis=1)
    observed = ((votes * (votes - 1)).sum(axis=1) / (raters * (raters - 1))).mean()
    chance = ((votes / raters[:, None]).mean(axis=0) ** 2).sum()
    return Estimate((observed - chance) / (1 - chance)) if chance < 1 else UNDEFINED


def share(flags: np.ndarray) -> Estimate:
    """With Wilson's interval."""
    test = stats.binomtest(int(flags.sum()), len(flags))
    return Estimate(test.statistic, *test.proportion_ci(method="wilson"))
