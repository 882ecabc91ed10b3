"""A page that is left open shows only what is still served, and names only whom it shows."""

import json
import shutil
from contextlib import ExitStack
from urllib.parse import parse_qs, urlsplit

import duckdb
import pytest
from browser import browsing, serving, settled
from helpers import configure, history, refresh, write_dump, write_variables
from playwright.sync_api import expect

from topology_recovery.release.library import Library
from topology_recovery.study import Study

WAIT = {"timeout": 30_000}
UNANSWERED = ("net::ERR_",)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Ready-made variables, beside too few posts for a trajectory of one of their users."""
    study = Study.create(tmp_path_factory.mktemp("open") / "study")
    write_variables(study.folder / "v.csv", users=20)
    write_dump(study.raw / "a.json", history("u1", posts=3))
    configure(study, behavior={"variables": "v.csv"})
    refresh(study)
    return study


@pytest.fixture
def own(stored, tmp_path):
    return Study.open(shutil.copytree(stored.folder, tmp_path / "study"))


@pytest.fixture(scope="module")
def user(stored):
    with duckdb.connect(stored.warehouse, read_only=True) as warehouse:
        return warehouse.sql("SELECT DISTINCT user_id FROM raw_posts").pl().item()


def go_to(page, tab):
    page.get_by_role("button", name=tab, exact=True).click()
    settled(page)


def test_posts_go_when_the_explorer_stops_and_stay_away_without_the_flag(stored, user):
    with ExitStack() as first:
        url = first.enter_context(serving(stored.folder, "--show-text"))
        with browsing(f"{url}#tab=person&user={user}", UNANSWERED) as page:
            expect(page.locator("#posts .post")).to_have_count(3, **WAIT)
            first.close()
            expect(page.locator("#problem")).to_contain_text("The explorer has stopped", **WAIT)
            assert "long walk" not in page.content()
            with serving(stored.folder, port=urlsplit(url).port):
                expect(page.locator("#windows")).to_be_visible(**WAIT)
                go_to(page, "Behaviour")
                go_to(page, "Person")
                assert user in page.inner_text("#about")
                assert "long walk" not in page.content() and "Private" not in page.content()


def test_posts_that_left_the_study_are_not_shown_again(own, user):
    with (
        serving(own.folder, "--show-text") as url,
        browsing(f"{url}#tab=person&user={user}") as page,
    ):
        expect(page.locator("#posts .post")).to_have_count(3, **WAIT)
        go_to(page, "Behaviour")
        with duckdb.connect(own.warehouse) as warehouse:
            warehouse.execute("DELETE FROM raw_posts")
        go_to(page, "Person")
        expect(page.locator("#posts")).to_contain_text("holds no posts", **WAIT)


def test_with_every_release_withdrawn_the_page_says_so_and_lists_none(own, stored, user):
    (release,) = own.all_releases()
    with serving(own.folder) as url, browsing(f"{url}#tab=person&user={user}") as page:
        assert page.get_by_label("Release").input_value() == release.name
        (release / "results.duckdb").unlink()
        notice = {"withdrawn_at": "2024-05-01T12:00:00Z", "reason": "a person asked to be erased"}
        (release / "withdrawn.json").write_text(json.dumps(notice))
        for visit in (lambda: None, page.reload, lambda: page.goto(f"{url}?anew")):
            visit()
            expect(page.locator("#problem")).to_contain_text("a person asked", **WAIT)
            assert page.get_by_label("Release").count() == 0 and user not in page.content()
            assert page.inner_text("main") == ""
        later = f"0002{release.name[4:]}"
        shutil.copytree(stored.all_releases()[0], own.folder / later).rename(own.releases / later)
        expect(page.get_by_label("Release")).to_have_value(later, **WAIT)


def test_only_a_note_on_a_person_names_them(own, user):
    def save(text):
        page.get_by_role("button", name="Notes").click()
        page.get_by_label("New note").fill(text)
        page.get_by_text("Save with this view").click()
        expect(page.locator("dialog article p").first).to_have_text(text, **WAIT)
        page.keyboard.press("Escape")

    with serving(own.folder) as url, browsing(f"{url}#tab=person&user={user}") as page:
        save("on them")
        go_to(page, "Behaviour")
        assert user not in page.url
        save("after leaving")
        go_to(page, "Person")
        save("back on them")
        page.goto(f"{url}?bookmark#tab=behavior&user={user}&mode=temporal")
        assert user not in settled(page).url and "mode=temporal" in page.url
        save("from an older bookmark")
    notes = json.loads(Library.open(own.folder).notes_file.read_text())
    assert {note["text"]: parse_qs(note["view"]).get("user") for note in notes} == {
        "on them": [user],
        "after leaving": None,
        "back on them": [user],
        "from an older bookmark": None,
    }
