import json
import shutil
import tomllib

import polars as pl
import pytest
from browser import browsing, serving, settled
from fastapi.testclient import TestClient
from helpers import cli, comment, configure, history, refresh, write_dump, write_variables
from polars.testing import assert_frame_equal

from topology_recovery.digests import file_checksum
from topology_recovery.explorer.app import create_app
from topology_recovery.explorer.behavior_views import overview
from topology_recovery.explorer.live import Behaviors
from topology_recovery.release.library import Library

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
TOKEN = "a-token-of-sixteen-characters"


def client(folder, token=None):
    return TestClient(create_app(Library.open(folder), token), "http://127.0.0.1:8050")


def test_other_hosts_and_sites_are_refused(demo):
    local = client(demo.folder)
    assert local.get("/api/releases", headers={"Origin": "http://127.0.0.1:8050"}).is_success
    foreign = [
        {"Host": "example.org"},
        {"Host": "127.0.0.1.example.org"},
        {"Origin": "http://127.0.0.1:9"},
    ]
    for headers in [*foreign, {"Origin": "null"}, {"Sec-Fetch-Site": "cross-site"}]:
        assert local.get("/api/releases", headers=headers).status_code == 403
    assert local.post("/api/notes", json={"text": "a" * 300_000, "view": ""}).status_code == 413


def test_another_address_needs_a_token(demo):
    refused = cli("explore", demo.folder, "--host", "0.0.0.0")
    assert refused.returncode == 1 and "access token" in refused.stderr
    guarded = client(demo.folder, TOKEN)
    assert {guarded.get(path).status_code for path in ("/", "/api/releases", "/?token=wrong")} == {
        401
    }
    assert guarded.get(f"/?token={TOKEN}").is_success and guarded.get("/api/releases").is_success


@pytest.mark.parametrize(
    "route",
    [
        'behavior?choice={"stages": 99}',
        'behavior?choice={"variables": "x.csv"}',
        'behavior?choice={"merge_stages": [[1, 9]]}',
        "behavior?choice=[",
        'csv?table=cohort"; FROM fits; --',
        "lineage?table=raw_posts",
    ],
)
def test_a_bad_request_gets_a_reason(demo, route):
    response = client(demo.folder).get(f"/api/{demo.all_releases()[0].name}/{route}")
    assert response.status_code == 400 and response.json()["detail"]


@pytest.mark.parametrize(
    ("preset", "types"),
    [
        ("default", {"proactive_types": 4, "merge_types": [["r1", "r2"]]}),
        ("paper", {"proactive_types": 4, "merge_types": [["r1", "r2"]]}),
        ("paper", {}),  # the released segments then still hold
    ],
)
def test_a_live_choice_equals_a_run_with_the_pasted_settings(study, preset, types):
    write_variables(study.folder / "v.csv")
    configure(study, preset=preset, behavior={"variables": "v.csv"})
    first = refresh(study)
    checksum = file_checksum(first / "results.duckdb")
    choice = {"stages": 4, "merge_stages": [[3, 4]]} | types
    live = Behaviors(Library.open(first).latest()).analysis(choice)
    pasted = tomllib.loads(overview(live)["toml"])["behavior"]
    configure(study, preset=preset, behavior=pasted | {"variables": "v.csv"})
    released = Library.open(refresh(study)).latest()
    names = (
        "behavior_types",
        "type_diagnostics",
        "behavior_sequences",
        "stages",
        "stage_summaries",
        "stage_transitions",
        "stage_diagnostics",
        "stage_profiles",
        "patterns",
        "pattern_flows",
        "trigger_variables",
    )
    for name in names:
        ours = live.table(name)
        assert_frame_equal(ours, released.table(name).select(ours.columns), check_dtypes=False)
    assert file_checksum(first / "results.duckdb") == checksum


def test_notes_are_text_keep_their_view_and_outlive_a_refresh(study):
    write_variables(study.folder / "v.csv", users=20)
    configure(study, behavior={"variables": "v.csv"})
    first = refresh(study)
    with serving(study.folder) as url, browsing(f"{url}#mode=temporal") as page:
        assert "Patterns need 20 users" in page.inner_text("#patterns")
        page.get_by_role("button", name="Notes").click()
        page.get_by_label("New note").fill(MARKUP)
        page.get_by_text("Save with this view").click()
        page.wait_for_selector("dialog article")
        configure(study, behavior={"variables": "v.csv", "stages": 3})
        second = refresh(study)
        page.goto(f"{url}?again")
        assert settled(page).get_by_label("Release").input_value() == second.name
        page.get_by_role("button", name="Trajectories").click()
        assert "no posts in raw/" in settled(page).inner_text("main")
        page.get_by_role("button", name="Notes").click()
        assert page.inner_text("dialog article p") == MARKUP
        page.get_by_text("Open its view").click()
        page.wait_for_selector('[data-stage="6"] polygon', state="attached")
        assert page.get_by_label("Release").input_value() == first.name


def test_posts_show_only_with_the_flag_and_as_text(study, tmp_path):
    write_dump(study.raw / "a.json", [*history("ann", posts=40), comment("x", body=MARKUP)])
    release = refresh(study)
    user = Library.open(release).latest().table("cohort")["user_id"].item()
    person, posts = (
        client(study.folder).get(f"/api/{release.name}/{route}", params={"user": user})
        for route in ("person", "posts")
    )
    assert person.json()["trajectory"] and "walk" not in person.text
    assert posts.status_code == 400 and "only when" in posts.json()["detail"]
    alone = shutil.copytree(release, tmp_path / "alone")
    assert "needs the private study" in cli("explore", alone, "--show-text").stderr
    with (
        serving(study.folder, "--show-text") as url,
        browsing(f"{url}#tab=person&user={user}") as page,
    ):
        page.wait_for_selector("#posts .post")
        assert "token=" in url and MARKUP in page.locator("#posts .post").all_inner_texts()


def test_a_release_alone_is_explored_and_exported_unchanged(demo, tmp_path):
    alone = shutil.copytree(demo.all_releases()[0], tmp_path / "alone")
    local = client(alone)
    assert len(local.get("/api/alone/behavior").json()["stages"]) == 6
    (note,) = local.post("/api/notes", json={"text": "mine", "view": "tab=cohort"}).json()
    assert local.delete(f"/api/notes/{note['id']}").json() == [] and len(list(alone.iterdir())) == 3
    for name, read in (("a.csv", pl.read_csv), ("a.parquet", pl.read_parquet)):
        assert cli("export", alone, "cohort", tmp_path / name).returncode == 0
        rows = read(tmp_path / name)
        assert (
            len(rows)
            == json.loads((alone / "manifest.json").read_text())["tables"]["cohort"]["rows"]
        )
        assert rows["synthetic"].all()
