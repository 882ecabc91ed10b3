"""Would other users have given the same clusters, and which clusters are alike?"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from sklearn.metrics.pairwise import cosine_similarity

from topology_recovery.behavior.stages import Segmenter, stage_vectors
from topology_recovery.behavior.types import present_sides, standardized_rows
from topology_recovery.clustering import assign, k_means
from topology_recovery.errors import NotEnoughData
from topology_recovery.fits import Arrays

RESAMPLES = 20
SAMPLED_ROWS = 10_000


def cluster_stability(
    rows: np.ndarray, users: np.ndarray, centroids: np.ndarray, labels: Sequence[str], seed: int = 0
) -> pl.DataFrame:
    """Per cluster, Hennig's mean Jaccard overlap with its best match in bootstrap samples of
    users (above 0.75 is stable, below 0.5 dissolved); and the cluster most like it."""
    # Numbering users by their rows keeps the samples independent of their pseudonyms.
    user = np.unique(users, return_inverse=True)[1]
    signatures = np.bincount(user, rows @ np.sqrt(np.arange(2, rows.shape[1] + 2)))
    user = signatures.argsort().argsort()[user]
    order = np.lexsort((*rows.T, user))
    rows, user = rows[order], user[order]
    k, random, overlaps = len(centroids), np.random.default_rng(seed), []
    original = assign(rows, centroids)
    for _ in range(RESAMPLES):
        drawn = np.bincount(
            random.integers(len(signatures), size=len(signatures)), minlength=len(signatures)
        )
        sample = random.permutation(rows.repeat(drawn[user], axis=0))[:SAMPLED_ROWS]
        try:
            again = assign(rows, k_means(sample, k, seed, "rows"))
        except NotEnoughData:
            again = np.zeros_like(original)
        both = np.bincount(original * k + again, minlength=k * k).reshape(k, k)
        either = both.sum(axis=1)[:, None] + both.sum(axis=0) - both
        overlaps.append((both / np.maximum(either, 1)).max(axis=1))
    similarity = cosine_similarity(centroids) - 3 * np.eye(k)
    return pl.DataFrame(
        {
            "cluster": labels,
            "stability": np.mean(overlaps, axis=0),
            "most_similar": [labels[index] for index in similarity.argmax(axis=1)],
            "similarity": similarity.max(axis=1),
        }
    )


def stability_table(method: Segmenter, fit: Arrays, seed: int) -> pl.DataFrame:
    """`cluster_stability` of each side's types, and of the stages of this fit."""
    found = {}
    for side in present_sides(method.chosen):
        windows = method.variables.filter(~side.is_empty(method.variables, method.chosen))
        rows = standardized_rows(windows, method.chosen, side, method.types)
        centroids = method.types[f"{side.name}_centroids"]
        labels = [side.label(rank + 1) for rank in range(len(centroids))]
        users = windows["user_id"].to_numpy()
        found[side.name] = cluster_stability(rows, users, centroids, labels, seed)
    segments, gaussians = method.segments(fit["noise"])
    rows, users = stage_vectors(gaussians, fit), segments["user_id"].to_numpy()
    labels = [str(number + 1) for number in range(len(fit["centroids"]))]
    found["stages"] = cluster_stability(rows, users, fit["centroids"], labels, seed)
    return pl.concat(table.with_columns(clustering=pl.lit(name)) for name, table in found.items())
