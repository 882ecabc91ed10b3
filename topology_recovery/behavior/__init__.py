"""EMINDS: behaviour variables, types, segments, stages and patterns."""
