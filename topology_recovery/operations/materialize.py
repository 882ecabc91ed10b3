"""One Dagster run over some assets, in this process and the study's own instance."""

import uuid
from collections.abc import Sequence

from topology_recovery.assets.framework.node import Node
from topology_recovery.errors import StudyError
from topology_recovery.resources.orchestration.instance import open_instance
from topology_recovery.resources.orchestration.liveness import (
    alive,
    dead_runs,
    end_dead_runs,
    study_tag,
)
from topology_recovery.resources.workspace import Workspace


def materialize(workspace: Workspace, nodes: Sequence[Node], experiment: str | None = None) -> None:
    study = workspace.study
    if not nodes and not dead_runs(study):
        return
    import dagster as dg

    from topology_recovery.definitions import defs
    from topology_recovery.resources.orchestration.dagster_resources import lending
    from topology_recovery.resources.orchestration.placement import EXPERIMENT, REFRESH

    job = defs.resolve_job_def(EXPERIMENT + experiment if experiment else REFRESH)
    keys = [dg.AssetKey(table.name) for node in nodes for table in node.asset_tables]
    with open_instance(study) as instance:
        end_dead_runs(study, instance)
        if not nodes:
            return
        with alive(study, run_id := str(uuid.uuid4())), lending(workspace):
            try:
                job.execute_in_process(
                    instance=instance,
                    asset_selection=keys,
                    tags=study_tag(study),
                    run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
                    run_id=run_id,
                )
            except dg.Failure as failure:
                raise StudyError(failure.description) from None
            except dg.DagsterExecutionInterruptedError:
                raise StudyError("Interrupted. Finished work is kept; run again.") from None
