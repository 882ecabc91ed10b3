"""The resources as Dagster sees them, with every setting offered in the launchpad."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import dagster as dg
import polars as pl
from pydantic import BaseModel

from topology_recovery.errors import PassingFault, StudyError, machine_fault
from topology_recovery.resources.database import quoted
from topology_recovery.resources.encoder import EncoderResource
from topology_recovery.resources.liveness import alive, end_dead_runs, study_tag
from topology_recovery.resources.tables import Staged
from topology_recovery.resources.tracking import Tracking
from topology_recovery.resources.workspace import Workspace, open_workspace
from topology_recovery.settings import Settings
from topology_recovery.study import STUDY_VARIABLE, Study

NEEDS_USER_TAG = "topology_recovery/needs_user"  # on a run that a retry would not help
_LENT: ContextVar[Workspace | None] = ContextVar("workspace", default=None)


def current_study() -> Study:
    if STUDY_VARIABLE not in os.environ:
        raise StudyError(f"Set {STUDY_VARIABLE} to a study, or use `topology-recovery ui DIR`.")
    return Study.open(os.environ[STUDY_VARIABLE])


@contextmanager
def lending(workspace: Workspace) -> Iterator[None]:
    """Let runs in this process use an open workspace, and so its one look at the files."""
    token = _LENT.set(workspace)
    try:
        yield
    finally:
        _LENT.reset(token)


def as_failure(
    error: StudyError | OSError,
    instance: dg.DagsterInstance,
    run_id: str,
    workspace: Workspace | None = None,
) -> dg.Failure:
    """Given the workspace, a path in the message does not name anyone who was forgotten."""
    message = str(error) if isinstance(error, StudyError) else str(machine_fault(error))
    if workspace:
        message = workspace.pseudonyms.masked(message, workspace.forgotten.users)
    if not isinstance(error, PassingFault | OSError) and instance.has_run(run_id):
        instance.add_run_tags(run_id, {NEEDS_USER_TAG: "true"})
    return dg.Failure(message, allow_retries=False)


class WarehouseIOManager(dg.IOManager):
    """Commits an asset's tables with its fingerprint, and loads a table as a Polars frame."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def handle_output(self, context: dg.OutputContext, obj: Staged | None) -> None:
        if obj is not None:  # None: the stored version is still current
            self._workspace.commit(obj)

    def load_input(self, context: dg.InputContext) -> pl.DataFrame:
        table = quoted(context.asset_key.path[-1])
        if not context.has_asset_partitions:
            return self._workspace.warehouse.query(f"FROM {table}")
        months = [list(context.asset_partition_keys)]
        return self._workspace.warehouse.query(f"FROM {table} WHERE month::VARCHAR IN ?", months)


def _overrides(model: BaseModel) -> dict[str, dg.Field]:
    """Optional fields without defaults, so that whatever is left out comes from study.toml."""
    fields = {}
    for name, value in model:
        description = type(model).model_fields[name].description
        if isinstance(value, BaseModel):
            kind: Any = dg.Shape(_overrides(value))
        else:
            simple = {bool: bool, int: int, float: float, str: str, list: [dg.Any]}
            kind = simple.get(type(value), dg.Any)
            description = f"{description} Unless set here or in study.toml: {value}."
        fields[name] = dg.Field(kind, is_required=False, description=description)
    return fields


_ACCEPT_LOSS = dg.Field(
    bool, is_required=False, description="Confirm that posts were taken out of raw/ on purpose."
)


@dg.resource(
    config_schema=_overrides(Settings()) | {"accept_loss": _ACCEPT_LOSS},
    description="The study's folder. Settings given here override study.toml for one run.",
)
def study_resource(context: dg.InitResourceContext) -> Iterator[Workspace]:
    if lent := _LENT.get():
        with lent.warehouse.lingering():
            yield lent
        return
    run_id, instance = str(context.run and context.run.run_id), context.instance
    assert instance
    overrides = dict(context.resource_config)
    accept_loss = overrides.pop("accept_loss", False)
    try:
        study = current_study()
        if instance.has_run(run_id):
            instance.add_run_tags(run_id, study_tag(study))
        with alive(study, run_id), open_workspace(study, overrides, accept_loss) as workspace:
            end_dead_runs(study, instance)
            with workspace.warehouse.lingering():
                yield workspace
    except StudyError as error:
        raise as_failure(error, instance, run_id) from None


@dg.io_manager(required_resource_keys={"study"}, description="The study's warehouse.duckdb.")
def warehouse_io_manager(context: dg.InitResourceContext) -> WarehouseIOManager:
    return WarehouseIOManager(context.resources.study)


@dg.resource(required_resource_keys={"study"}, description="Transformers on the best device.")
def encoder_resource(context: dg.InitResourceContext) -> EncoderResource:
    return EncoderResource(context.resources.study)


@dg.resource(required_resource_keys={"study"}, description="The study's MLflow store.")
def tracking_resource(context: dg.InitResourceContext) -> Tracking:
    workspace = context.resources.study
    return Tracking(workspace.study, workspace.settings.ui.mlflow_port)


RESOURCES = {
    "study": study_resource,
    "io_manager": warehouse_io_manager,
    "encoder": encoder_resource,
    "tracking": tracking_resource,
}
