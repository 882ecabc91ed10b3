"""How far a pattern can be trusted: its impact's interval, its order, and other samples."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numba import njit

from topology_recovery.behavior.impact import Pattern, all_sides, ratios
from topology_recovery.behavior.patterns import Comparison, can_compare
from topology_recovery.behavior.significance import q_values

RESAMPLES = 1000
SHUFFLES = 2000
DEFINED_SHARE = 0.9


def impact_intervals(
    comparison: Comparison, patterns: Sequence[Pattern], seed: int = 0
) -> pl.DataFrame:
    """95% bootstrap intervals over users, drawn within each group.

    The weights are estimated again in each sample, since a weight near zero can change sign.
    The interval is null where the impact is undefined in more than a tenth of the samples.
    """
    random, has = np.random.default_rng(seed), comparison.holders(patterns).astype(float)
    draws, weights = np.zeros((RESAMPLES, len(has))), np.zeros((RESAMPLES, len(patterns)))
    for members, sign in ((comparison.in_recovery, 1), (~comparison.in_recovery, -1)):
        size = members.sum()
        draws[:, members] = random.multinomial(size, np.full(size, 1 / size), RESAMPLES)
        weights += sign * draws[:, members] @ has[members] / size
    bounds = np.full((len(patterns), 2), np.nan)
    for row, sides in enumerate(all_sides(comparison.sequences, patterns)):
        impacts = np.subtract(*ratios(sides, weights, draws))
        if np.isfinite(impacts).mean() >= DEFINED_SHARE:
            bounds[row] = np.nanquantile(impacts, [0.025, 0.975])
    return pl.DataFrame({"impact_low": bounds[:, 0], "impact_high": bounds[:, 1]})


def order_tests(comparison: Comparison, patterns: Sequence[Pattern], seed: int = 0) -> pl.DataFrame:
    """Whether a pattern's positivity goes beyond what its users' stages give in any order.

    Each user's stages are shuffled among themselves. A single stage has no order, so it is null.
    """
    stages = np.concatenate(comparison.sequences)
    ends = np.cumsum([len(sequence) for sequence in comparison.sequences])
    node = {pattern: index + 1 for index, pattern in enumerate(patterns)} | {(): 0}
    trie = np.zeros((len(node), stages.max() + 1), np.int64)
    for pattern in patterns:
        trie[node[pattern[:-1]], pattern[-1]] = node[pattern]
    recovery = comparison.in_recovery
    weights = np.where(recovery, 1 / recovery.sum(), -1 / (~recovery).sum())
    shuffled = _shuffled_positivity(stages, ends, weights, trie, np.random.default_rng(seed))[:, 1:]
    expected = shuffled.mean(axis=0)
    gap = np.abs(comparison.positivity(comparison.holders(patterns)) - expected)
    p_values = (1 + (np.abs(shuffled - expected) >= gap - 1e-9).sum(axis=0)) / (1 + SHUFFLES)
    ordered = np.array([len(pattern) > 1 for pattern in patterns])
    q = np.full(len(patterns), np.nan)
    q[ordered] = q_values(p_values[ordered])
    return (
        pl.DataFrame(
            {"shuffled_positivity": np.where(ordered, expected, np.nan), "order_q_value": q}
        )
        .fill_nan(None)
        .with_columns(order_matters=pl.col("order_q_value") < 0.05)
    )


@njit(cache=True)
def _shuffled_positivity(
    stages: np.ndarray,
    ends: np.ndarray,
    weights: np.ndarray,
    trie: np.ndarray,
    random: np.random.Generator,
) -> np.ndarray:
    positivity = np.zeros((SHUFFLES, len(trie)))
    for shuffle in range(SHUFFLES):
        last_holder, first = np.full(len(trie), -1), 0
        for user, end in enumerate(ends):
            for at in range(first + 1, end):
                other = first + int(random.random() * (at - first + 1))
                stages[at], stages[other] = stages[other], stages[at]
            for start in range(first, end):
                node = 0
                for at in range(start, end):
                    node = trie[node, stages[at]]
                    if node == 0:
                        break
                    if last_holder[node] != user:
                        last_holder[node] = user
                        positivity[shuffle, node] += weights[user]
            first = end
    return positivity


def retest(
    stages: pl.DataFrame, groups: pl.DataFrame, patterns: Sequence[Pattern], prefix: str
) -> pl.DataFrame:
    """The patterns' positivity and q-value in other sequences; null if a group is too small."""
    groups = groups.join(stages, "user_id", how="semi")
    positivity = q = np.full(len(patterns), np.nan)
    if can_compare(groups):
        comparison = Comparison.of(stages, groups)
        has = comparison.holders(patterns)
        positivity, q = comparison.positivity(has), q_values(comparison.p_values(has))
    return pl.DataFrame({f"{prefix}_positivity": positivity, f"{prefix}_q_value": q})


def first_half(
    variables: pl.DataFrame, groups: pl.DataFrame, second_half: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The windows of the first half, and the groups with the activity of that half alone."""
    early = variables.filter(pl.col("window_index") < second_half)
    if "post_count" not in early.columns:
        return early, groups
    return early, groups.drop("post_count").join(
        early.group_by("user_id").agg(pl.sum("post_count")), "user_id"
    )


def shuffled_windows(variables: pl.DataFrame, seed: int = 0) -> pl.DataFrame:
    """Each user's windows in a random order that depends only on how many they have."""
    sizes = variables.group_by("user_id", maintain_order=True).len()["len"].to_numpy().astype(int)
    orders = {size: np.random.default_rng([seed, size]).permutation(size) for size in set(sizes)}
    rows = np.concatenate(
        [start + orders[size] for start, size in zip(sizes.cumsum() - sizes, sizes, strict=True)]
    )
    return variables[rows].with_columns(variables["window_index"])
