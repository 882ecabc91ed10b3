"""The Compose file's own commands and settings, run as processes against a real PostgreSQL."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import tomllib
from contextlib import ExitStack
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
import yaml
from filelock import FileLock
from helpers import COMMAND, comment, configure, records, refresh, write_dump
from servers import DEPLOY, HOST, PATH, free_port, kill, listens, post, running, wait_until
from sklearn.ensemble import RandomForestClassifier

from topology_recovery.errors import StudyError
from topology_recovery.resources.tracking.store import SERVER_VARIABLE, Tracking
from topology_recovery.study import DAGSTER_YAML, Study

TOOLS = os.pathsep.join(
    map(
        str,
        [
            *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
            *DEPLOY.parent.glob(".venv/tools/*/bin"),
        ],
    )
)
SEARCH = f"{PATH}{os.pathsep}{TOOLS}"
FILLED_IN = {
    "STUDY_FOLDER": "/srv/study",
    "POSTGRES_PASSWORD": "it's p@ss/word#1",
    "EXPLORER_TOKEN": "sixteen-or-more-letters",
}
LAUNCH = """mutation { launchRun(executionParams: {selector: {
    repositoryLocationName: "topology_recovery.definitions", repositoryName: "__repository__",
    jobName: "refresh", assetSelection: [{path: ["source_files"]}]
}}) { __typename ... on Error { message } ... on LaunchRunSuccess { run { id } } } }"""
TERMINATE = """mutation($id: String!) {
    terminateRun(runId: $id) { __typename ... on Error { message } } }"""
STATUS = "query($id: ID!) { runOrError(runId: $id) { ... on Run { status } } }"
SUCCEEDED = "{ runsOrError(filter: {statuses: [SUCCESS]}) { ... on Runs { results { id } } } }"


def compose_config(variables):
    has_plugin = shutil.which("docker") and not shell("docker compose version", False).returncode
    command = "docker compose" if has_plugin else "docker-compose"
    options = "--env-file example.env --profile '*' config --format json"
    return shell(f"{command} {options}", False, variables, cwd=DEPLOY)


def shell(command, check=True, environment=None, **options):
    environment = os.environ | {"PATH": SEARCH} | (environment or {})
    done = subprocess.run(
        command, shell=True, env=environment, capture_output=True, text=True, **options
    )
    assert not (check and done.returncode), done.stderr
    return done


@pytest.fixture(scope="module")
def services():
    done = compose_config(FILLED_IN)
    assert not done.returncode, f"{done.stderr} (`make compose` installs Compose)"
    return json.loads(done.stdout)["services"]


def test_the_compose_file_is_closed_by_default(services):
    for name in FILLED_IN:
        refused = compose_config(FILLED_IN | {name: ""})
        assert refused.returncode and name in refused.stderr
    assert [p["host_ip"] for s in services.values() for p in s.get("ports", ())] == [HOST] * 3
    assert all("healthcheck" in s for s in services.values() if s["restart"] != "no")
    for name in ("worker", "gpu-worker", "scheduler"):
        assert "/study" not in str(services[name]) and "PGPASSWORD" not in str(services[name])
    deployed = yaml.safe_load((DEPLOY / "dagster.yaml").read_text())
    assert deployed == yaml.safe_load(DAGSTER_YAML) | {"storage": deployed["storage"]}
    runbook = re.search(r"(?s)```toml\n(.*?)```", (DEPLOY / "README.md").read_text())[1]
    assert set(tomllib.loads(runbook)["compute"].values()) < set(services["worker"]["entrypoint"])


def test_the_ui_and_the_daemon_share_one_code_server(services):
    """A server of the daemon's own would listen on a socket that the UI's container lacks."""
    for name in ("webserver", "daemon"):
        assert "--workspace /source/deploy/workspace.yaml" in shlex.join(services[name]["command"])
        assert services[name]["depends_on"]["code"]["condition"] == "service_healthy"
    (location,) = yaml.safe_load((DEPLOY / "workspace.yaml").read_text())["load_from"]
    host, port = (location["grpc_server"][key] for key in ("host", "port"))
    assert f"--host 0.0.0.0 --port {port}" in shlex.join(services[host]["command"])
    in_image = re.findall(r"(?m)^!(deploy/.*)", (DEPLOY.parent / ".dockerignore").read_text())
    assert set(re.findall(r"/source/(deploy/[\w.-]+)", str(services))) <= set(in_image)


@pytest.fixture
def postgres(services):
    """As its image would start it, with a password required. Gives libpq's variables."""
    assert shutil.which("initdb", path=SEARCH), "run `make postgres`"
    given, port = services["postgres"]["environment"], free_port()
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory() as name:  # not in tmp_path, which only we can enter
        folder = Path(name)
        (folder / "password").write_text(given["POSTGRES_PASSWORD"])
        if user:
            shutil.chown(folder, user)
        access = f"-U {given['POSTGRES_USER']} --pwfile password --auth scram-sha-256"
        shell(f"initdb --no-sync -E UTF8 --locale C {access} data", cwd=folder, user=user)
        options = shlex.quote(f"-h {HOST} -p {port} -k '' -F")
        shell(f"pg_ctl -D data -l log -o {options} start", cwd=folder, user=user)
        try:
            yield {"PGHOST": HOST, "PGPORT": str(port)}
        finally:
            shell("pg_ctl -D data -m immediate stop", cwd=folder, user=user)


