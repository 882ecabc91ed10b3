"""Section 4.4: do the findings hold under other projections, encoders and texts?"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import polars as pl

from topology_recovery.assets.framework.experiments import (
    SECONDS_PER_BASE_MODEL_TOKEN,
    SECONDS_PER_LAYOUT_TEXT,
    about,
    inputs,
    record_run,
    runs_of,
    stored,
)
from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.topology.cohort import cohort_posts
from topology_recovery.assets.topology.embeddings import embeddings
from topology_recovery.assets.topology.spaces import (
    SPACE_SETTINGS,
    features_task,
    load_space,
    load_vectors,
    sample_texts,
    stream_vectors,
)
from topology_recovery.assets.validation.associations import ESTIMATE_LAYOUT
from topology_recovery.assets.validation.users import (
    USER_PARENTS,
    lineage_tags,
    read_users,
    upstream_parameters,
)
from topology_recovery.digests import digest
from topology_recovery.errors import ModelUnavailable
from topology_recovery.progress import track
from topology_recovery.release.manifest import RUNS
from topology_recovery.resources.compute.networks import Model
from topology_recovery.resources.compute.runner import as_finished
from topology_recovery.resources.compute.tasks import Task
from topology_recovery.resources.tracking.store import TrackedRun
from topology_recovery.resources.warehouse.tables import Table

LOG = logging.getLogger("topology_recovery")

ROBUSTNESS = Table(
    "robustness",
    "a feature's correlation with improvement under one finished configuration",
    """
    experiment     VARCHAR  `umap_grid`, `pca`, `encoders` or `label_text`
    configuration  VARCHAR  Its name, as in MLflow
    feature        VARCHAR  `loop_persistence`, `flare_index` or `recovery_velocity`
    adjusted       BOOLEAN  Whether for post count and span
    """
    + ESTIMATE_LAYOUT,
    public=True,
)
EXPERIMENTS = {
    "umap_grid": "125 UMAP configurations. Costs about 25 times the projection and diagrams.",
    "pca": "PCA at 95% of the variance in place of UMAP. Costs about as much as the diagrams.",
    "encoders": "Each of validation.other_encoders. Each costs about 7 times the embeddings.",
    "label_text": "Label sentences kept against withheld. Costs twice the projection and diagrams.",
}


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


_CONFIGURATIONS = {
    "umap_grid": _umap_grid,
    "pca": _pca,
    "encoders": _encoders,
    "label_text": _label_text,
}


@table_asset(
    ROBUSTNESS,
    group="experiments",
    parents=[embeddings, cohort_posts, *USER_PARENTS],
    settings=[*SPACE_SETTINGS, "topology.withhold_label_text"],
    files=lambda workspace: workspace.settings.validation.other_encoders,
    experiments=EXPERIMENTS,
)
def robustness(step: Step) -> Result:
    """Each configuration is stored as it finishes, so a stopped experiment goes on from there."""
    users = read_users(step, "Validation")
    notes: dict[str, Any] = _costs(step)
    if step.experiment:
        _run(step, step.experiment, users)
    with step.warehouse.connect():
        progress = {experiment: _finished(step, experiment) for experiment in EXPERIMENTS}
    rows = [row for finished, _ in progress.values() for row in finished]
    parts = defaultdict(set)  # by row of the report, which gives the grid as one
    for row in rows:
        name = row["configuration"]
        parts["umap_grid" if row["experiment"] == "umap_grid" else name].add(name)
    notes[RUNS] = {name: runs_of(step, own) for name, own in parts.items()}
    return Result(
        {ROBUSTNESS: pl.DataFrame(rows) if rows else ()},
        facts={"not run": {experiment: waiting for experiment, (_, waiting) in progress.items()}},
        notes=notes,
    )


def _finished(step: Step, experiment: str) -> tuple[list[dict[str, Any]], list[str]]:
    """The stored rows, and the configurations that have none."""
    rows, waiting = [], []
    for configuration in _CONFIGURATIONS[experiment](step):
        result = stored(step, configuration.name, None)
        if result is None:
            waiting.append(configuration.name)
        rows += [
            {"experiment": experiment, "configuration": configuration.name, **r}
            for r in result or ()
        ]
    return rows, waiting


def _tasks(configurations: Iterable[Configuration]) -> Iterator[Task]:
    for configuration in configurations:
        try:
            yield configuration.prepare(configuration.name)
        except ModelUnavailable as error:
            LOG.warning(f"Left as not run: {error}")


def _run(step: Step, experiment: str, users: pl.DataFrame) -> None:
    from topology_recovery.release.plots import robustness_correlations
    from topology_recovery.validation.robustness import label_correlations

    tags, basis = lineage_tags(step), inputs(step)
    unfinished = _finished(step, experiment)[1]
    waiting = {c.name: c for c in _CONFIGURATIONS[experiment](step) if c.name in unfinished}

    def correlate(name: str, features: pl.DataFrame, parent: TrackedRun) -> list[dict[str, object]]:
        rows = label_correlations(users, features)
        with step.tracking.run(
            "robustness", name, waiting[name].parameters, tags, parent, digest(basis, name)
        ) as run:
            run.log_metrics(
                {
                    f"r_{r['feature']}{'_adjusted' if r['adjusted'] else ''}": r["estimate"]
                    for r in rows
                }
            )
        record_run(step, name, parent.url)
        return rows

    with (
        step.tracking.run(
            "robustness",
            experiment,
            upstream_parameters(step) | {"users": len(users)},
            tags,
            key=digest(basis, experiment),
        ) as parent,
        track(f"Running {experiment}", len(waiting)) as advance,
    ):
        if waiting:
            with closing(as_finished(step.workspace, _tasks(waiting.values()))) as results:
                for name, features in results:
                    stored(step, name, partial(correlate, name, features, parent))
                    advance(1)
        if rows := _finished(step, experiment)[0]:
            parent.log_figure(
                "correlations",
                robustness_correlations(pl.DataFrame(rows)),
                step.workspace.is_synthetic,
            )


def _costs(step: Step) -> dict[str, str]:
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
