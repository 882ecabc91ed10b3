"""What a study publishes: the manifest and the report."""
