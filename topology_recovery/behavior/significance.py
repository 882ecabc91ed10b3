"""Whether a pattern's share differs between groups among people who post equally much."""

import numpy as np
from scipy.special import chdtrc
from scipy.stats import false_discovery_control

USERS_PER_STRATUM = 15
MOST_STRATA = 10


def activity_strata(activity: np.ndarray) -> np.ndarray:
    """Up to ten bands of equal size. People with equal activity share a band."""
    bands = int(np.clip(len(activity) // USERS_PER_STRATUM, 1, MOST_STRATA))
    return np.searchsorted(np.quantile(activity, np.arange(1, bands) / bands), activity)


def cochran_mantel_haenszel(
    has: np.ndarray, in_first: np.ndarray, strata: np.ndarray
) -> np.ndarray:
    """Two-sided p-values, one per column of `has` (users, patterns), with continuity correction."""
    excess, variance = np.zeros(has.shape[1]), np.zeros(has.shape[1])
    for stratum in np.unique(strata):
        rows, first = has[strata == stratum], in_first[strata == stratum]
        n, size, total = len(rows), float(first.sum()), rows.sum(axis=0).astype(float)
        if n > 1:
            excess += rows[first].sum(axis=0) - size * total / n
            variance += size * (n - size) * total * (n - total) / (n**2 * (n - 1))
    statistic = np.maximum(np.abs(excess) - 0.5, 0) ** 2 / np.where(variance > 0, variance, np.inf)
    return np.asarray(chdtrc(1, statistic))


def q_values(p_values: np.ndarray) -> np.ndarray:
    """Benjamini-Hochberg."""
    return np.asarray(false_discovery_control(p_values)) if len(p_values) else p_values
