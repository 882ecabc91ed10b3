"""What an asset's body works with."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
import polars as pl

from topology_recovery.assets.freshness import ingredients
from topology_recovery.assets.node import Node, with_ancestors
from topology_recovery.digests import digest
from topology_recovery.errors import NotEnoughData
from topology_recovery.fits import Arrays, fit_id
from topology_recovery.progress import track
from topology_recovery.resources.encoder import EncoderResource
from topology_recovery.resources.tables import Fit, Query, Record, Table
from topology_recovery.resources.tracking import Tracking
from topology_recovery.resources.warehouse import Warehouse
from topology_recovery.resources.workspace import Workspace
from topology_recovery.settings import Settings

LOG = logging.getLogger("topology_recovery")


# Settings that say how a fit is used, and so must not replace it.
_BESIDE_FITS = {
    "behavior.merge_types",
    "behavior.merge_stages",
    "behavior.freeze_at_users",
    "topology.freeze_at_texts",
}


def behind_fit(node: Node) -> list[Node]:
    """The assets whose settings and models a fit holds under. Ingest only chooses the data."""
    return [found for found in with_ancestors([node]) if found.group != "ingest"]


def fit_settings(behind: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """From those assets' ingredients."""
    found = {key: value for used in behind for key, value in used["settings"].items()}
    return {key: value for key, value in found.items() if key not in _BESIDE_FITS}


@dataclass
class Step:
    """A body sees only the settings and tables that its asset declares.

    Anything else would be missing from the fingerprint, and a change to it would go unnoticed.
    """

    node: Node
    workspace: Workspace
    encoder: EncoderResource
    tracking: Tracking
    run_id: str
    months: Sequence[str] = ()
    experiment: str | None = None  # the one of this asset's that the user started
    new_fit: Fit | None = None

    @property
    def warehouse(self) -> Warehouse:
        return self.workspace.warehouse

    @cached_property
    def settings(self) -> Settings:
        visible = SimpleNamespace()
        for key in self.node.settings:
            section, name = key.split(".")
            value = getattr(getattr(self.workspace.settings, section), name)
            setattr(vars(visible).setdefault(section, SimpleNamespace()), name, value)
        return cast(Settings, visible)

    def sql(self, sql: str, *parameters: Any) -> Query:
        hidden = (node for node in self.node.ancestors if node not in self.node.parents)
        names = {table.name for node in hidden for table in node.tables}
        if undeclared := names.intersection(re.findall(r"(?:FROM|JOIN)\s+(\w+)", sql)):
            raise LookupError(f"{self.node.name} reads {undeclared} without declaring the parent")
        return Query(sql, parameters)

    def query(self, sql: str, *parameters: Any) -> pl.DataFrame:
        return self.warehouse.query(*self.sql(sql, *parameters))

    def read(self, table: Table | Node) -> pl.DataFrame:
        """A parent's table, in the order in which it was written."""
        return self.query(f"FROM {table.name}")

    def stream(self, query: Query, task: str, rows: int = 50_000) -> Iterator[pl.DataFrame]:
        with self.warehouse.scratch(query) as scratch:
            total = self.warehouse.query(f"SELECT count(*) FROM {scratch}").item()
            with track(task, total) as advance:
                for batch in self.warehouse.batches(scratch, rows):
                    yield batch
                    advance(len(batch))

    def record(self, parent: Node) -> Record:
        if parent not in self.node.parents:
            raise LookupError(f"{self.node.name} does not declare {parent.name} as a parent")
        return self.workspace.records[parent.name]

    def require(self, parent: Node) -> None:
        if shortfall := self.record(parent).shortfall:
            raise NotEnoughData(shortfall)

    def fit_of(self, parent: Node) -> Fit:
        self.require(parent)
        return cast(Fit, self.warehouse.fit(parent.name))

    def fit(
        self, compute: Callable[[Arrays | None], Arrays], *, freeze: bool, shape: object = None
    ) -> Fit:
        """This asset's frozen fit, or else a new one, which is frozen if `freeze`.

        A frozen fit outlives new data, but not a change to a setting or model behind it,
        nor to `shape`, the columns that it applies to. `compute` is given the provisional fit that
        it replaces, if only the data changed.
        """
        behind = [ingredients(node, self.workspace) for node in behind_fit(self.node)]
        basis = digest(
            fit_settings(behind), [found["models"] for found in behind if found["models"]], shape
        )
        fit = self.warehouse.fit(self.node.name)
        if fit and fit.basis != basis:
            if fit.frozen:
                LOG.info(f"{self.node.name} is fitted again: what its frozen fit read has changed.")
            fit = None
        if not (fit and fit.frozen):
            arrays = {
                name: np.asarray(array)
                for name, array in compute(fit.arrays if fit else None).items()
            }
            fit = Fit(fit_id(arrays), basis, freeze, arrays)
        self.new_fit = fit
        return fit
