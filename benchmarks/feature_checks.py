"""How a finished study's features depend on post count and on UMAP's seeds.

    python benchmarks/feature_checks.py STUDY

It changes none of the study's tables.
"""

import sys

import numpy as np
import polars as pl
from scipy.stats import spearmanr

from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.topology.embeddings import embeddings
from topology_recovery.assets.topology.features import topological_features
from topology_recovery.assets.topology.spaces import load_space, load_vectors
from topology_recovery.assets.validation.holdout import holdout_features
from topology_recovery.operations.run import up_to_date
from topology_recovery.resources.compute.encoder import EncoderResource
from topology_recovery.resources.tracking.store import Tracking
from topology_recovery.study import Study
from topology_recovery.topology.features import FEATURES, recovery_velocity
from topology_recovery.topology.neighbors import nearest
from topology_recovery.topology.order import distance_trend
from topology_recovery.validation.robustness import paper_features


def spearman(first: object, second: object) -> str:
    return f"{spearmanr(first, second, nan_policy='omit').statistic:+.2f}"


def planted_drift(posts: pl.DataFrame) -> None:
    """Noise of unit SD plus a drift of up to 6 SD a year, on the study's own timestamps."""
    random, rows = np.random.default_rng(0), []
    for days in map(np.array, posts.group_by("user_id").agg("day").sort("day")["day"]):
        drift = random.uniform(0, 6) / 365
        points = random.normal(size=(len(days), 3)) + np.outer(days * drift, [1, 0, 0])
        rows.append((drift, recovery_velocity(points, days), *distance_trend(points, days)))
    drifts, *estimates = np.array(rows).T
    for name, values in zip(("SRV", "distance_trend", "distance_trend_z"), estimates, strict=True):
        print(f"{name} with planted drift: {spearman(drifts, values)}")


def placed_against_fitted(step: Step, model_id: str, posts: pl.DataFrame) -> None:
    texts = posts.unique("text_hash").sort("text_hash")
    cut = min(len(texts) * 4 // 5, step.settings.topology.fit_sample)
    texts = texts.head(cut + 4000)
    layout = load_space(step, model_id, texts, texts[:cut], 15).positions(15, 0.1, [0])[:, 0]
    vectors = load_vectors(step, model_id, texts["text_hash"].to_numpy())
    for name, rows, own in (
        ("fitted", slice(0, min(cut, 4000)), 1),
        ("placed", slice(cut, None), 0),
    ):
        high, _ = nearest(vectors[rows], vectors[:cut], 15 + own)
        low, gaps = nearest(layout[rows], layout[:cut], 15 + own)
        recall = (high[:, own:, None] == low[:, None, own:]).sum() / high[:, own:].size
        spread = np.linalg.norm(layout[rows] - layout[:cut].mean(axis=0), axis=1).mean()
        print(f"{name}: recall {recall:.3f}, spread {spread:.2f}, gap {gaps[:, -1].mean():.3f}")


def main() -> None:
    study = Study.open(sys.argv[1])
    with up_to_date(study, topological_features) as workspace:
        first = workspace.warehouse.query("FROM topological_features")
        for name in (*FEATURES, "loop_persistence_adjusted", "flare_index_adjusted"):
            print(f"{name} with post count: {spearman(first[name], first['point_count'])}")
        # The holdout's asset declares all that fitting a further space reads.
        step = Step(holdout_features, workspace, EncoderResource(workspace), Tracking(study, 0), "")
        topology, posts = step.settings.topology, step.read(embeddings)
        model_id = step.record(embeddings).facts["model_id"]
        seeds = step.settings.study.seed + 100 + np.arange(topology.seeds)
        space = load_space(step, model_id, posts, posts, topology.neighbors)
        positions = space.positions(topology.neighbors, topology.min_dist, seeds.tolist())
        both = first.join(paper_features(posts, positions, topology.max_points), "user_id")
        for name in FEATURES:
            print(f"{name} between two ensembles: {spearman(both[name], both[f'{name}_right'])}")
        placed_against_fitted(step, model_id, posts)
        planted_drift(posts)


if __name__ == "__main__":
    main()
