import asyncio
import logging
import re
import shutil
import subprocess
import sys
from datetime import UTC, date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import cli, configure, history, query, read, stored_study, write_variables

import topology_recovery as tr
from topology_recovery.cli.forget import forget
from topology_recovery.operations.create import POSTS_FILE
from topology_recovery.settings_file import load_settings
from topology_recovery.study import Study

GUIDE = Path(__file__).parents[1] / "docs" / "python.md"
BERLIN = ZoneInfo("Europe/Berlin")


@pytest.fixture
def posts():
    return pl.DataFrame(history("ann", 20) + history("bob", 20))


def saved(folder, frame, **rule):
    settings = {"ingest": {"files": [rule]}}
    return read(tr.create_study(folder, frame, settings).folder / "raw" / POSTS_FILE, **rule)


def snapshot(folder):
    return {path: path.stat().st_ctime_ns for path in folder.rglob("*") if path.is_file()}


@pytest.mark.filterwarnings(
    "error::pytest.PytestUnraisableExceptionWarning", "error::RuntimeWarning:dagster"
)
def test_the_guide_runs_within_an_event_loop(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names, log = {}, logging.getLogger("topology_recovery")

    async def notebook():
        for cell in re.findall(r"(?s)```python\n(.*?)```", GUIDE.read_text("utf-8")):
            exec(cell, names)

    asyncio.run(notebook())
    shown = capsys.readouterr()
    assert re.search(r"topological_features +12 rows", shown.err)
    assert "Not enough data" in shown.out and "Report of the synthetic study" in shown.out
    assert log.propagate and not log.handlers
    assert len(names["features"]) == 12 and names["joined"]["age"].to_list() == [34, 51]
    figure, release = names["figure"], names["same"]
    assert figure.get_suptitle() == "Synthetic data" and figure._repr_png_().startswith(b"\x89PNG")
    assert release.figures == ["features", "betti", "types", "stages"] and "SYNTHETIC" in repr(
        release
    )
    assert f"1 release, the latest {release.id}" in repr(names["study"])
    with pytest.raises(tr.StudyError, match=r"no figure auc. It has: features, .*\n  \w"):
        release.figure("auc")
    again = tr.create_study("my-study", names["posts"], names["settings"]).run()
    assert again.id == release.id and "Everything is up to date" in capsys.readouterr().out


def test_a_frame_gives_the_tables_that_its_file_gives(tmp_path, study, posts):
    posts.write_ndjson(study.raw / "posts.jsonl")
    other = Study(tr.create_study(tmp_path / "frame", posts.to_pandas()).folder)
    shutil.copy(study.key_file, other.key_file)
    for own in (study, other):
        assert tr.open_study(own.folder).run(select=["cohort"]) is None
    for table in ("raw_posts", "cohort"):
        expected, got = (query(own, f"FROM {table} ORDER BY ALL") for own in (study, other))
        assert len(got) and got.equals(expected)


def test_an_untidy_frame_is_read_as_its_csv_file_is(tmp_path):
    times = ["2020-01-05 00:30", "2020-07-05 00:00", "2020-07-06 12:00:01.5", None]
    frame = pd.DataFrame(
        {
            "id": ["a", 1234, 56.0, "d"],
            "author": pd.Categorical(["ann", None, "007", "bob"]),
            "created_at": pd.to_datetime(times, format="ISO8601").tz_localize(BERLIN),
            "body": ["Hello", np.nan, 42, pd.NA],
            "awards": [[1], {}, None, "x"],
            7: pd.array([1, None, 3, 4], "Int64"),
        }
    ).set_index("id")
    (file := tmp_path / "file").mkdir()
    frame.to_csv(file / "posts.csv")
    rows, tally = saved(tmp_path / "study", frame)
    assert rows.equals(read(file / "posts.csv")[0]) and tally.rejected == 1
    assert rows["post_id"].to_list() == ["a", "1234", "56"] and set(rows["kind"]) == {"comment"}
    assert rows["text"].to_list() == ["Hello", None, "42"] and rows["user_id"].null_count() == 1
    assert rows["created_at"][:2].to_list() == [
        datetime(2020, 1, 4, 23, 30),
        datetime(2020, 7, 4, 22),
    ]


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    ("time", "expected"),
    [
        (datetime(2020, 7, 5, 9, 30, tzinfo=ZoneInfo("Asia/Kolkata")), datetime(2020, 7, 5, 4)),
        (datetime(2020, 7, 5, 9, 30, 1, 5000), datetime(2020, 7, 5, 7, 30, 1)),
        (date(2020, 7, 5), datetime(2020, 7, 5)),
        (datetime(2020, 7, 5, 1, tzinfo=UTC).timestamp(), datetime(2020, 7, 5, 1)),
    ],
)
def test_a_time_keeps_its_zone_or_takes_the_rules(tmp_path, library, time, expected):
    frame = library.DataFrame({"user": ["ann"], "When": [time], "text": ["Hi"]})
    rows, _ = saved(tmp_path, frame, columns={"time": "When"}, time_zone="Europe/Berlin")
    assert rows["created_at"].item() == expected


