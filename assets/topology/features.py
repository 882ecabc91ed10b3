"""Persistence diagrams, and the features read from them."""

from collections.abc import Iterable

import polars as pl

from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.per_user import per_user, versions_table
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.topology.projection import trajectories
from topology_recovery.progress import Advance
from topology_recovery.resources.warehouse.tables import Table
from topology_recovery.topology.features import (
    FEATURES,
    FURTHER_MEASURES,
    PAPER_MEASURES,
    SIZE_ADJUSTED,
    Measure,
)

PERSISTENCE_DIAGRAMS = Table(
    "persistence_diagrams",
    "a bar of a user's diagram under one seed",
    """
    user_id    VARCHAR  The user's pseudonym
    seed       INTEGER  UMAP's seed
    dimension  TINYINT  0 for components, 1 for loops, 2 for voids
    birth      DOUBLE   Edge length at which it appears
    death      DOUBLE   Edge length at which it ends; infinite for one component
    """,
    public=True,
)
DIAGRAM_SUBSAMPLES = Table(
    "diagram_subsamples",
    "a diagram made from a farthest-point subsample",
    """
    user_id      VARCHAR  The user's pseudonym
    seed         INTEGER  UMAP's seed
    error_bound  DOUBLE   The most by which any birth or death can be off
    """,
    public=True,
)


def measure_columns(measures: Iterable[Measure]) -> str:
    """Their lines in a table's layout."""
    return "\n".join(f"{measure.name} DOUBLE {measure.description}" for measure in measures)


# A table's digest depends on the order of its columns.
_FIRST_COLUMNS = "\n".join(
    [
        "user_id VARCHAR The user's pseudonym",
        "point_count INTEGER Posts in their trajectory",
        measure_columns(PAPER_MEASURES),
        *(f"{name}_sd DOUBLE Standard deviation over seeds" for name in FEATURES),
        "flare_null_reason VARCHAR Why flare_index is null",
    ]
)
TOPOLOGICAL_FEATURES = Table(
    "topological_features",
    "a cohort user",
    f"""{_FIRST_COLUMNS}
    {measure_columns([*SIZE_ADJUSTED.values(), *FURTHER_MEASURES])}
    archetype VARCHAR `looping`, `flaring` or `mixed`, from the adjusted values
    """,
    public=True,
)
VIGNETTES = Table(
    "vignettes",
    "a typical user of an archetype, chosen by rule",
    """
    archetype  VARCHAR  `looping`, `flaring` or `mixed`
    place      INTEGER  1 is nearest to the archetype's median
    user_id    VARCHAR  The user's pseudonym
    """,
    public=True,
)
TRAJECTORY_FEATURES = Table(
    "trajectory_features",
    "a cohort user, with the features that depend on nobody else",
    f"{_FIRST_COLUMNS}\n{measure_columns(FURTHER_MEASURES)}",
)
DIAGRAM_VERSIONS = versions_table("diagram_versions")
FEATURE_VERSIONS = versions_table("feature_versions")


@table_asset(
    PERSISTENCE_DIAGRAMS,
    DIAGRAM_SUBSAMPLES,
    DIAGRAM_VERSIONS,
    group="topology",
    parents=[trajectories],
    settings=["topology.max_points"],
)
def persistence_diagrams(step: Step) -> Result:
    """Vietoris-Rips persistence in dimensions 0 to 2, with coefficients mod 2."""
    from topology_recovery.topology.persistence import persistence_diagrams

    tables, users = per_user(
        step,
        DIAGRAM_VERSIONS,
        """SELECT user_id, sum(hash(seed, step, day, x, y, z)) AS version
           FROM trajectories GROUP BY user_id""",
        [PERSISTENCE_DIAGRAMS, DIAGRAM_SUBSAMPLES],
        lambda points, _, advance: persistence_diagrams(
            points, step.settings.topology.max_points, advance
        ),
        "Computing diagrams",
    )
    bars, bounds = (tables[table].sql for table in (PERSISTENCE_DIAGRAMS, DIAGRAM_SUBSAMPLES))
    counts = dict(step.query(f"SELECT dimension, count(*) FROM ({bars}) GROUP BY 1").rows())
    return Result(
        tables,
        facts={
            "bars": {f"H{dimension}": counts.get(dimension, 0) for dimension in range(3)},
            "users subsampled": step.query(bounds)["user_id"].n_unique(),
        },
        notes={"users computed in this run": users},
    )


@table_asset(
    TOPOLOGICAL_FEATURES,
    VIGNETTES,
    TRAJECTORY_FEATURES,
    FEATURE_VERSIONS,
    group="topology",
    parents=[persistence_diagrams, trajectories],
)
def topological_features(step: Step) -> Result:
    """Means over the seeds. They describe movement in what a person writes, not their health."""
    from topology_recovery.release.plots import as_png, feature_histograms
    from topology_recovery.topology.feature_tables import cohort_features, trajectory_features

    def compute(points: pl.DataFrame, users: str, advance: Advance) -> list[pl.DataFrame]:
        loops = step.query(
            f"""FROM persistence_diagrams SEMI JOIN {users} USING (user_id) WHERE dimension = 1
                ORDER BY ALL"""
        )
        return [trajectory_features(points, loops, advance=advance)]

    tables, users = per_user(
        step,
        FEATURE_VERSIONS,
        "FROM diagram_versions",
        [TRAJECTORY_FEATURES],
        compute,
        "Computing features",
    )
    features, vignettes = cohort_features(step.query(tables[TRAJECTORY_FEATURES].sql))
    return Result(
        {**tables, TOPOLOGICAL_FEATURES: features, VIGNETTES: vignettes},
        facts={"users without a flare index": features["flare_index"].null_count()},
        notes={"plot": as_png(feature_histograms(features)), "users computed in this run": users},
    )
