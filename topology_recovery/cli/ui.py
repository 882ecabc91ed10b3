"""Serving the Dagster and MLflow UIs on a study."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from topology_recovery.errors import StudyError
from topology_recovery.resources.orchestration.instance import instance_home
from topology_recovery.resources.tracking.store import LINK_VARIABLE, PAGES_VARIABLE, Tracking
from topology_recovery.settings_file import load_settings
from topology_recovery.study import STUDY_VARIABLE, Study

HOST = "127.0.0.1"


def _is_served(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def _server(
    arguments: list[str], environment: Mapping[str, str], log: Path
) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("wb") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", *arguments],
            env=environment,
            cwd=log.parent,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            yield process
        finally:
            # Each server has processes of its own, so its whole group is told to stop.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(20)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _commands(tracking: Tracking, read_only: bool) -> dict[str, list[str]]:
    dagster = ["dagster_webserver", "--read-only"] if read_only else ["dagster", "dev"]
    commands = {"Dagster": [*dagster, "--module-name", "topology_recovery.definitions"]}
    if not tracking.server:
        mlflow = ["mlflow", "server", "--workers", "1", "--no-serve-artifacts"]
        commands["MLflow"] = [
            *(["topology_recovery.resources.tracking.viewer"] if read_only else mlflow),
            *("--backend-store-uri", tracking.uri, "--default-artifact-root", tracking.artifacts),
        ]
    return commands


def serve(study: Study, dagster_port: int | None, read_only: bool = False) -> None:
    configured = load_settings(study.settings_file).ui
    ports = {"Dagster": dagster_port or configured.dagster_port, "MLflow": configured.mlflow_port}
    tracking = Tracking(study, ports["MLflow"])
    commands = _commands(tracking, read_only)
    for name in commands:
        # A reviewer's UI moves aside, so that it can run beside the team's.
        may_move = read_only and not (name == "Dagster" and dagster_port)
        if may_move and _is_served(ports[name]):
            ports[name] = _free_port()
        if _is_served(port := ports[name]):
            raise StudyError(f"Port {port} is in use. Set ui.{name.lower()}_port in study.toml.")
    study.prepare()
    addresses = {name: f"http://{HOST}:{port}" for name, port in ports.items()}
    environment = os.environ | {
        STUDY_VARIABLE: str(study.folder),
        "DAGSTER_HOME": str(instance_home(study)),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    if tracking.server:
        print(f"MLflow, which this command neither serves nor guards: {tracking.link}")
    else:
        environment[LINK_VARIABLE] = tracking.link = addresses["MLflow"]
        environment[PAGES_VARIABLE] = json.dumps(pages := tracking.runs_pages())
        addresses["MLflow"] = pages.get("validation", tracking.link)
    log = "ui-read-only.log" if read_only else "ui.log"
    logs = {"Dagster": study.dagster_home / log, "MLflow": study.mlflow_home / log}
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    print("Starting. Press Ctrl+C to stop.", flush=True)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        servers = {
            name: stack.enter_context(
                _server(
                    [*command, "--host", HOST, "--port", str(ports[name])], environment, logs[name]
                )
            )
            for name, command in commands.items()
        }
        starting = list(servers)
        while True:
            for name, process in servers.items():
                if process.poll() is not None:
                    raise StudyError(f"The {name} server stopped. See {logs[name]}.")
                if name in starting and _is_served(ports[name]):
                    starting.remove(name)
                    print(f"{name}: {addresses[name]}", flush=True)
            time.sleep(0.3)
