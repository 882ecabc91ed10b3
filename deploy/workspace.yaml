# The webserver and the daemon share one code server, since Terminate must reach the server that
# started the run. Each would otherwise start its own, on a socket that only its container sees.
load_from:
  - grpc_server:
      host: code
      port: 4000
      # As in `topology-recovery ui`. Schedules and sensors keep their state under this name.
      location_name: topology_recovery.definitions
