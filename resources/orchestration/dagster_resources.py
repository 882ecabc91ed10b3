"""The resources as Dagster sees them, with every setting offered in the launchpad."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import dagster as dg
from pydantic import BaseModel

from topology_recovery.errors import StudyError, TransientError, machine_fault
from topology_recovery.resources.compute.encoder import EncoderResource
from topology_recovery.resources.orchestration.liveness import alive, end_dead_runs, study_tag
from topology_recovery.resources.orchestration.placement import Placement
from topology_recovery.resources.orchestration.warehouse_access import (
    WarehouseIOManager,
    WarehouseResource,
)
from topology_recovery.resources.tracking.store import Tracking
from topology_recovery.resources.warehouse.database import connection_config
from topology_recovery.resources.workspace import Workspace, open_workspace
from topology_recovery.settings import Settings
from topology_recovery.wording import some

NEEDS_USER_TAG = "topology_recovery/needs_user"  # on a run that a retry would not help
_LENT: ContextVar[Workspace | None] = ContextVar("workspace", default=None)


@contextmanager
def lending(workspace: Workspace) -> Iterator[None]:
    """Let runs in this process use an open workspace, so that they see the files that it saw."""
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
        if workspace.overridden:
            message += f" For this run, the launchpad sets {some(workspace.overridden)}."
    if not isinstance(error, TransientError | OSError) and instance.has_run(run_id):
        instance.add_run_tags(run_id, {NEEDS_USER_TAG: "true"})
    return dg.Failure(message, allow_retries=False)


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


@contextmanager
def _reporting_mistakes(context: dg.InitResourceContext) -> Iterator[None]:
    try:
        yield
    except StudyError as error:
        if not (context.run and context.instance):  # as in a sensor or a notebook
            raise
        raise as_failure(error, context.instance, context.run.run_id) from None


@contextmanager
def _writing(placement: Placement, context: dg.InitResourceContext) -> Iterator[Workspace]:
    if lent := _LENT.get():
        yield lent
        return
    run, instance = context.run, context.instance
    assert run and instance
    overrides = dict(context.resource_config)
    accept_loss = overrides.pop("accept_loss", False)
    with _reporting_mistakes(context), ExitStack() as stack:
        study = placement.study
        if placement.owns(run) and instance.has_run(run.run_id):
            instance.add_run_tags(run.run_id, study_tag(study))
            stack.enter_context(alive(study, run.run_id))
        workspace = stack.enter_context(open_workspace(study, overrides, accept_loss))
        end_dead_runs(study, instance)
        yield workspace


def build_resources(placement: Placement) -> dict[str, dg.ResourceDefinition]:
    study_key, duckdb_key = placement.name("study"), placement.name("duckdb")

    # A function, so that the launchpad cannot aim it at a file whose lease the run does not hold.
    @dg.resource(description="The study's warehouse.duckdb. It is read-only to other assets.")
    def duckdb(context: dg.InitResourceContext) -> WarehouseResource:
        with _reporting_mistakes(context):
            path = (_LENT.get() or placement).study.warehouse
        return WarehouseResource(database=str(path), connection_config=connection_config())

    @dg.resource(
        config_schema=_overrides(Settings()) | {"accept_loss": _ACCEPT_LOSS},
        required_resource_keys={duckdb_key},
        description="The study's folder. Settings given here override study.toml for one run.",
    )
    def study(context: dg.InitResourceContext) -> Iterator[Workspace]:
        database = getattr(context.resources, duckdb_key)
        with _writing(placement, context) as workspace, database.serving(workspace.warehouse):
            yield workspace

    @dg.io_manager(required_resource_keys={duckdb_key}, description="Loads tables as frames.")
    def warehouse(context: dg.InitResourceContext) -> WarehouseIOManager:
        return WarehouseIOManager(getattr(context.resources, duckdb_key))

    @dg.resource(required_resource_keys={study_key}, description="Transformers on the best device.")
    def encoder(context: dg.InitResourceContext) -> EncoderResource:
        return EncoderResource(getattr(context.resources, study_key))

    @dg.resource(required_resource_keys={study_key}, description="The study's MLflow store.")
    def tracking(context: dg.InitResourceContext) -> Tracking:
        workspace = getattr(context.resources, study_key)
        return Tracking(workspace.study, workspace.settings.ui.mlflow_port)

    return {
        study_key: study,
        duckdb_key: duckdb,
        placement.name("warehouse"): warehouse,
        placement.name("encoder"): encoder,
        placement.name("tracking"): tracking,
    }
