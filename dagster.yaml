# For DAGSTER_HOME set to this checkout. Each study has its own copy in dagster/.
telemetry:
  enabled: false
nux:  # the newsletter dialog
  enabled: false
python_logs:
  managed_python_loggers: [topology_recovery]
  python_log_level: INFO
