# Replaces the study's dagster/dagster.yaml at each start, so that the CLI shares the instance.
storage:
  postgres:
    # The host, user and password come from PGHOST, PGUSER and PGPASSWORD.
    postgres_url: postgresql+psycopg2:///dagster
telemetry:
  enabled: false
nux:  # the newsletter dialog
  enabled: false
python_logs:
  managed_python_loggers: [topology_recovery]
  python_log_level: INFO
