"""The study in Dagster: its resources, its instance and its runs."""
