"""The study's DuckDB file: storage, migrations, caches and erasure."""
