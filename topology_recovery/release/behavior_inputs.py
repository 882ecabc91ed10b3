"""A release as the inputs of the behaviour steps, for the explorer and `verify` to repeat them."""

from functools import cache

from topology_recovery.behavior.steps.inputs import Inputs
from topology_recovery.release.reader import Release


def released_inputs(release: Release) -> Inputs:
    settings = {
        f"{section}.{name}": value
        for section in ("study", "behavior")
        for name, value in release.manifest["settings"][section].items()
    }
    return Inputs(
        settings,
        table=cache(release.table),
        facts=lambda asset: release.asset(asset)["facts"],
        fit=cache(release.fit),
    )
