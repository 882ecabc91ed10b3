"""Each asset that a release holds the inputs of, by the functions that the asset calls.

A step starts from its parents' stored tables, so a failure points at the step where it lies.
"""

from topology_recovery.review.recompute import behavior, topology

STEPS = topology.STEPS | behavior.STEPS
FIRST_FORMATS = {"verdicts": 3}  # of the steps that an older release lacks
