"""What the Dagster UI launches and shows, through the real webserver's GraphQL."""

import re
import shutil
import signal
from contextlib import contextmanager

import pytest
from browser import launch_chromium
from helpers import COMMAND, comment, configure, query, write_dump
from playwright.sync_api import sync_playwright
from servers import HOST, free_port, post, running, wait_until

from topology_recovery.study import Study

LAUNCH = """mutation($job: String!, $assets: [AssetKeyInput!], $tags: [ExecutionTag!],
                     $config: RunConfigData) {
    launchRun(executionParams: {executionMetadata: {tags: $tags}, runConfigData: $config,
      selector: {
        repositoryLocationName: "topology_recovery.definitions", repositoryName: "__repository__",
        jobName: $job, assetSelection: $assets}}) {
      __typename ... on Error { message } ... on LaunchRunSuccess { run { id } } } }"""
STATUS = "query($id: ID!) { runOrError(runId: $id) { ... on Run { status } } }"
LATEST = """query($name: String!, $months: [String!]) {
  assetNodeOrError(assetKey: {path: [$name]}) { ... on AssetNode {
    assetMaterializations(limit: 1, partitions: $months) { runId metadataEntries {
      label ... on IntMetadataEntry { value: intValue } ... on PathMetadataEntry { path }
      ... on UrlMetadataEntry { url } ... on PipelineRunMetadataEntry { runId }
      ... on TableMetadataEntry { table { records } } } } } } }"""

DECLARED = """query($name: String!) { assetNodeOrError(assetKey: {path: [$name]}) {
  ... on AssetNode { metadataEntries { ... on UrlMetadataEntry { url } } } } }"""


class Ui:
    def __init__(self, study, addresses):
        self.study, self.addresses = study, addresses

    def ask(self, text, **variables):
        answer = post(
            f"{self.addresses['Dagster']}/graphql", {"query": text, "variables": variables}
        )
        (content,) = answer["data"].values()
        return content

    def run(self, job, assets=None, settings=None, **tags):
        launched = self.ask(
            LAUNCH,
            job=job,
            config={"resources": {"study": {"config": settings}}} if settings else {},
            assets=assets and [{"path": [name]} for name in assets],
            tags=[{"key": f"dagster/{key}", "value": value} for key, value in tags.items()],
        )
        run_id = launched["run"]["id"]
        wait_until(lambda: self.ask(STATUS, id=run_id)["status"] in ("SUCCESS", "FAILURE"), 300)
        assert self.ask(STATUS, id=run_id)["status"] == "SUCCESS"
        return run_id

    def latest(self, name, months=None):
        (event,) = self.ask(LATEST, name=name, months=months)["assetMaterializations"]
        return event["runId"], {entry["label"]: entry for entry in event["metadataEntries"]}


@contextmanager
def serving(study, folder, *options):
    def addresses():
        assert process.poll() is None, (folder / "log").read_text()
        printed = dict(re.findall(rf"(\w+): (http://{HOST}:\d+)", (folder / "log").read_text()))
        return printed if len(printed) == 2 else None

    with running([COMMAND, "ui", study.folder, *options], folder) as process:
        try:
            yield Ui(study, wait_until(addresses))
        finally:
            process.send_signal(signal.SIGINT)  # it stops its servers
            process.wait(60)


@pytest.fixture(scope="module")
def ui(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("webserver")
    study = Study.open(shutil.copytree(demo.folder, folder / "study"))
    configure(
        study,
        study={"synthetic": True},
        behavior={"year": 2020},
        operations={"settle_seconds": 3600},
        ui={"dagster_port": free_port(), "mlflow_port": free_port()},
    )
    with serving(study, folder / "ui") as served:
        yield served


def test_a_refresh_needs_no_partition_and_shows_a_reviewer_the_lineage(ui):
    run_id = ui.run("refresh", settings={"ui": {"mlflow_port": 1}})  # but links follow the server
    shown_by, gains = ui.latest("auc_gains")
    assert shown_by == run_id != gains["computed by run"]["runId"]
    assert gains["setting validation.folds"]["value"] == 5
    assert gains["mlflow"]["url"].startswith(f"{ui.addresses['MLflow']}/#/experiments/")
    assert gains["mlflow"]["url"].endswith("?workflowType=machine_learning")
    release = ui.latest("release")[1]
    assert release["report"]["path"] == str(ui.study.all_releases()[-1] / "report.html")
    checksum = query(ui.study, "SELECT max(checksum) FROM input_files").item()
    assert checksum in str(release["input files"])


def test_one_released_table_can_be_materialized_alone(ui):
    assert ui.run("__ASSET_JOB", ["cohort_flow"]) == ui.latest("cohort_flow")[0]


def test_an_experiments_job_runs_it_and_publishes(ui):
    before = len(ui.study.all_releases())
    run_id = ui.run("experiment_pca")
    assert len(ui.study.all_releases()) == before + 1
    assert ui.latest("robustness")[1]["run of PCA, 95% of variance"]["runId"] == run_id


def test_choosing_the_latest_month_also_writes_an_older_one_that_changed(ui):
    write_dump(ui.study.raw / "late.json", [comment("late", "newcomer", "2020-03-15")])
    assets = ["source_files", "input_files", "raw_posts", "cohort", "cohort_flow"]
    run_id = ui.run("__ASSET_JOB", assets, partition="2020-12-01")
    assert ui.latest("raw_posts", ["2020-03-01"])[0] == run_id == ui.latest("cohort")[0]


def test_a_read_only_ui_runs_beside_the_teams(ui, tmp_path):
    with serving(ui.study, tmp_path, "--read-only") as reviewer:
        assert not {*reviewer.addresses.values()} & {*ui.addresses.values()}
        assert reviewer.latest("release") == ui.latest("release")
        declared = reviewer.ask(DECLARED, name="auc_gains")["metadataEntries"]
        (runs_page,) = (entry["url"] for entry in declared if entry)
        assert runs_page.startswith(reviewer.addresses["MLflow"])
        with sync_playwright() as playwright:
            page = launch_chromium(playwright).new_page()
            page.set_default_timeout(120_000)
            page.goto(runs_page)
            page.get_by_role("link", name="table 1").first.click()
            page.get_by_role("tab", name="Artifacts").click()
            with page.expect_response(re.compile("get-artifact.*auc.svg")) as plot:
                page.get_by_text("auc.svg").first.click()
            assert plot.value.ok
        assert reviewer.ask(LAUNCH, job="refresh")["__typename"] == "UnauthorizedError"