class Deployment:
    """The services, with the containers' paths, names and ports swapped for local ones."""

    def __init__(self, services, postgres, folder):
        self._services, self._postgres, self._folder = services, postgres, folder
        self.ports = {usual: str(free_port()) for usual in ("3000", "4000", "5000")}
        self._swaps = self.ports | {
            "0.0.0.0": HOST,
            "http://mlflow": f"http://{HOST}",
            "host: code": f"host: {HOST}",
            "/source/deploy/workspace.yaml": str(folder / "workspace.yaml"),
            "/source/deploy": str(DEPLOY),
            "/study": str(folder / "study"),
            "/artifacts": str(folder / "artifacts"),
            "$$": "$",
        }
        (folder / "workspace.yaml").write_text(self.local((DEPLOY / "workspace.yaml").read_text()))

    def local(self, text):
        places = "|".join(rf"(?<![a-z]){re.escape(old)}" for old in self._swaps)
        return re.sub(places, lambda found: self._swaps[found[0]], text)

    def environment(self, name):
        given = self._services[name].get("environment", {})
        return {key: self.local(value) for key, value in given.items() if value} | self._postgres

    def start(self, name):
        command = [self.local(part) for part in self._services[name]["command"]]
        return running(command, self._folder / name, self.environment(name))

    def is_healthy(self, name):
        kind, check = self._services[name]["healthcheck"]["test"]
        assert kind == "CMD-SHELL"
        return not shell(self.local(check), False, self.environment(name)).returncode

    def psql(self, arguments):
        return shell(
            f"psql -At -v ON_ERROR_STOP=1 {arguments}", True, self.environment("cli")
        ).stdout

    def ask_ui(self, query, **variables):
        url = f"http://{HOST}:{self.ports['3000']}/graphql"
        (answer,) = post(url, {"query": query, "variables": variables})["data"].values()
        assert "message" not in answer, answer["message"]
        return answer

    def create_databases(self):
        self.psql(f"-f {shlex.quote(str(DEPLOY / 'databases.sql'))} postgres")

    def follow_runbook(self, section):
        """Its lines that move data, without the `docker compose` that leads into a container."""
        text = (DEPLOY / "README.md").read_text().split(f"## {section}\n")[1].split("```")[1]
        lines = re.findall(r"(?m)^(?:docker compose .*-T \w+ )?((?:tar|pg_\w+) .*)", text)
        assert len(lines) == 4
        (self._folder / "backup").mkdir(exist_ok=True)
        environment = self.environment("cli") | {"STUDY_FOLDER": self.local("/study")}
        for line in lines:
            shell(self.local(line), True, environment, cwd=self._folder)


def log_a_model(tracking):
    with tracking.run("validation", "forest", {}, {}) as run:
        run.log_classifier(RandomForestClassifier(1).fit([[0], [1]], [0, 1]))
    return run


def leave_running(tracking):
    """As a killed process would."""
    with tracking.run("robustness", "killed", {}, {}) as run:
        pass
    run.client.update_run(run.id, status="RUNNING")
    return run


