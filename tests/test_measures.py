"""A measure reaches every place from its declaration, and a release may lack one."""

import shutil
import subprocess
import sys

import duckdb
import polars as pl

from topology_recovery.explorer import topology_views
from topology_recovery.release.numbers import list_numbers
from topology_recovery.release.reader import Release
from topology_recovery.review.recompute import STEPS
from topology_recovery.review.rows import compare
from topology_recovery.topology.features import MEASURES

REPORTED = [measure.name for measure in MEASURES if measure.is_reported]


def assert_shows(release, names):
    """These measures and no others, in the statistics, the report and the explorer."""
    assert set(release.table("feature_statistics")["feature"]) == set(names)
    ids = [number.split(".") for number in list_numbers(release.report_sections())]
    for block in ("features", "differences"):
        rows = {parts[1].replace("-", "_") for parts in ids if parts[0] == block}
        assert rows == set(names)
    cohort = topology_views.cohort(release)
    assert [measure["name"] for measure in cohort["measures"]] == names
    assert list(cohort["users"]) == ["user_id", "label", "point_count", *names]


def test_each_declared_measure_is_stored_and_shown(demo):
    release = Release(demo.all_releases()[-1])
    features = release.table("topological_features")
    for measure in MEASURES:
        assert features[measure.name].dtype == pl.Float64
        assert features[measure.name].min() >= measure.floor
    assert_shows(release, REPORTED)
    release.close()


def test_a_release_from_before_a_measure_is_shown_and_recomputed_without_it(demo, tmp_path):
    folder = shutil.copytree(demo.all_releases()[-1], tmp_path / "r", copy_function=shutil.copyfile)
    *earlier, newest = REPORTED
    with duckdb.connect(folder / "results.duckdb") as connection:
        connection.execute(f"ALTER TABLE topological_features DROP {newest}")
        connection.execute("DELETE FROM feature_statistics WHERE feature = ?", [newest])
    release = Release(folder)
    assert_shows(release, earlier)
    for name in ("topological_features", "feature_statistics"):
        recomputed = STEPS[name](release, release.asset(name)["settings"]).tables[name]
        assert compare(recomputed, release.table(name)).describe() == ""
    release.close()


def test_reading_the_declarations_loads_neither_scipy_nor_numba():
    script = """import sys, topology_recovery.topology.features
print({"numba", "scipy"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
