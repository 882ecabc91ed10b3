# For `TOPOLOGY_RECOVERY_STUDY=DIR dagster dev` in a checkout. Users run `topology-recovery ui DIR`.
load_from:
  - python_module: topology_recovery.definitions
