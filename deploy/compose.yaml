name: topology-recovery

x-build: &build
  context: ..
  dockerfile: deploy/Dockerfile
  args:
    UID: ${STUDY_UID:-1000}

x-image: &image
  build: *build
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-database: &database
  PGHOST: postgres
  PGUSER: topology
  PGPASSWORD: ${POSTGRES_PASSWORD:?Set it in deploy/.env}

x-study-folder: &study-folder
  type: bind
  source: ${STUDY_FOLDER:?Set it in deploy/.env}
  target: /study
  bind:
    create_host_path: false  # Docker would make it root's

x-study: &study
  <<: *image
  environment:
    <<: *database
    DAGSTER_HOME: /study/dagster
    TOPOLOGY_RECOVERY_STUDY: /study
    TOPOLOGY_RECOVERY_MLFLOW_SERVER: http://mlflow:5000
    TOPOLOGY_RECOVERY_MLFLOW_LINK: http://127.0.0.1:${MLFLOW_PORT:-5001}
    HF_TOKEN:
  volumes: [*study-folder, "cache:/cache", "tls:/tls:ro"]
  depends_on:
    setup: {condition: service_completed_successfully}
    mlflow: {condition: service_healthy}

x-code-client: &code-client
  <<: *study
  depends_on:
    code: {condition: service_healthy}

x-checks: &checks
  interval: 30s
  timeout: 20s
  retries: 3
  start_period: 2m
  start_interval: 3s

# Workers see neither the study nor the database.
x-worker: &worker
  <<: *image
  entrypoint: >
    dask worker tls://scheduler:8786 --memory-limit 0
    --tls-ca-file /tls/cluster.pem --tls-cert /tls/cluster.pem --tls-key /tls/cluster.key
    --no-dashboard --dashboard-address 127.0.0.1:8790
  environment:
    HF_TOKEN:
  volumes: ["worker-cache:/cache", "tls:/tls:ro"]
  depends_on:
    scheduler: {condition: service_healthy}
  healthcheck:
    <<: *checks
    test: curl --fail --silent http://127.0.0.1:8790/health

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: topology
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in deploy/.env}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *checks
      # Over TCP, since the server that first creates the databases listens on a socket alone.
      test: pg_isready --host 127.0.0.1 --username topology

  setup:
    <<: *study
    command: /source/deploy/prepare-study
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  # Carries out every run that the daemon or the UI starts. It has no login, so publish no port.
  code:
    <<: *study
    command: >
      dagster code-server start --module-name topology_recovery.definitions
      --host 0.0.0.0 --port 4000
    healthcheck:
      <<: *checks
      test: dagster api grpc-health-check --host 127.0.0.1 --port 4000

  webserver:
    <<: *code-client
    command: >
      dagster-webserver --workspace /source/deploy/workspace.yaml --host 0.0.0.0 --port 3000
    ports: ["127.0.0.1:${DAGSTER_PORT:-3000}:3000"]
    healthcheck:
      <<: *checks
      test: curl --fail --silent http://127.0.0.1:3000/server_info

  # Runs the schedule, the sensors and the queue of runs.
  daemon:
    <<: *code-client
    command: dagster-daemon run --workspace /source/deploy/workspace.yaml
    healthcheck:
      <<: *checks
      test: dagster-daemon liveness-check

  mlflow:
    <<: *image
    command: >
      mlflow server --backend-store-uri postgresql+psycopg2:///mlflow
      --artifacts-destination /artifacts --workers 1 --host 0.0.0.0 --port 5000
      --allowed-hosts mlflow:5000,127.0.0.1:*,localhost:*
    environment:
      <<: *database
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    volumes: ["artifacts:/artifacts"]
    ports: ["127.0.0.1:${MLFLOW_PORT:-5001}:5000"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: curl --fail --silent http://127.0.0.1:5000/health

  explorer:
    <<: *image
    # A new study has no release to show. Waiting for one counts as healthy.
    command:
      - sh
      - -c
      - >
        until ls /study/releases/*/manifest.json >/dev/null 2>&1; do sleep 5; done;
        exec topology-recovery explore /study --host 0.0.0.0 --port 8050
    environment:
      TOPOLOGY_RECOVERY_TOKEN: ${EXPLORER_TOKEN:?Set it in deploy/.env}
    volumes: [*study-folder, "cache:/cache"]
    ports: ["127.0.0.1:${EXPLORER_PORT:-8050}:8050"]
    healthcheck:
      <<: *checks
      test: >
        ! ls /study/releases/*/manifest.json
        || curl --fail --silent "http://127.0.0.1:8050/?token=$$TOPOLOGY_RECOVERY_TOKEN"

  # For `docker compose run --rm cli topology-recovery ...`.
  cli:
    <<: *study
    profiles: [cli]
    restart: "no"

  certificate:
    <<: *image
    profiles: [cluster, gpu]
    command: /source/deploy/make-certificate /tls
    restart: "no"
    volumes: ["tls:/tls"]

  scheduler:
    <<: *image
    profiles: [cluster, gpu]
    command: >
      dask scheduler --protocol tls --host scheduler --port 8786
      --tls-ca-file /tls/cluster.pem --tls-cert /tls/cluster.pem --tls-key /tls/cluster.key
      --no-dashboard --dashboard-address 127.0.0.1:8787
    volumes: ["tls:/tls:ro"]
    depends_on:
      certificate: {condition: service_completed_successfully}
    healthcheck:
      <<: *checks
      test: curl --fail --silent http://127.0.0.1:8787/health

  worker:
    <<: *worker
    profiles: [cluster]

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build:
      <<: *build
      args:
        DEVICE: cuda
        UID: ${STUDY_UID:-1000}
    command: --resources GPU=1
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

volumes:
  artifacts:
  cache:
  postgres:
  tls:
  worker-cache:
