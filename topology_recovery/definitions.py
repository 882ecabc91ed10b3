"""A study as Dagster definitions. The CLI, the UI and a team's deployment run the same assets."""

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import dagster as dg

from topology_recovery.assets.automation import build_automation
from topology_recovery.assets.framework.materialize import as_dagster_assets
from topology_recovery.assets.framework.node import Node
from topology_recovery.assets.graph import EXPERIMENTS, NODES
from topology_recovery.errors import StudyError
from topology_recovery.resources.orchestration.dagster_resources import build_resources
from topology_recovery.resources.orchestration.placement import EXPERIMENT, REFRESH, Placement


def build_definitions(
    study: PathLike[str] | str, key_prefix: str | Sequence[str] | None = None
) -> dg.Definitions:
    """The assets, jobs, schedule and sensors of the study in this folder, to merge with your own.

    They bring no default IO manager and no executor. `key_prefix` goes before each asset's key
    and each other name, so that several studies can stand side by side.
    """
    prefix = tuple(filter(None, [key_prefix] if isinstance(key_prefix, str) else key_prefix or ()))
    if prefix and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]*", "_".join(prefix)):
        raise StudyError(
            f"key_prefix {key_prefix!r} must begin with a letter, and hold only letters, digits, "
            "_ and -. For several levels, give a list."
        )
    return _definitions(Placement(Path(study).expanduser().absolute(), prefix))


def _definitions(placement: Placement) -> dg.Definitions:
    def job(name: str, nodes: list[Node], description: str) -> Any:
        return dg.define_asset_job(
            placement.name(name),
            [placement.key(table.name) for node in nodes for table in node.asset_tables],
            description=description,
            # A process per asset would cost seconds each, and a study has one writer anyway.
            executor_def=dg.in_process_executor,
        )

    nodes = list(NODES.values())
    jobs = [job(REFRESH, nodes, "Bring every table and the release up to date.")] + [
        job(
            EXPERIMENT + name,
            [later for later in nodes if node in (later, *later.ancestors)],
            f"{node.experiments[name]} The asset {node.name} has an estimate for this study in "
            "its metadata.",
        )
        for name, node in EXPERIMENTS.items()
    ]
    return dg.Definitions.merge(
        dg.Definitions(
            assets=[as_dagster_assets(node, placement) for node in nodes],
            jobs=jobs,
            resources=build_resources(placement),
        ),
        build_automation(placement),
    )


# The study that TOPOLOGY_RECOVERY_STUDY names, in a deployment of its own.
defs = dg.Definitions.merge(
    _definitions(Placement()), dg.Definitions(executor=dg.in_process_executor)
)
