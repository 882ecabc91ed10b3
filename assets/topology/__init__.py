"""The Topology of Recovery: the cohort, its trajectories and their features."""
