"""Replacing a study's fits: by new ones, or by another study's."""

from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from topology_recovery.assets.framework.freshness import behind_fit, fit_settings, ingredients
from topology_recovery.assets.graph import NODES
from topology_recovery.errors import StudyError
from topology_recovery.operations.run import RunSummary, refresh, up_to_date
from topology_recovery.resources.warehouse.checkpoints import VECTOR_ROWS
from topology_recovery.resources.warehouse.tables import Fit
from topology_recovery.resources.workspace import Workspace, open_workspace, view_workspace
from topology_recovery.study import Study
from topology_recovery.topology.features import FEATURES
from topology_recovery.validation.correspondence import rank_correlations, successors

_COMPARED = {
    "topological_features": "FROM topological_features",
    "behavior_sequences": "FROM behavior_sequences",
    "stages": """SELECT user_id, unnest(range(first_window, last_window + 1)) AS window_index, stage
                 FROM stages""",
}
_CLUSTERS = [
    ("topological_features", "archetype", "users"),
    ("behavior_sequences", "proactive_type", "windows"),
    ("behavior_sequences", "reactive_type", "windows"),
    ("stages", "stage", "windows"),
]


@dataclass(frozen=True)
class Refit:
    """The old and the new fits, compared on the same data."""

    summary: RunSummary
    correlations: dict[str, float]  # Spearman's, by feature
    successors: dict[tuple[str, str], list[tuple[str, str, float]]]  # by column and its unit


def _results(workspace: Workspace) -> dict[str, pl.DataFrame]:
    tables = {name: workspace.warehouse.query(sql) for name, sql in _COMPARED.items()}
    return {name: rows for name, rows in tables.items() if len(rows)}


def refit(study: Study) -> Refit:
    # First run today's data under the old fits, so that only the fits differ in the comparison.
    with up_to_date(study, *(NODES[name] for name in _COMPARED), may_be_empty=True) as workspace:
        old = _results(workspace)
        workspace.discard_fits()
        summary = refresh(study)
        new = _results(workspace)
    pairs = {table: (old[table], new[table]) for table in old.keys() & new.keys()}
    features = pairs.get("topological_features")
    moves = {
        (column, unit): successors(*pairs[table], column)
        for table, column, unit in _CLUSTERS
        if table in pairs
    }
    return Refit(summary, rank_correlations(*features, FEATURES) if features else {}, moves)


def import_fits(study: Study, other: Study) -> dict[str, Fit]:
    """Copy the other study's fits, frozen, with the revisions and vectors that they rest on."""
    if study == other:
        raise StudyError("Name another study to take the fits from.")
    source = view_workspace(other)
    fitted = sorted(name for name, node in NODES.items() if node.fitted)
    fits = {asset: fit for asset in fitted if (fit := source.warehouse.fit(asset))}
    if not fits:
        raise StudyError(f"{other.folder} has no fits yet. Run it first.")
    with open_workspace(study) as workspace, workspace.warehouse.transaction():
        for name, value in source.warehouse.pins().items():
            if name.startswith(("precision", "revision ")):
                workspace.warehouse.pin(name, partial(str, value))
        _require_same_basis(workspace, source, list(fits))
        if "projection" in fits:
            _copy_vectors(workspace, source, fits["projection"])
        for asset, fit in fits.items():
            workspace.warehouse.store_fit(asset, replace(fit, frozen=True, inputs=None, size=None))
        workspace.warehouse.outdate(fits, "a fit was imported")
    return fits


def _require_same_basis(workspace: Workspace, source: Workspace, assets: list[str]) -> None:
    """Under other settings or models, the next run would replace the imported fits."""
    nodes = {node.name: node for asset in assets for node in behind_fit(NODES[asset])}
    ours = {name: ingredients(node, workspace) for name, node in nodes.items()}
    theirs = {name: source.records[name].lineage for name in nodes}
    here, there = fit_settings(ours.values()), fit_settings(theirs.values())
    differences = [f"{key} = {there.get(key)}" for key in here if here[key] != there.get(key)]
    differences += [
        f"the model, precision or token limit behind {name}"
        for name in nodes
        if ours[name]["models"] != theirs[name]["models"]
    ]
    if differences:
        raise StudyError(
            "Those fits hold only under the other study's settings. In study.toml, match "
            f"{'; '.join(differences)}."
        )


def _copy_vectors(workspace: Workspace, source: Workspace, fit: Fit) -> None:
    """New posts are placed among the fitted texts, so their vectors come too. No text does."""
    model_id = source.records["embeddings"].facts["model_id"]
    cached_hashes = "SELECT text_hash FROM cache.vectors WHERE model_id = ?"
    known = workspace.warehouse.query(cached_hashes, [model_id])
    uncached = pl.DataFrame({"text_hash": fit.arrays["hashes"]}).join(known, "text_hash", "anti")
    for batch in uncached.iter_slices(VECTOR_ROWS):
        rows = source.warehouse.query(
            """SELECT * EXCLUDE (slot) FROM cache.vectors
               WHERE model_id = ? AND text_hash IN (SELECT unnest(?::UBIGINT[]))""",
            [model_id, batch["text_hash"].to_list()],
        )
        workspace.warehouse.append("cache.vectors", rows)
