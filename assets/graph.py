"""The whole graph."""

import difflib
from collections.abc import Sequence

from topology_recovery.assets.analyses import ANALYSES
from topology_recovery.assets.framework.node import Node
from topology_recovery.assets.release import release
from topology_recovery.errors import StudyError

NODES = {node.name: node for node in (*ANALYSES, release)}
EXPERIMENTS = {name: node for node in ANALYSES for name in node.experiments}


def select(names: Sequence[str]) -> list[Node]:
    """The assets that make these tables; with no names, the release."""
    by_table = {table.name: node for node in NODES.values() for table in node.tables}
    for name in names:
        if name not in by_table:
            nearest = difflib.get_close_matches(name, by_table, n=1, cutoff=0)[0]
            raise StudyError(f"There is no asset {name}. Did you mean {nearest}?")
    return [by_table[name] for name in names] or [release]
