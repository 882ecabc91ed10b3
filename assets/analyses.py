"""Every asset that a release is made from, each after its parents."""

from topology_recovery.assets.associations import feature_statistics
from topology_recovery.assets.betti import betti_curves
from topology_recovery.assets.node import with_ancestors
from topology_recovery.assets.patterns import patterns
from topology_recovery.assets.proxies import proxies
from topology_recovery.assets.robustness import robustness
from topology_recovery.assets.stability import cluster_stability
from topology_recovery.assets.stages import stage_profiles
from topology_recovery.assets.transitions import stage_transitions
from topology_recovery.assets.validation import validation_metrics

_LAST = (
    validation_metrics,
    betti_curves,
    feature_statistics,
    proxies,
    robustness,
    stage_profiles,
    patterns,
    stage_transitions,
    cluster_stability,
)
ANALYSES = with_ancestors(_LAST)
