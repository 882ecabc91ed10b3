"""The configurations of each robustness experiment, and what they cost."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial

from topology_recovery.assets.framework.experiments import (
    SECONDS_PER_BASE_MODEL_TOKEN,
    SECONDS_PER_LAYOUT_TEXT,
    about,
)
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.topology.embeddings import embeddings
from topology_recovery.assets.topology.spaces import (
    features_task,
    load_space,
    load_vectors,
    sample_texts,
    stream_vectors,
)
from topology_recovery.resources.compute.networks import Model
from topology_recovery.resources.compute.tasks import Task


@dataclass(frozen=True)
class Configuration:
    name: str
    parameters: dict[str, object]
    prepare: Callable[[str], Task]  # reads the warehouse for a task of this name, giving features


def _umap_grid(step: Step) -> Iterator[Configuration]:
    from topology_recovery.validation.robustness import GRID_NEIGHBORS, UMAP_GRID, Space

    @cache
    def space() -> Space:
        posts, model_id = step.read(embeddings), step.record(embeddings).facts["model_id"]
        return load_space(step, model_id, posts, posts, max(GRID_NEIGHBORS))

    def prepare(neighbors: int, min_dist: float, seed: int, name: str) -> Task:
        arguments = (neighbors, min_dist, [seed], step.settings.topology.max_points)
        return Task(name, Space.features, space(), arguments)

    for neighbors, min_dist, offset in UMAP_GRID:
        seed = step.settings.study.seed + offset
        yield Configuration(
            f"neighbors {neighbors}, min_dist {min_dist}, seed {seed}",
            {"neighbors": neighbors, "min_dist": min_dist, "seed": seed},
            partial(prepare, neighbors, min_dist, seed),
        )


def _pca(step: Step) -> Iterator[Configuration]:
    from topology_recovery.validation.robustness import PCA_VARIANCE, paper_features, pca_positions

    def prepare(name: str) -> Task:
        posts, model_id = step.read(embeddings), step.record(embeddings).facts["model_id"]
        sample = load_vectors(
            step, model_id, sample_texts(posts, step.settings.topology.fit_sample)
        )
        batches = stream_vectors(step, model_id, posts["text_hash"].to_numpy(), "PCA")
        arguments = (pca_positions(sample, batches, len(posts)), step.settings.topology.max_points)
        return Task(name, paper_features, posts.select("user_id", "day"), arguments)

    yield Configuration("PCA, 95% of variance", {"variance": PCA_VARIANCE}, prepare)


def _task_for_texts(step: Step, model: Model, text: str, name: str) -> Task:
    """The whole topology again, for another model or another SQL expression for the text."""
    variant = f"(SELECT user_id, step, day, {text} AS text FROM cohort_posts) WHERE text NOT NULL"
    step.encoder.embed(model, step.sql(f"SELECT hash_text(text) AS text_hash, text FROM {variant}"))
    posts = step.query(
        f"SELECT user_id, day, hash_text(text) AS text_hash FROM {variant} ORDER BY user_id, step"
    )
    return features_task(step, name, model.id, posts, posts)


def _encoders(step: Step) -> Iterator[Configuration]:
    max_tokens = step.record(embeddings).facts["encoder"]["max_tokens"]

    def prepare(name: str) -> Task:
        return _task_for_texts(step, step.encoder.identify(name, None, max_tokens), "text", name)

    for name in step.workspace.settings.validation.other_encoders:
        yield Configuration(name, {"encoder": name}, prepare)


def _label_text(step: Step) -> Iterator[Configuration]:
    model = Model(**step.record(embeddings).facts["encoder"])
    for withheld in (False, True):
        as_set = withheld == step.settings.topology.withhold_label_text
        text = "text" if as_set else "CASE WHEN has_phrase THEN other_text ELSE text END"
        name = f"label sentences {'withheld' if withheld else 'kept'}"
        yield Configuration(
            name, {"withheld": withheld}, partial(_task_for_texts, step, model, text)
        )


CONFIGURATIONS = {
    "umap_grid": _umap_grid,
    "pca": _pca,
    "encoders": _encoders,
    "label_text": _label_text,
}


def costs(step: Step) -> dict[str, str]:
    texts = step.record(embeddings).facts["distinct texts"]
    tokens = step.query("SELECT sum(token_count)::BIGINT FROM embeddings").item()
    layout, seeds = texts * SECONDS_PER_LAYOUT_TEXT, step.settings.topology.seeds
    each = about(tokens * SECONDS_PER_BASE_MODEL_TOKEN + seeds * layout)
    others = ", ".join(step.workspace.settings.validation.other_encoders)
    return {
        "cost of umap_grid": f"125 layouts of {texts:,} texts: {about(125 * layout)}.",
        "cost of pca": f"One projection of {texts:,} texts: {about(layout)}.",
        "cost of encoders": f"A download and {tokens:,} tokens for each of {others}. For a model "
        f"of BERT-base's size, {each}, and a small part of that on a GPU.",
        "cost of label_text": f"{2 * seeds} layouts of the texts: {about(2 * seeds * layout)}.",
    }
