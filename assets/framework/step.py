"""What an asset's body works with."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
import polars as pl

from topology_recovery.assets.framework.freshness import fit_basis, fit_settings, ingredients
from topology_recovery.assets.framework.node import Node
from topology_recovery.digests import digest
from topology_recovery.errors import NotEnoughData
from topology_recovery.fits import Arrays, fit_id
from topology_recovery.progress import track
from topology_recovery.resources.compute.encoder import EncoderResource
from topology_recovery.resources.tracking.store import Tracking
from topology_recovery.resources.warehouse.database import tables_in
from topology_recovery.resources.warehouse.storage import Warehouse
from topology_recovery.resources.warehouse.tables import Fit, Query, Record, Table
from topology_recovery.resources.workspace import Workspace
from topology_recovery.settings import Settings

LOG = logging.getLogger("topology_recovery")


@dataclass
class Step:
    """`settings` and the queries refuse what the asset does not declare, which would be missing
    from its fingerprint. `workspace` and `warehouse`, for caches and files, are not guarded.
    """

    node: Node
    workspace: Workspace
    encoder: EncoderResource
    tracking: Tracking
    run_id: str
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
        if undeclared := self._hidden_tables & tables_in(sql):
            raise LookupError(f"{self.node.name} reads {undeclared} without declaring it")
        return Query(sql, parameters)

    @cached_property
    def _hidden_tables(self) -> set[str]:
        node = self.node
        return {
            table.name
            for ancestor in node.ancestors
            for table in ancestor.tables
            if ancestor not in node.parents or (table.public and table.name not in node.reads)
        }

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
        self,
        compute: Callable[[Arrays | None], Arrays],
        *,
        size: int,
        freeze_at: int,
        shape: object = None,
    ) -> Fit:
        """The fit that is kept for the present settings, or else a new one.

        A fit that was made at a `size` of at least `freeze_at` is frozen, and outlives new data.
        It holds for the settings and models behind it, and for `shape`, the columns that it applies
        to. `compute` is given the fit that it replaces, if only the data changed.
        """
        assert self.node.fitted, f"{self.node.name} must be declared as fitted"
        basis = digest(*fit_basis(self.node, self.workspace), shape)
        used = ingredients(self.node, self.workspace)
        inputs = digest(fit_settings([used]), used["parents"], used["code"], shape)
        kept = self.warehouse.fits(self.node.name, "basis = ?", basis) or self._still_apt(
            used, shape
        )
        frozen = [fit for fit in kept if fit.frozen and (fit.size or freeze_at) >= freeze_at]
        if frozen:
            earliest = min(frozen, key=lambda fit: fit.size or 0)
            self.new_fit = replace(earliest, basis=basis, inputs=inputs)
            return self.new_fit
        if not kept and self.warehouse.fits(self.node.name, "frozen"):
            LOG.info(
                f"{self.node.name} is fitted anew, since its settings, models or variables have "
                "changed. Its frozen fit is kept, and comes back with the earlier ones."
            )
        earlier = min(kept, key=lambda fit: fit.frozen, default=None)
        if earlier and earlier.inputs == inputs:
            arrays = earlier.arrays
        else:
            computed = compute(earlier.arrays if earlier else None)
            arrays = {name: np.asarray(array) for name, array in computed.items()}
        self.new_fit = Fit(fit_id(arrays), basis, size >= freeze_at, arrays, inputs, size)
        return self.new_fit

    def _still_apt(self, used: Mapping[str, Any], shape: object) -> list[Fit]:
        """The fit in use, if the setting that changed has changed nothing that this asset reads."""
        record = self.workspace.records.get(self.node.name)
        if not (record and "fit_id" in record.facts and (fit := self.warehouse.fit(record.asset))):
            return []
        before = record.lineage
        read = (fit_settings([used]), used["parents"])
        # A fit of format 2 has no `inputs`, which alone tell whether the shape is the same.
        is_same = fit.inputs in (None, digest(*read, before["code"], shape))
        return [fit] if is_same and read == (fit_settings([before]), before["parents"]) else []
