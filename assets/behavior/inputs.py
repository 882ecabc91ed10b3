"""An asset's declared parents and settings, as the inputs of the behaviour steps."""

from functools import cache

from topology_recovery.assets.framework.step import Step
from topology_recovery.behavior.steps.inputs import Inputs
from topology_recovery.fits import Arrays


def declared_inputs(step: Step) -> Inputs:
    """Asking them for anything that the asset does not declare raises a KeyError."""
    parents = {parent.name: parent for parent in step.node.parents}

    def fit(asset: str) -> Arrays:
        if asset == step.node.name and step.new_fit:
            return step.new_fit.arrays
        return step.fit_of(parents[asset]).arrays

    return Inputs(
        {key: step.workspace.setting(key) for key in step.node.settings},
        table=cache(lambda name: step.read(parents[name])),
        facts=lambda asset: step.record(parents[asset]).facts,
        fit=cache(fit),
    )
