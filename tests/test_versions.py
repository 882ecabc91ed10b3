"""A method's version changes when its results can, and only then."""

import json

import pytest
from helpers import computed_by, configure, history, query, records, refresh, write_dump
from method_versions import present_code, recorded, reviewed, unreviewed
from reached_code import Source, read_file

from topology_recovery import versions
from topology_recovery.assets.topology import cohort
from topology_recovery.text import pooling
from topology_recovery.topology import projection
from topology_recovery.validation import baselines


@pytest.fixture(scope="module")
def methods():
    return present_code()


def test_no_method_has_changed_without_a_decision_on_its_version(methods):
    changed = unreviewed(recorded(), methods)
    assert not changed and set(recorded()) == set(methods), (
        f"The code of {', '.join(changed)} has changed. If results can differ, run "
        "`make versions RESULTS=changed`, and otherwise `make versions RESULTS=same`."
    )


def changed_by(methods, *edits):
    """The methods that a test would flag after each (file, old, new)."""
    applied = set()

    def read(path):
        text = read_file(path)
        for file, old, new in edits:
            if path.as_posix().endswith(file) and old in text:
                applied.add((file, old, new))
                text = text.replace(old, new)
        return text

    after = present_code(Source(read))
    assert applied == set(edits)
    return {name for name in methods if after[name] != methods[name]}


def test_comments_and_plot_colors_reach_no_stored_work(methods):
    comment = ("ingest/cleaning.py", "\ndef ", "\n# A remark.\n\n\ndef ")
    docstring = ("text/pooling.py", '"""Token states', '"""The token states')
    assert changed_by(methods, comment, docstring) == set()
    assert changed_by(methods, ("release/plots.py", '"#', '"#0')) == {"release"}


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("validation/baselines.py", '"compound"', '"pos"'), {"sentiment"}),
        (("ingest/cohort.py", '"en"', '"de"'), {"language"}),
        (("text/pooling.py", "total.sqrt()", "total"), {"encoding"}),
        (("text/probes.txt", " the ", " a "), {"encoding"}),
        (
            ("topology/projection.py", "PLACEMENT_NEIGHBORS = ", "PLACEMENT_NEIGHBORS = 1"),
            {"placement", "projection", "holdout_features", "robustness"},
        ),
    ],
)
def test_an_edit_that_can_change_results_is_noticed(methods, edit, expected):
    assert changed_by(methods, edit) == expected


def test_an_asset_rises_with_a_cache_that_it_reads(methods):
    before = recorded()
    after = reviewed(before, methods, ["sentiment"], results_change=True)
    raised = {name for name in after if after[name]["version"] != before[name]["version"]}
    assert raised == {"sentiment", "baseline_features"}
    same = reviewed(
        before | {"sentiment": {"version": 7, "code": ""}}, methods, ["sentiment"], False
    )
    assert same["sentiment"] == {"version": 7, "code": methods["sentiment"][0]}


@pytest.fixture
def raise_version(methods, monkeypatch, tmp_path):
    def raise_version(method):
        raised = reviewed(recorded(), methods, [method], results_change=True)
        monkeypatch.setattr(versions, "FILE", tmp_path / "versions.json")
        versions.FILE.write_text(json.dumps(raised))
        versions.version_of.cache_clear()

    yield raise_version
    versions.version_of.cache_clear()


def test_cached_values_give_way_to_a_new_version(study, tiny_bert, raise_version, monkeypatch):
    topology = {"seeds": 1, "freeze_at_texts": 0}
    configure(study, encoder={"model": str(tiny_bert)}, topology=topology)
    people = [
        history(name, body=name + " went for a long walk, {}.") for name in ("a1", "b2", "c3", "d4")
    ]
    write_dump(study.raw / "a.json", [post for posts in people for post in posts])

    targets = ["trajectories", "baseline_features"]
    refresh(study, targets)

    def run():
        return computed_by(study, lambda: refresh(study, targets))

    write_dump(study.raw / "b.json", [people[0][0] | {"id": "new", "body": "Something quite new."}])
    run()
    monkeypatch.setattr(baselines, "sentiment", lambda texts: [0.25] * len(texts))
    raise_version("sentiment")
    assert run() == {"baseline_features"}
    assert set(query(study, "FROM baseline_features")["sentiment_mean"]) == {0.25}

    place = projection.place
    monkeypatch.setattr(projection, "place", lambda *arguments: place(*arguments) * 0 + 99)
    raise_version("placement")
    assert run() == {"trajectories"}
    placed = records(study)["trajectories"]["facts"]["texts placed"]
    assert len(query(study, "FROM trajectories WHERE x = 99")) == placed > 0

    pool, before = pooling._pool, query(study, "FROM user_embeddings")["mean_embedding"][0]
    topics = records(study)["baseline_features"]["facts"]["fit_id"]
    monkeypatch.setattr(pooling, "_pool", lambda *arguments: -pool(*arguments))
    raise_version("encoding")
    run()
    assert query(study, "FROM user_embeddings")["mean_embedding"][0].equals(-before)
    assert records(study)["baseline_features"]["facts"]["fit_id"] != topics

    monkeypatch.setattr(cohort, "english_characters", lambda texts: [-1.0] * len(texts))
    raise_version("language")
    run()
    assert query(study, "FROM cohort").is_empty()
