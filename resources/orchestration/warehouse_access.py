"""How a run reaches the warehouse: the study's assets write to it, and anyone's asset may read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
import duckdb
import polars as pl
from dagster_duckdb import DuckDBResource
from pydantic import PrivateAttr

from topology_recovery.resources.warehouse.database import quoted
from topology_recovery.resources.warehouse.storage import Warehouse


class WarehouseResource(DuckDBResource):
    """One per study and run. Only the holder of the writer's lease gets to write through it."""

    _writer: Warehouse | None = PrivateAttr(None)

    @contextmanager
    def get_connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """Read-only, so it needs no lease."""
        if self._writer:
            self._writer.close()  # DuckDB lets no reader open a file that its process is writing
        with Warehouse(Path(self.database), read_only=True).connect() as connection:
            yield connection

    @contextmanager
    def serving(self, writer: Warehouse) -> Iterator[None]:
        """Make the connections of the warehouse that this run holds the lease for."""
        self._writer = writer
        with writer.lingering(super().get_connection):
            yield


class WarehouseIOManager(dg.IOManager):
    """Hands a table to anyone's asset as a Polars frame, or as the frame that it asks for."""

    def __init__(self, resource: WarehouseResource) -> None:
        self._resource = resource

    def handle_output(self, context: dg.OutputContext, obj: None) -> None:
        """An asset commits its own tables, since they must appear together."""

    def load_input(self, context: dg.InputContext) -> object:
        table, parameters = context.asset_key.path[-1], []
        query = f"FROM {quoted(table)}"
        if context.has_asset_partitions:
            query += " WHERE month::VARCHAR IN ?"
            parameters.append(list(context.asset_partition_keys))
        absent = dg.Failure(f"The study has no table {table} yet. Materialize that asset first.")
        if not Path(self._resource.database).exists():
            raise absent
        with self._resource.get_connection() as connection:
            try:
                frame = connection.sql(query, params=parameters).pl()
            except duckdb.CatalogException:
                raise absent from None
        import pandas as pd

        wanted = context.dagster_type.typing_type
        if wanted is pd.DataFrame:
            return frame.to_pandas()
        return frame.lazy() if wanted is pl.LazyFrame else frame
