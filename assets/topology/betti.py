"""Betti curves."""

from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.topology.features import persistence_diagrams
from topology_recovery.assets.topology.projection import trajectories
from topology_recovery.resources.warehouse.tables import Table

BETTI_CURVES = Table(
    "betti_curves",
    "a user at one of 25 scales",
    """
    user_id  VARCHAR  The user's pseudonym
    scale    DOUBLE   Edge length
    betti_0  DOUBLE   Components, as a mean over seeds
    betti_1  DOUBLE   Loops
    betti_2  DOUBLE   Voids
    """,
    public=True,
)
BETTI_WINDOWS = Table(
    "betti_windows",
    "ten successive posts of a user, every third post, under the first seed",
    """
    user_id           VARCHAR  The user's pseudonym
    first_day         DOUBLE   Of the window's first post
    last_day          DOUBLE   Of its last
    scale             DOUBLE   The edge length at which the study's windows have most loops
    betti_0           INTEGER  Components at that scale
    betti_1           INTEGER  Loops at that scale
    loop_persistence  DOUBLE   The window's Loop Persistence, over all scales
    """,
    public=True,
)


@table_asset(
    BETTI_CURVES, BETTI_WINDOWS, group="topology", parents=[persistence_diagrams, trajectories]
)
def betti_curves(step: Step) -> Result:
    """Over scale from each user's diagrams, and over time from sliding windows of their posts."""
    from topology_recovery.topology.betti import betti_tables

    # The other seeds' points are not needed, and would take most of the memory.
    points = step.query("FROM trajectories WHERE seed = (SELECT min(seed) FROM trajectories)")
    curves, windows = betti_tables(step.read(persistence_diagrams), points)
    return Result({BETTI_CURVES: curves, BETTI_WINDOWS: windows})
