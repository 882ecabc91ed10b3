"""A study over time: monthly refreshes, status, fits and pruning."""

import os
import re

import polars as pl
import pytest
from helpers import (
    cli,
    computed_by,
    configure,
    history,
    query,
    records,
    refresh,
    write_dump,
    write_variables,
)

from topology_recovery.cli.operation_commands import prune, refit
from topology_recovery.cli.status import print_status
from topology_recovery.errors import StudyError
from topology_recovery.operations.fits import import_fits
from topology_recovery.resources.workspace import open_workspace
from topology_recovery.study import Study
from topology_recovery.synthetic.corpus import write_corpus
from topology_recovery.text.accuracy import probes
from topology_recovery.text.network import Network
from topology_recovery.validation.correspondence import successors

SETTINGS = {
    "topology": {"seeds": 2, "freeze_at_texts": 0},
    "behavior": {"year": 2020, "freeze_at_users": 0},
}


def results(study):
    private = ("source_files", "release")
    return {name: r["tables"] for name, r in records(study).items() if name not in private}


def test_feeding_months_equals_a_cold_run_on_the_same_fits(tmp_path, monkeypatch):
    fed, cold = (Study.create(tmp_path / name, SETTINGS) for name in ("fed", "cold"))
    write_corpus(cold.raw, 18, 0, False)
    encoded, tokenize = [], Network.tokenize
    monkeypatch.setattr(
        Network, "tokenize", lambda n, texts: encoded.extend(texts) or tokenize(n, texts)
    )
    for months in ("2020-0[1-9]", "2020-1[01]", "20??-??"):
        for path in cold.raw.glob(f"R?_{months}.*"):
            (fed.raw / path.name).write_bytes(path.read_bytes())
        refresh(fed)
        if months.endswith("9]"):
            first = query(fed, "SELECT count(*) FROM cache.vectors").item()
            encoded.clear()
    stored = query(fed, "SELECT count(*) FROM cache.vectors").item()
    posts = [text for text in encoded if text not in probes(0)]
    assert len(posts) == len(set(posts)) == stored - first > 0
    assert computed_by(fed, lambda: refresh(fed)) == set() and len(fed.all_releases()) == 3
    configure(cold, topology={"neighbors": 20})
    with pytest.raises(StudyError, match=r"topology\.neighbors = 15"):
        import_fits(cold, fed)
    configure(cold, **SETTINGS)
    cold.key_file.write_text(fed.key_file.read_text())
    cold.warehouse.unlink()
    import_fits(cold, fed)
    refresh(cold)
    assert results(cold) == results(fed)


def test_only_changed_users_are_analysed_again(study, tiny_bert, capsys):
    configure(study, encoder={"model": str(tiny_bert)}, topology=SETTINGS["topology"])
    people = [
        history(name, body=name + " went for a long walk, {}.") for name in ("a1", "b2", "c3", "d4")
    ]
    write_dump(study.raw / "a.json", [post for posts in people for post in posts])
    refresh(study, ["topological_features"])
    write_dump(study.raw / "b.json", [people[0][0] | {"id": "new", "body": "Something quite new."}])
    capsys.readouterr()
    print_status(study)
    assert (
        "New files: b.json" in (shown := capsys.readouterr().out) and "its files changed" in shown
    )
    refresh(study, ["topological_features"])
    names = ("persistence_diagrams", "topological_features")
    partly = {name: records(study)[name] for name in names}
    assert [r["notes"]["users computed in this run"] for r in partly.values()] == [1, 1]
    with open_workspace(study) as workspace:
        workspace.warehouse.execute("DELETE FROM meta.assets WHERE asset IN ?", [list(names)])
    refresh(study, ["topological_features"])
    assert records(study)[names[0]]["notes"]["users computed in this run"] == 4
    assert all(records(study)[name]["tables"] == partly[name]["tables"] for name in names)


def test_status_names_the_setting_and_needs_no_dagster(demo_copy):
    assert "current" in cli("status", demo_copy.folder).stdout
    configure(demo_copy, study={"synthetic": True}, behavior={"year": 2020, "min_support": 0.2})
    done = cli("status", demo_copy.folder, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "behavior.min_support changed" in done.stdout and "synthetic" in done.stdout
    assert not re.search(r"\| +(dagster|torch|sklearn)$", done.stderr, re.MULTILINE)


def test_refit_reports_how_clusters_correspond_and_old_releases_can_be_pruned(study, capsys):
    configure(study, behavior={"variables": "v.csv", "freeze_at_users": 0})
    write_variables(study.folder / "v.csv", users=40, windows=10)
    refresh(study)
    frozen = records(study)["stages"]["facts"]["fit_id"]
    write_variables(study.folder / "v.csv", users=44, windows=10)
    refit(study.folder)
    assert records(study)["stages"]["facts"]["fit_id"] != frozen
    assert re.search(r"stage, by share of windows: 1 -> \d \(\d+%\)", capsys.readouterr().out)
    with pytest.raises(StudyError, match="--yes"):
        prune(study.folder, keep=1, yes=False)
    newest = study.all_releases()[-1]
    prune(study.folder, keep=1, yes=True)
    assert list(study.releases.iterdir()) == [newest] == [refresh(study)]


def test_successors_follow_most_of_each_cluster():
    old = pl.DataFrame({"user_id": list("abcde"), "stage": [1, 1, 1, 2, 2]})
    new = old.with_columns(stage=pl.Series([2, 2, 1, 1, 1]))
    assert successors(old, new, "stage") == [("1", "2", 2 / 3), ("2", "1", 1)]
