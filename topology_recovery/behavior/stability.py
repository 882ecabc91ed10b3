"""Would other users have given the same clusters, and which clusters are alike?"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from sklearn.metrics.pairwise import cosine_similarity

from topology_recovery.behavior.merging import members, merged_centers
from topology_recovery.clustering import assign, k_means
from topology_recovery.errors import NotEnoughData

RESAMPLES = 20
SAMPLED_ROWS = 10_000


def _best_overlap(both: np.ndarray, own: np.ndarray) -> float:
    """The Jaccard overlap of the fitted clusters `own`, as one, with their best match. `both`
    counts rows by fitted and by resampled cluster. A merged cluster may come out in other pieces,
    so it can also match all those that lie mostly within it, together."""
    shared, sizes = both[own].sum(axis=0), both.sum(axis=0)
    total = shared.sum()
    if len(own) > 1:
        within = shared > sizes / 2
        shared, sizes = (np.append(counts, counts[within].sum()) for counts in (shared, sizes))
    return float((shared / np.maximum(total + sizes - shared, 1)).max())


def cluster_stability(
    rows: np.ndarray,
    users: np.ndarray,
    centroids: np.ndarray,
    labels: Sequence[str],
    seed: int = 0,
    numbers: np.ndarray | None = None,
) -> pl.DataFrame:
    """Per cluster, Hennig's mean Jaccard overlap with its best match in bootstrap samples of
    users (above 0.75 is stable, below 0.5 dissolved); and the cluster most like it. `numbers`
    says which clusters are merged."""
    # Numbering users by their rows keeps the samples independent of their pseudonyms.
    user = np.unique(users, return_inverse=True)[1]
    signatures = np.bincount(user, rows @ np.sqrt(np.arange(2, rows.shape[1] + 2)))
    user = signatures.argsort().argsort()[user]
    order = np.lexsort((*rows.T, user))
    rows, user = rows[order], user[order]
    k, random, overlaps = len(centroids), np.random.default_rng(seed), []
    original = assign(rows, centroids)
    numbers = np.arange(k + 1) if numbers is None else numbers
    remaining = members(numbers)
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
        overlaps.append([_best_overlap(both, own) for own in remaining.values()])
    centers = merged_centers(centroids, np.bincount(original, minlength=k)[:, None], numbers)
    # Lowering the diagonal below -1 keeps a cluster from being the most like itself.
    similarity = cosine_similarity([*centers.values()]) - 3 * np.eye(len(centers))
    labels = [labels[number - 1] for number in remaining]
    table = pl.DataFrame(
        {
            "cluster": labels,
            "stability": np.mean(overlaps, axis=0),
            "most_similar": [labels[index] for index in similarity.argmax(axis=1)],
            "similarity": similarity.max(axis=1),
        }
    )
    # When all are merged into one, there is no other to be like.
    return table.with_columns(pl.when(pl.len() > 1).then(pl.col("most_similar", "similarity")))
