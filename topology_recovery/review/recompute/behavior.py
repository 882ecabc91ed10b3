"""The behaviour analysis, from a release."""

from dataclasses import replace
from functools import partial

from topology_recovery.behavior.steps.catalog import FACT_STEPS, TABLE_STEPS
from topology_recovery.release.behavior_inputs import released_inputs
from topology_recovery.release.reader import Release
from topology_recovery.review.recompute.result import Recomputed, Settings


def _recompute(asset: str, release: Release, settings: Settings) -> Recomputed:
    inputs = released_inputs(release)
    # An older asset may have recorded fewer settings than its steps read today.
    inputs = replace(inputs, settings={**inputs.settings, **settings})
    tables = {name: step(inputs) for name, step in TABLE_STEPS[asset].items()}
    return Recomputed(tables, FACT_STEPS[asset](inputs) if asset in FACT_STEPS else {})


STEPS = {asset: partial(_recompute, asset) for asset in TABLE_STEPS}