def test_odd_columns_are_no_obstacle(tmp_path, posts):
    odd = posts.with_columns(
        pl.col("author").cast(pl.Categorical),
        pl.col("body").cast(pl.Binary),
        awards=[1, 2],
        age=pl.duration(days=1),
        nothing=None,
    )
    assert saved(tmp_path / "odd", odd.lazy())[0].equals(saved(tmp_path / "plain", posts)[0])
    half_an_emoji = posts.to_pandas().assign(body=pd.Series(["Hi \ud83d"] * 40, dtype=object))
    assert saved(tmp_path / "half", half_an_emoji)[0]["text"].str.starts_with("Hi").all()


def test_a_mistake_creates_nothing(tmp_path, posts):
    for frame, settings, message in [
        (posts.drop("author"), None, "no column is known to hold their author"),
        (posts.clear(), None, "no rows"),
        ("posts.csv", None, "pandas or Polars frame, not str"),
        (posts.to_pandas().rename(columns={"id": "body"}), None, 'two columns named "body"'),
        (posts, {"topology": {"min_post": 5}}, "Did you mean topology.min_posts"),
    ]:
        with pytest.raises(tr.StudyError, match=message):
            tr.create_study(tmp_path / "study", frame, settings)
    assert not (tmp_path / "study").exists()


def test_a_repeated_call_loses_no_posts(tmp_path, posts):
    tr.create_study(tmp_path, posts[:30], {})
    before = snapshot(tmp_path)
    tr.create_study(tmp_path, posts[:30], {})
    tr.create_study(tmp_path)
    for frame, loss in [(posts[10:], "10 of the 30 rows"), (posts.drop("id"), "the columns id")]:
        with pytest.raises(tr.StudyError, match=f"lacks {loss}.*replace_posts=True"):
            tr.create_study(tmp_path, frame, {"topology": {"min_posts": 7}})
    assert snapshot(tmp_path) == before
    tr.create_study(tmp_path, posts.reverse().with_columns(score=1)).run(["source_files"])
    study = tr.create_study(tmp_path, posts[:5], replace_posts=True)
    with pytest.raises(tr.StudyError, match="lost 35 of the study's 40 posts"):
        study.run(["source_files"])
    study.run(["source_files"], accept_loss=True)
    assert query(Study(tmp_path), "SELECT rows_kept FROM source_files").item() == 5


def test_settings_are_replaced_unless_a_person_edited_them(tmp_path, capsys):
    file = tmp_path / "study.toml"
    tr.create_study(tmp_path, settings={"topology": {"min_posts": 7}, "study": {"seed": 3}})
    tr.create_study(
        tmp_path, settings={"topology": {"min_posts": np.int64(8)}, "behavior": {"year": None}}
    )
    assert "Changed in study.toml: study.seed, topology.min_posts." in capsys.readouterr().err
    assert load_settings(file).topology.min_posts == 8 and not load_settings(file).behavior.year
    file.write_text(edited := file.read_text().replace("min_posts = 8", "min_posts = 9"))
    tr.create_study(tmp_path, settings={"topology": {"min_posts": 9}})
    with pytest.raises(tr.StudyError, match=r"differ in topology\.min_posts"):
        tr.create_study(tmp_path, settings={"topology": {"min_posts": 8}})
    assert file.read_text() == edited


def test_a_later_rule_keeps_what_an_earlier_one_says(tmp_path, posts):
    rules = [{"columns": {"text": "Message"}}, {"community": "BPD"}]
    tr.create_study(tmp_path, posts.rename({"body": "Message"}), {"ingest": {"files": rules}})
    stored = load_settings(tmp_path / "study.toml").ingest.files
    assert [rule.model_dump(exclude_unset=True) for rule in stored] == rules


def test_errors_are_those_of_the_commands(study):
    with pytest.raises(tr.StudyError) as error:
        tr.open_study(study.folder).run(select="cohorts")
    assert cli("run", study.folder, "--select", "cohorts").stderr == f"Error: {error.value}\n"
    with pytest.raises(tr.StudyError, match="no release yet"):
        tr.open_study(study.folder).latest_release()
    with pytest.raises(tr.StudyError, match="Not a directory"):
        tr.create_study(study.settings_file / "within")
    with pytest.raises(tr.StudyError, match="index 1 is missing"):
        tr.open_study(study.folder).pseudonyms(pd.Series(["ann", None]))


