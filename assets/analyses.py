"""Every asset that a release is made from, each after its parents."""

from topology_recovery.assets.behavior.patterns import patterns
from topology_recovery.assets.behavior.stability import cluster_stability
from topology_recovery.assets.behavior.stages import stage_profiles
from topology_recovery.assets.behavior.transitions import stage_transitions
from topology_recovery.assets.framework.node import with_ancestors
from topology_recovery.assets.questions.verdicts import verdicts
from topology_recovery.assets.topology.betti import betti_curves
from topology_recovery.assets.validation.associations import feature_statistics
from topology_recovery.assets.validation.metrics import validation_metrics
from topology_recovery.assets.validation.proxies import proxies
from topology_recovery.assets.validation.robustness import robustness

_FINAL_ASSETS = (
    verdicts,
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
ANALYSES = with_ancestors(_FINAL_ASSETS)
