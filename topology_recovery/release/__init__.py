"""Writing and reading a release: its manifest, tables, report and figures."""