def test_what_is_withdrawn_or_held_back_has_no_figure(study):
    configure(study, behavior={"variables": "v.csv"})
    write_variables(study.folder / "v.csv", users=40, windows=10)
    first = tr.open_study(study.folder).run()
    assert first.figure("stages").get_suptitle() == ""
    forget(study, "u1", yes=True)
    for read_it in (first.figure, first.table):
        with pytest.raises(tr.StudyError, match="withdrawn"):
            read_it("stages")
    second = tr.open_study(study.folder).run()
    assert second.figures == [] and len(second.table("behavior_groups")) == 39
    with pytest.raises(tr.StudyError, match="differ from those of release 1 by fewer than five"):
        second.figure("stages")


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_release_opens_alone(tmp_path, version):
    folder = stored_study(version, tmp_path / "study").all_releases()[-1]
    release = tr.open_release(str(shutil.copytree(folder, tmp_path / "copy")))
    assert release.id == folder.name and "cohort" in release.tables and len(release.table("cohort"))
    assert release.figure(release.figures[0]).get_suptitle() == "Synthetic data"
    own = duckdb.connect(release.folder / "results.duckdb", read_only=True)
    with own, pytest.raises(tr.StudyError, match="Close it first"):
        release.table("cohort")


def test_the_warehouse_opens_in_jupyter_without_ipywidgets(study):
    script = """import sys, types
shell = types.SimpleNamespace(config={"IPKernelApp": {}})  # by which DuckDB knows a notebook
sys.modules["IPython"] = types.ModuleType("IPython")
sys.modules["IPython"].get_ipython = lambda: shell
sys.modules["ipywidgets"] = None
from topology_recovery.resources.workspace import view_workspace
from topology_recovery.study import Study
print(view_workspace(Study.open(sys.argv[1])).records)"""
    assert subprocess.check_output([sys.executable, "-c", script, study.folder]) == b"{}\n"


def test_importing_the_package_imports_nothing_heavy():
    script = """import sys, topology_recovery as tr
print("open_study" in dir(tr), "polars" in sys.modules)
tr.open_release
print({"dagster", "matplotlib", "mlflow", "pandas", "torch"} & set(sys.modules))"""
    assert (
        subprocess.check_output([sys.executable, "-c", script], text=True) == "True False\nset()\n"
    )


def test_numbers_as_authors_get_the_pseudonyms_of_their_posts(tmp_path, posts):
    frame = posts.to_pandas().assign(author=[100.0] * 20 + [101.0] * 19 + [None])
    study = tr.create_study(tmp_path, frame, {"topology": {"min_posts": 5}})
    study.run(select=np.array(["raw_posts"]))
    stored = query(Study.open(study.folder), "SELECT DISTINCT user_id FROM raw_posts").drop_nulls()
    authors = frame["author"].dropna().drop_duplicates()
    for spelled in (authors, authors.astype(int), authors.astype(str), ["100", np.int64(101)]):
        assert set(tr.open_study(study).pseudonyms(spelled)) == set(stored["user_id"])
    with pytest.raises(tr.StudyError, match="one column"):
        study.pseudonyms(frame[["author"]])


def test_the_same_posts_in_another_type_or_library_are_the_same(tmp_path, posts):
    frame = posts.to_pandas().assign(score=1, words=[["a", "list"]] * 40)
    frame["created_utc"] = pd.to_datetime(frame["created_utc"], unit="s", utc=True)
    tr.create_study(tmp_path, frame)
    before = snapshot(tmp_path)
    tr.create_study(tmp_path, pl.from_pandas(frame.astype({"score": float})))
    assert snapshot(tmp_path) == before
    tr.create_study(tmp_path, pd.concat([frame, frame.drop(columns="score").assign(id="new")]))
    with pytest.raises(tr.StudyError, match="differ in score"):
        tr.create_study(tmp_path, pd.concat([frame, frame.assign(id="new")]).assign(score=2))


def test_a_missing_text_that_was_made_a_string_is_no_text(tmp_path, posts):
    kept, _ = saved(tmp_path, posts.head(3).with_columns(body=pl.Series(["nan", "<NA>", "Nan's"])))
    assert kept["text"].to_list() == [None, None, "Nan's"]


def test_slips_in_the_arguments_are_explained(tmp_path, posts):
    for arguments in ((posts,), (tmp_path, posts, "study.toml")):
        with pytest.raises(tr.StudyError, match="Call it as"):
            tr.create_study(*arguments)
    with pytest.raises(tr.StudyError, match="Put min_posts within topology"):
        tr.create_study(tmp_path, settings={"topology.min_posts": 8})
