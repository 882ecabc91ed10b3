"""Starting a costly experiment."""

from topology_recovery.assets.graph import EXPERIMENTS
from topology_recovery.cli.asking import confirm
from topology_recovery.cli.run import current, materialize, refresh
from topology_recovery.study import Study


def run_experiment(study: Study, name: str, yes: bool) -> None:
    node = EXPERIMENTS[name]
    with current(study, node) as workspace:
        print(f"{name}: {workspace.records[node.name].notes[f'cost of {name}']}")
    print("Finished parts are kept, so it can be stopped and started again.")
    confirm("Start?", yes)
    with current(study, node) as workspace:
        materialize(workspace, [node], name)
    refresh(study)
