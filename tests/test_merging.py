"""A merged type or stage is described as the pool of its windows."""

import tarfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import configure, query, records, refresh

from topology_recovery.behavior.stability import cluster_stability
from topology_recovery.explorer.live import Behaviors
from topology_recovery.release.library import Library
from topology_recovery.review.verify import Verification
from topology_recovery.study import Study

SETTINGS = {
    "variables": "v.csv",
    "status": "mood",
    "proactive": ["steps"],
    "reactive": [],
    "proactive_types": 3,
    "stages": 3,
    "freeze_at_users": 0,
}


def write_levels(path):
    """Of 60 users, 20 are low, 35 in the middle, and 5 far above."""
    random, level = np.random.default_rng(0), np.repeat([-2.0, 0, 8], [20, 35, 5]).repeat(10)
    user, window = np.divmod(np.arange(len(level)), 10)
    pl.DataFrame(
        {
            "user": [f"u{number}" for number in user],
            "group": np.where(user % 2, "recovery", "deterioration"),
            "window": window,
            "mood": level + random.normal(0, 0.05, len(level)),
            "steps": level + random.normal(0, 0.05, len(level)),
        }
    ).write_csv(path)


def described(table, key, center):
    rows = table.filter(variable="steps").drop_nulls(center).sort(center)
    return rows.select(key, "name", center).rows()


def described_both(table):
    return (
        described(table("behavior_types"), "type", "centroid"),
        described(table("stage_summaries"), "stage", "deviation"),
    )


@pytest.fixture(scope="module")
def merged(tmp_path_factory):
    """Frozen, and then with the low and the high merged: 25 users who average the mean."""
    study = Study.create(tmp_path_factory.mktemp("merging") / "study")
    write_levels(study.folder / "v.csv")
    configure(study, behavior=SETTINGS)
    types, stages = described_both(Library.open(refresh(study)).latest().table)
    merges = {
        "merge_types": [[types[0][0], types[2][0]]],
        "merge_stages": [[stages[0][0], stages[2][0]]],
    }
    configure(study, behavior=SETTINGS | merges)
    refresh(study)
    return study, merges


def test_a_merged_cluster_has_the_centre_and_name_of_its_windows(merged):
    study, merges = merged
    before, after = (Library.open(folder).latest() for folder in study.all_releases())
    live = Behaviors(before).analysis(merges)
    for table in (after.table, live.table):
        for clusters in described_both(table):
            assert [center for *_, center in clusters] == pytest.approx([0, 0], abs=0.01)
            assert all(name.startswith("near the average") for _, name, _ in clusters)
            assert clusters[0][1] != clusters[1][1]
    assert "high steps" in (before.folder / "report.html").read_text()
    assert "high steps" not in (after.folder / "report.html").read_text()


def test_merging_keeps_the_frozen_fits_and_the_other_names(merged):
    study, _ = merged
    before, after = (Library.open(folder).latest() for folder in study.all_releases())
    for asset in ("behavior_types", "stages"):
        assert before.asset(asset)["facts"]["fit_id"] == records(study)[asset]["facts"]["fit_id"]
    for old, new in zip(described_both(before.table), described_both(after.table), strict=True):
        assert old[1] in new
    assert [*Verification(after).lines()][-1].startswith("Verified")


def test_a_changed_method_is_no_failure_and_names_the_version_to_use(tmp_path):
    """Made from `write_variables` under the `paper` preset, with types and stages merged."""
    stored = Path(__file__).parent / "data/synthetic-release-unweighted-merges.tar.xz"
    with tarfile.open(stored) as archive:
        archive.extractall(tmp_path, filter="data")
    (folder,) = tmp_path.iterdir()
    verification = Verification(Library.open(folder).latest())
    text = "\n".join(verification.lines())
    assert verification.holds and "FAILED" not in text and "\nVerified in part" in text
    assert verification.unchecked == ["behavior_types", "stages", "cluster_stability"]
    assert "stages: its method has changed. Version 0.2.0 can recompute it" in text


def test_stability_and_likeness_are_of_the_clusters_that_remain(merged):
    study, _ = merged
    table = query(study, "FROM cluster_stability")
    remaining = query(
        study,
        """SELECT type FROM behavior_types WHERE centroid NOT NULL
           UNION SELECT stage::VARCHAR FROM stage_summaries""",
    )["type"]
    assert sorted(table["cluster"]) == sorted(table["most_similar"]) == sorted(remaining)


def test_two_halves_of_one_cluster_are_stable_once_merged():
    random = np.random.default_rng(0)
    rows = np.vstack([random.normal(0, 1, (400, 6)), random.normal(9, 0.1, (100, 6))])
    centroids = np.array([np.eye(6)[0], -np.eye(6)[0], np.full(6, 9)])
    arguments = rows, np.arange(len(rows)), centroids, list("abc")
    assert cluster_stability(*arguments)["stability"][0] < 0.75
    merged = cluster_stability(*arguments, numbers=np.array([0, 1, 1, 3]))
    assert merged.select("cluster", "stability").rows() == [("a", 1), ("c", 1)]
    alone = cluster_stability(*arguments, numbers=np.array([0, 1, 1, 1]))
    assert alone.rows() == [("a", 1, None, None)]
