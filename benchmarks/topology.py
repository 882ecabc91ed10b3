"""Diagrams and features against ripser and gudhi, and the projection against plain umap-learn.

The points and vectors are synthetic.
"""

import warnings
from collections.abc import Callable
from itertools import product

import numpy as np
import polars as pl
from corpus import post_counts
from harness import HEADER, row, timed

from topology_recovery.topology.features import FEATURES
from topology_recovery.topology.persistence import MAX_POINTS, farthest_points
from topology_recovery.topology.trajectories import each_trajectory

TEXTS = 20_000
ENSEMBLE = [(15, 0.1, range(5))]
# Every neighbour count and every seed of the paper's grid, with one of its five distances.
GRID = list(product((10, 15, 20, 25, 30), [0.1], [range(5)]))


def trajectories() -> pl.DataFrame:
    """Each user's posts scatter around three of 40 topics."""
    rng, counts = np.random.default_rng(0), post_counts(1)
    user = np.repeat(np.arange(len(counts)), counts)
    topic = rng.integers(40, size=(len(counts), 3))[user, rng.integers(3, size=len(user))]
    x, y, z = (rng.normal(0, 3, (40, 3))[topic] + rng.normal(size=(len(user), 3))).T
    steps = np.arange(len(user))
    days = np.cumsum(rng.exponential(5, len(user)))
    return pl.DataFrame(
        {"user_id": user, "seed": 0, "step": steps, "day": days, "x": x, "y": y, "z": z}
    ).with_columns(pl.format("u{}", pl.col("user_id").cast(pl.String).str.zfill(6)))


def our_features() -> Callable[[], np.ndarray]:
    """These also hold the shuffled trend, return rate and principal FI, which the peers skip."""
    from topology_recovery.topology.feature_tables import trajectory_features
    from topology_recovery.topology.persistence import persistence_diagrams

    def work(points: pl.DataFrame) -> np.ndarray:
        features = trajectory_features(points, persistence_diagrams(points)[0])
        return features.select(FEATURES).to_numpy()

    work((points := trajectories()).head(500))
    return lambda: work(points)


def peer_features(library: str) -> Callable[[], np.ndarray]:
    import ripser
    from gudhi.sklearn.rips_persistence import RipsPersistence
    from scipy.spatial import ConvexHull

    paths, rips = (
        list(each_trajectory(trajectories())),
        RipsPersistence(range(3), homology_coeff_field=2),
    )

    def work() -> np.ndarray:
        clouds = [farthest_points(path.points, MAX_POINTS)[0] for path in paths]
        if library == "gudhi":
            diagrams = rips.fit_transform(clouds)
        else:
            diagrams = [ripser.ripser(cloud, maxdim=2)["dgms"] for cloud in clouds]
        rows = []
        for (_, _, points, days), bars in zip(paths, diagrams, strict=True):
            distances = np.linalg.norm(points - points[:5].mean(axis=0), axis=1)
            velocity = (np.diff(distances) / np.maximum(np.diff(days), 1))[4:].mean()
            flare = ConvexHull(points).volume / np.ptp(points, axis=0).prod()
            rows.append((np.diff(bars[1]).sum(), flare, velocity))
        return np.array(rows)

    return work


def vectors() -> np.ndarray:
    rng = np.random.default_rng(0)
    inner = rng.choice(rng.normal(size=(50, 30)), TEXTS) + rng.normal(size=(TEXTS, 30))
    return (inner @ rng.normal(size=(30, 384)) + rng.normal(size=(TEXTS, 384))).astype(np.float32)


def fits(way: str, plan: list[tuple[int, float, range]]) -> Callable[[], list[np.ndarray]]:
    from umap import UMAP

    from topology_recovery.topology.projection import layouts, neighbor_graph

    warnings.simplefilter("ignore")
    data = vectors()

    def work(plan: list[tuple[int, float, range]]) -> list[np.ndarray]:
        if way == "ours":
            graph = neighbor_graph(data, max(neighbors for neighbors, _, _ in plan))
            return [layout for settings in plan for layout in layouts(data, graph, *settings)]
        options = {"n_components": 3, "compatibility_layout": way == "default"}
        return [
            UMAP(neighbors, min_dist=gap, random_state=seed, **options).fit_transform(data)
            for neighbors, gap, seeds in plan
            for seed in seeds
        ]

    work([(15, 0.1, range(1))])
    return lambda: work(plan)


def main() -> None:
    from sklearn.manifold import trustworthiness

    ours = timed(our_features)
    for library, target in [("ripser", 4), ("gudhi", 1.5)]:
        peer = timed(peer_features, library)
        gap = np.abs(ours.result - peer.result).max()
        work = f"Diagrams and features of {len(ours.result):,} users, against {library} and scipy"
        row(work, ours, peer, target, gap < 1e-4, f"Largest difference {gap:.0e}")
    sample = vectors()[:2000]
    for name, plan, way, described in [
        ("Five UMAP seeds", ENSEMBLE, "default", "its default optimiser"),
        ("Five UMAP seeds", ENSEMBLE, "new", "its new optimiser"),
        ("25 fits of the UMAP grid", GRID, "new", "its new optimiser"),
    ]:
        timings = timed(fits, "ours", plan), timed(fits, way, plan)
        own, other = (
            np.mean(
                [trustworthiness(sample, fit[:2000], n_neighbors=15) for fit in timing.result[::2]]
            )
            for timing in timings
        )
        work = f"{name} on {TEXTS:,} vectors, against umap-learn with {described}"
        row(work, *timings, 2, own > other - 0.01, f"Trustworthiness {own:.3f} and {other:.3f}")


if __name__ == "__main__":
    print(HEADER)
    main()
