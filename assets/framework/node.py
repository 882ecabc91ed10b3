"""Declaring an asset: its tables, and everything that they depend on."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from topology_recovery.resources.warehouse.tables import Query, Rows, Table
from topology_recovery.resources.workspace import Workspace
from topology_recovery.versions import version_of

if TYPE_CHECKING:
    from topology_recovery.assets.framework.step import Step


@dataclass(frozen=True)
class Result:
    """What a body returns. Tables that it leaves out are stored empty.

    `facts` are results, and go into the release. `notes` tell of this run alone, and go only to
    Dagster. Neither may hold text or names. `warnings` maps a declared check to its failure.
    """

    tables: Mapping[Table, Rows] = field(default_factory=dict)
    shortfall: str | None = None
    facts: Mapping[str, Any] = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)
    warnings: Mapping[str, str | None] = field(default_factory=dict)
    months: Sequence[str] | None = None
    statements: Sequence[Query] = ()


Body = Callable[["Step"], Result]
WorkspaceProbe = Callable[[Workspace], Any]


@dataclass(frozen=True, eq=False)
class Node:
    """A step of the graph, named after its first table."""

    body: Body
    tables: Sequence[Table]
    group: str
    parents: Sequence["Node"] = ()
    also_reads: Sequence[Table] = ()  # the parents' released tables, beyond their first
    settings: Sequence[str] = ()  # dotted keys; the body can read no others
    files: WorkspaceProbe | None = None  # the state of the files that the body reads
    models: WorkspaceProbe | None = None  # the models that it runs
    checks: Mapping[str, str] = field(default_factory=dict)  # name -> what should hold
    needs_first_parent: bool = True  # skip this asset when its first parent has too little data
    is_intact: WorkspaceProbe | None = None  # whether the files that it wrote are still there
    monthly: bool = False
    fitted: bool = False  # whether the body calls `step.fit`
    experiments: Mapping[str, str] = field(default_factory=dict)  # name -> what it does and costs

    @property
    def name(self) -> str:
        return self.tables[0].name

    @property
    def asset_tables(self) -> list[Table]:
        """The others are its private bookkeeping, and count as part of the first."""
        return [self.tables[0], *(table for table in self.tables[1:] if table.public)]

    @property
    def reads(self) -> list[str]:
        """The assets that it depends on."""
        names = [parent.name for parent in self.parents] + [t.name for t in self.also_reads]
        return list(dict.fromkeys(names))

    def describe(self, table: Table) -> str:
        return f"One row is {table.row}. {inspect.getdoc(self.body)}"

    @property
    def code_version(self) -> str:
        return str(version_of(self.name))

    @cached_property
    def ancestors(self) -> list["Node"]:
        return with_ancestors(self.parents)


def with_ancestors(nodes: Iterable[Node]) -> list[Node]:
    """Each once, after its own ancestors."""
    return list(dict.fromkeys(n for node in nodes for n in (*node.ancestors, node)))


def table_asset(*tables: Table, group: str, **options: Any) -> Callable[[Body], Node]:
    """Declare a body as an asset. The options are the fields of `Node`."""
    return lambda body: Node(body, tables, group, **options)
