"""k-means whose result depends on the rows and the seed, not on their order or the threads."""

from functools import cache

import numpy as np
import polars as pl
from threadpoolctl import ThreadpoolController

from topology_recovery.errors import NotEnoughData

DIAGNOSED_K = range(2, 11)
DIAGNOSED_ROWS = 20_000
SILHOUETTE_ROWS = 2000
THREADED_CELLS = 1_000_000

_thread_pools = cache(ThreadpoolController)  # finding the pools takes milliseconds


def k_means(
    rows: np.ndarray,
    k: int,
    seed: int,
    what: str,
    starts: int = 10,
    earlier: np.ndarray | None = None,
) -> np.ndarray:
    """Centroids (k, columns). `what` names the rows for the message when there are too few.

    Given `earlier` centroids, it goes on from those, so that each cluster keeps its identity.
    """
    from sklearn.cluster import KMeans

    distinct, counts = np.unique(rows, axis=0, return_counts=True)
    if len(distinct) < k:
        raise NotEnoughData(f"There are {len(distinct)} distinct {what}; {k} clusters need {k}.")
    start = {"n_init": starts} if earlier is None else {"n_init": 1, "init": earlier}
    # On a small table, threads cost more than they save, above all on a busy machine.
    with _thread_pools().limit(limits=1 if distinct.size < THREADED_CELLS else None):
        model = KMeans(k, random_state=seed, **start).fit(distinct, sample_weight=counts)
    # scikit-learn adds up its threads' shares in varying order, so take the means again.
    members = [model.labels_ == cluster for cluster in range(k)]
    return np.array([np.average(distinct[m], axis=0, weights=counts[m]) for m in members])


def assign(rows: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    """The index of each row's nearest centroid."""
    return np.asarray(((centroids**2).sum(axis=1) / 2 - rows @ centroids.T).argmin(axis=1))


def spread(rows: np.ndarray, centroids: np.ndarray) -> float:
    """The root mean square distance of rows from their nearest centroids."""
    squares = ((rows - centroids[assign(rows, centroids)]) ** 2).sum(axis=1)
    return float(np.sqrt(np.sort(squares).mean())) if len(rows) else 0.0


def diagnostics(rows: np.ndarray, name: str, seed: int) -> pl.DataFrame:
    """For each k, what EMINDS shows to help choose it: silhouette, similarity and sizes."""
    from sklearn.metrics import pairwise_distances, silhouette_score
    from sklearn.metrics.pairwise import cosine_similarity

    shuffled = np.random.default_rng(seed).permutation(rows[np.lexsort(rows.T)])[:DIAGNOSED_ROWS]
    distinct, by_k = len(np.unique(shuffled, axis=0)), []
    distances = pairwise_distances(shuffled[:SILHOUETTE_ROWS]) if distinct else None
    for k in (k for k in DIAGNOSED_K if k < distinct):
        centroids = k_means(shuffled, k, seed, name)
        labels = assign(shuffled, centroids)
        sampled, silhouette = labels[:SILHOUETTE_ROWS], None
        if len(set(sampled)) > 1:
            silhouette = round(silhouette_score(distances, sampled, metric="precomputed"), 6)
        similarity = cosine_similarity(centroids)[np.triu_indices(k, 1)].max()
        shares = np.sort(np.bincount(labels, minlength=k))[::-1] / len(labels)
        by_k.append((name, k, silhouette, round(similarity, 6), shares.tolist()))
    schema = {
        "clustering": str,
        "k": int,
        "silhouette": float,
        "similarity": float,
        "shares": list[float],
    }
    return pl.DataFrame(by_k, schema, orient="row")
