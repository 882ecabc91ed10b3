"""Declaring assets, skipping those that are up to date, and the bridge to Dagster."""
