"""Variables that come from the user's own file, in place of posts."""

import polars as pl

from topology_recovery.assets.framework.node import Result
from topology_recovery.assets.framework.step import Step
from topology_recovery.behavior.ready_made import read_variables
from topology_recovery.errors import StudyError
from topology_recovery.ingest.tables import column_name
from topology_recovery.resources.name_lists import (
    exclusions,
)

VARIABLE_SETTINGS = ["behavior.status", "behavior.proactive", "behavior.reactive"]
READY_MADE = Result(notes={"not needed": "The variables are ready-made."})


def variable_names(step: Step) -> tuple[str, list[str] | None, list[str] | None]:
    """The status, proactive and reactive settings, spelled as columns are."""
    behavior = step.settings.behavior
    proactive, reactive = (
        None if names is None else [column_name(name) for name in names]
        for names in (behavior.proactive, behavior.reactive)
    )
    return column_name(behavior.status), proactive, reactive


def ready_made(step: Step) -> tuple[pl.DataFrame, pl.DataFrame]:
    status, proactive, reactive = variable_names(step)
    path = step.workspace.study.locate(str(step.settings.behavior.variables))
    named = [status, *(proactive or ()), *(reactive or ())]
    groups, variables = read_variables(path, step.workspace.pseudonyms, named)
    allowed = step.workspace.once(exclusions).allows
    if (groups := groups.filter(allowed)).is_empty():
        raise StudyError(f"Nobody in {path.name} is in consent.txt and has not been forgotten.")
    return groups, variables.filter(allowed)
