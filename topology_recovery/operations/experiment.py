"""The experiments, which cost too much to be part of every run."""

from topology_recovery.assets.graph import EXPERIMENTS
from topology_recovery.operations.materialize import materialize
from topology_recovery.operations.run import RunSummary, refresh, up_to_date
from topology_recovery.study import Study


def experiment_cost(study: Study, name: str) -> str:
    with up_to_date(study, node := EXPERIMENTS[name]) as workspace:
        return str(workspace.records[node.name].notes[f"cost of {name}"])


def run_experiment(study: Study, name: str) -> RunSummary:
    with up_to_date(study, node := EXPERIMENTS[name]) as workspace:
        materialize(workspace, [node], name)
    return refresh(study)
