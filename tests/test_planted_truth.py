"""The demo's study, run with the real models, finds what the generator planted."""

import polars as pl
import pytest
from helpers import query, records, refresh
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from xopen import xopen

from topology_recovery.behavior.profiles import with_stages
from topology_recovery.cli.demo import synthetic_study
from topology_recovery.synthetic.corpus import write_corpus
from topology_recovery.synthetic.people import invent_person


def test_the_generator_is_seeded(tmp_path):
    def content(name, seed):
        write_corpus(tmp_path / name, people=4, seed=seed)
        return [xopen(path).read() for path in sorted((tmp_path / name).iterdir())]

    assert content("a", 1) == content("b", 1) != content("c", 2)


def test_null_labels_depend_on_post_count_alone():
    people = [p for n in range(900) if (p := invent_person(n, 0, null=True)).label != "excluded"]
    improved = [person.label == "improved" for person in people]
    assert roc_auc_score(improved, [len(person.times) for person in people]) > 0.6
    assert abs(roc_auc_score(improved, [p.stages.count("coping") for p in people]) - 0.5) < 0.05


def test_labels_and_groups(demo, truth):
    for table, column in (("improvement_labels", "label"), ("behavior_groups", "group")):
        found = query(demo, f"FROM {table}").select("user_id", column)
        assert sorted(found.rows()) == sorted(truth.select("user_id", column).drop_nulls().rows())


def test_loops_and_flares(demo, truth):
    users = query(demo, "FROM topological_features").join(
        truth.rename({"archetype": "planted"}), "user_id"
    )
    # FI depends on UMAP's axes: its AUC here is 0.63 to 0.96, by ensemble and by rounding.
    cases = [("looping", "loop_persistence", 0.9), ("flaring", "flare_index", 0.6)]
    for planted, feature, least in cases:
        for column in (feature, f"{feature}_adjusted"):
            assert roc_auc_score(users["planted"] == planted, users[column]) > least
        # Many are called mixed, since archetypes are relative; few get the opposite one.
        called = users.filter(planted=planted)["archetype"]
        assert (called.filter(called != "mixed") == planted).mean() > 0.75


def test_topology_predicts_the_label_and_activity_does_not(demo):
    cells = query(demo, "FROM validation_metrics").filter(metric="auc", split="cross_validation")
    auc = dict(cells.select("feature_set", "mean").rows())
    assert auc["topological"] > 0.65 > 0.62 > auc["activity"] and auc["majority"] == 0.5


def test_the_verdict_opens_the_report_and_holds_in_the_next_year(demo):
    assert records(demo)["verdicts"]["facts"]["verdict"] == "adds signal"
    effects = query(demo, "FROM effects WHERE question = 'improvement'")
    assert effects.filter(measure="loop_persistence")["high"].item() < 0
    page = (demo.all_releases()[0] / "report.html").read_text()
    assert page.index("Topology adds signal") < page.index("<nav")
    held = query(demo, "FROM validation_metrics").filter(split="temporal_holdout", metric="auc")
    assert held.filter(feature_set="combined")["mean"].item() > 0.6
    assert query(demo, "SELECT count(*) FROM holdout_features WHERE NOT is_test").item() <= 54


@pytest.mark.parametrize("seed", [1, 2])
def test_the_null_corpus_gives_no_finding(tmp_path, seed):
    study = synthetic_study(tmp_path, people=120, seed=seed, null=True)
    refresh(study, ["verdicts"])
    row = query(study, "FROM verdicts WHERE question = 'improvement'").row(0, named=True)
    assert row["p_value"] > 0.05 and row["verdict"] == "too few users to tell"


def test_stages_and_their_order(demo, truth):
    windows = with_stages(query(demo, "FROM behavior_sequences"), query(demo, "FROM stages"))
    windows = windows.join(truth, "user_id").with_columns(
        planted=pl.col("stages").list.get("window_index")
    )
    assert adjusted_rand_score(windows["planted"], windows["stage"]) > 0.5
    assert windows.filter(stage=1)["planted"].mode()[0] in ("coping", "advised")
    assert windows.filter(stage=6)["planted"].mode()[0] == "distressed"
    patterns = query(demo, "FROM patterns WHERE q_value < 0.01")
    assert patterns.filter(pattern="1")["positivity"].item() > 0.3
    assert patterns.filter(pattern="6")["positivity"].item() < -0.3
