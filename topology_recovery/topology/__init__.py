"""The Topology of Recovery: projection, persistence and features."""
