"""Every asset that a release is made from, each after its parents."""

from topology_recovery.assets.patterns import patterns
from topology_recovery.assets.stages import stage_profiles
from topology_recovery.assets.validation import validation_metrics

_LAST = (validation_metrics, stage_profiles, patterns)
ANALYSES = list(dict.fromkeys(node for last in _LAST for node in (*last.ancestors, last)))
