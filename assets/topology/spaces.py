"""Loading stored vectors, and fitting further UMAP spaces to them for the checks."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from topology_recovery.assets.framework.step import Step
from topology_recovery.resources.compute.tasks import Task
from topology_recovery.resources.warehouse import checkpoints
from topology_recovery.resources.warehouse.tables import Query

if TYPE_CHECKING:
    from topology_recovery.validation.robustness import Space

SPACE_SETTINGS = [
    "study.seed",
    "topology.neighbors",
    "topology.min_dist",
    "topology.seeds",
    "topology.fit_sample",
    "topology.max_points",
]


def stream_vectors(
    step: Step, model_id: str, hashes: np.ndarray, task: str
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of places in `hashes`, with the stored vectors of those texts."""
    wanted = Query(
        "FROM unnest(?::UBIGINT[]) WITH ORDINALITY AS t(text_hash, place)", [hashes.tolist()]
    )
    for rows, vectors in checkpoints.vectors(step.warehouse, model_id, wanted, task):
        yield rows["place"].to_numpy() - 1, vectors


def load_vectors(step: Step, model_id: str, hashes: np.ndarray) -> np.ndarray:
    places, vectors = zip(*stream_vectors(step, model_id, hashes, "Loading vectors"), strict=True)
    return np.concatenate(vectors)[np.argsort(np.concatenate(places))]


def sample_texts(posts: pl.DataFrame, size: int) -> np.ndarray:
    """Hashes are as good as random, so the smallest are a sample that no ordering can change."""
    return posts["text_hash"].unique().sort().head(size).to_numpy()


def load_space(
    step: Step, model_id: str, posts: pl.DataFrame, fit_on: pl.DataFrame, neighbors: int
) -> "Space":
    """Arrays that need no warehouse, for layouts of `posts` fitted on a sample of `fit_on`."""
    from topology_recovery.topology.neighbors import nearest
    from topology_recovery.topology.projection import PLACEMENT_NEIGHBORS, neighbor_graph
    from topology_recovery.validation.robustness import Space

    hashes, text_of_post = np.unique(posts["text_hash"], return_inverse=True)
    fitted = sample_texts(fit_on, step.settings.topology.fit_sample)
    is_fitted = np.isin(hashes, fitted)
    vectors = load_vectors(step, model_id, fitted)
    graph = neighbor_graph(vectors, neighbors)
    others = np.flatnonzero(~is_fitted)
    placed = [
        (others[places], nearest(batch, vectors, PLACEMENT_NEIGHBORS))
        for places, batch in stream_vectors(step, model_id, hashes[others], "Placing posts")
    ]
    return Space(posts.select("user_id", "day"), text_of_post, is_fitted, vectors, graph, placed)


def features_task(
    step: Step, name: str, model_id: str, posts: pl.DataFrame, fit_on: pl.DataFrame
) -> Task:
    """LP, FI and SRV in a new space, under the study's own UMAP settings."""
    from topology_recovery.validation.robustness import Space

    topology, first = step.settings.topology, step.settings.study.seed
    space = load_space(step, model_id, posts, fit_on, topology.neighbors)
    seeds = range(first, first + topology.seeds)
    arguments = (topology.neighbors, topology.min_dist, seeds, topology.max_points)
    return Task(name, Space.features, space, arguments)