def test_the_deployment_runs_on_postgresql_and_is_restored(
    services, postgres, tmp_path, monkeypatch
):
    deployment = Deployment(services, postgres, tmp_path)
    for key, value in deployment.environment("cli").items():
        monkeypatch.setenv(key, value)
    assert deployment.is_healthy("postgres") and not deployment.is_healthy("mlflow")
    deployment.create_databases()
    with ExitStack() as stack:
        started = {"mlflow": stack.enter_context(deployment.start("mlflow"))}
        with deployment.start("setup") as setup:
            assert setup.wait() == 0
        started["code"] = stack.enter_context(deployment.start("code"))
        wait_until(lambda: deployment.is_healthy("code"))
        for name in ("webserver", "daemon"):
            started[name] = stack.enter_context(deployment.start(name))
        study = Study.open(tmp_path / "study")
        write_dump(study.raw / "RC_2020-01.zst", [comment("c1")])
        refresh(study, ["source_files"])
        by_cli = records(study)["source_files"]["lineage"]["dagster_run_id"]
        wait_until(lambda: all(map(deployment.is_healthy, ("mlflow", "webserver"))))

        # Terminate reaches a run, here one that waits its turn, by an address on the network.
        with FileLock(study.folder / ".writer.lock"):
            waiting = deployment.ask_ui(LAUNCH)["run"]["id"]
            wait_until((study.dagster_home / "alive" / waiting).exists)
            deployment.ask_ui(TERMINATE, id=waiting)
            wait_until(lambda: deployment.ask_ui(STATUS, id=waiting)["status"] == "CANCELED")
        address = "SELECT DISTINCT value FROM run_tags WHERE key = '.dagster/grpc_info'"
        dialled = json.loads(deployment.psql(f"-c {shlex.quote(address)} dagster"))
        assert dialled == {"host": HOST, "port": int(deployment.ports["4000"])}

        # What the UI launches is carried out, and the UI lists what the CLI runs.
        both = {by_cli, deployment.ask_ui(LAUNCH)["run"]["id"]}
        wait_until(lambda: all(one in str(deployment.ask_ui(SUCCEEDED)) for one in both))
        assert deployment.is_healthy("daemon")

        tracking, other = Tracking(study, 0), Tracking(Study.create(tmp_path / "other"), 0)
        dead, alive, _ = leave_running(tracking), leave_running(other), log_a_model(other)
        run = log_a_model(Tracking(study, 0))
        assert run.url.startswith("http://127.0.0.1:5001/#/experiments/")
        status = [run.client.get_run(one.id).info.status for one in (dead, alive)]
        assert status == ["KILLED", "RUNNING"]
        assert not study.mlflow_home.exists() and not list(study.dagster_home.rglob("*.db"))

        for name in ("webserver", "daemon", "code"):
            kill(started[name])
        deployment.follow_runbook("Back up")
        deployment.psql(
            "-c 'DROP DATABASE dagster (FORCE)' -c 'DROP DATABASE mlflow (FORCE)' postgres"
        )
        deployment.create_databases()
        for folder in (study.folder, tmp_path / "artifacts"):
            shutil.rmtree(folder)
            folder.mkdir()
        deployment.follow_runbook("Restore")
        assert both <= set(deployment.psql("-c 'SELECT run_id FROM runs' dagster").split())
        assert records(study)["source_files"]["lineage"]["dagster_run_id"] == by_cli

        tracking = Tracking(study, 0)
        run.client.delete_run(run.id)  # which only hides it
        run.client.delete_experiment(run.client.get_run(run.id).info.experiment_id)
        assert (tracking.count_models(), tracking.delete_models()) == (1, 1)
        assert (tracking.count_models(), other.count_models()) == (0, 1)
        assert len(list((tmp_path / "artifacts").rglob("*.skops"))) == 1
    with pytest.raises(StudyError, match=f"No MLflow server.*{SERVER_VARIABLE}"):
        Tracking(study, 0).open()


def test_the_study_s_own_store_and_its_read_only_ui(study, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'other work.db'}")
    ports = {"dagster_port": free_port(), "mlflow_port": free_port()}
    configure(study, ui=ports)
    tracking = Tracking(study, ports["mlflow_port"])
    assert tracking.count_models() == tracking.delete_models() == 0
    assert not study.mlflow_home.exists()

    def cut_short(config, revision):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("alembic.command.upgrade", cut_short)
        tracking.open()
    assert [path.name[:7] for path in study.mlflow_home.glob("*.db")] == [".draft-"]
    first, dead = log_a_model(tracking), leave_running(tracking)
    assert [path.name for path in study.mlflow_home.glob("*.db")] == ["mlflow.db"]

    with running([COMMAND, "ui", study.folder, "--read-only"], tmp_path / "ui") as ui:
        try:
            wait_until(lambda: ui.poll() is not None or all(map(listens, ports.values())))
            dagster, viewer = (f"http://{HOST}:{port}" for port in ports.values())
            assert "UnauthorizedError" in str(post(f"{dagster}/graphql", {"query": LAUNCH}))
            api = f"{viewer}/ajax-api/2.0/mlflow/runs"
            assert first.id in str(post(f"{api}/search", {"experiment_ids": ["1"]}))
            with urlopen(f"{viewer}/get-artifact?path=model/MLmodel&run_uuid={first.id}") as file:
                assert b"skops" in file.read()
            with pytest.raises(HTTPError, match="403"):
                post(f"{api}/delete", {"run_id": first.id})
        finally:
            ui.send_signal(signal.SIGINT)  # it stops its servers
            ui.wait(60)
    assert "daemon" not in (study.dagster_home / "ui-read-only.log").read_text().lower()
    assert first.client.get_run(first.id).info.lifecycle_stage == "active"
    assert first.client.get_run(dead.id).info.status == "RUNNING"

    log_a_model(tracking := Tracking(study, 0))
    assert first.client.get_run(dead.id).info.status == "KILLED"
    assert (tracking.count_models(), tracking.delete_models(), tracking.count_models()) == (2, 2, 0)
    assert (
        not list(study.mlflow_home.rglob("*.skops")) and not (tmp_path / "other work.db").exists()
    )
