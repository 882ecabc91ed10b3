"""Section 4.4: do the findings hold under other projections, encoders and texts?"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import polars as pl

from topology_recovery.assets.framework.experiments import (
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
)
from topology_recovery.assets.validation.associations import ESTIMATE_LAYOUT
from topology_recovery.assets.validation.configurations import (
    CONFIGURATIONS,
    Configuration,
    costs,
)
from topology_recovery.assets.validation.tracking import lineage_tags, upstream_parameters
from topology_recovery.assets.validation.users import USER_PARENTS, read_users
from topology_recovery.digests import digest
from topology_recovery.errors import ModelUnavailable
from topology_recovery.progress import track
from topology_recovery.release.manifest import RUNS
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
    notes: dict[str, Any] = costs(step)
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
    for configuration in CONFIGURATIONS[experiment](step):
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
    waiting = {c.name: c for c in CONFIGURATIONS[experiment](step) if c.name in unfinished}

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
