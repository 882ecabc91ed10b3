"""The demo's study, run with the real models, finds what the generator planted."""

import polars as pl
from helpers import query
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from xopen import xopen

from topology_recovery.behavior.profiles import with_stages
from topology_recovery.synthetic.corpus import write_corpus
from topology_recovery.synthetic.people import invent_person


def test_the_generator_is_seeded(tmp_path):
    def content(name, seed):
        write_corpus(tmp_path / name, people=4, seed=seed)
        return [xopen(path).read() for path in sorted((tmp_path / name).iterdir())]

    assert content("a", 1) == content("b", 1) != content("c", 2)


def test_null_labels_depend_on_post_count_and_not_on_the_archetype():
    people = [p for n in range(900) if (p := invent_person(n, 0, null=True)).label != "excluded"]
    improved = [person.label == "improved" for person in people]
    assert roc_auc_score(improved, [len(person.times) for person in people]) > 0.6
    assert abs(roc_auc_score(improved, [p.archetype == "flaring" for p in people]) - 0.5) < 0.05


def test_labels_and_groups(demo, truth):
    for table, column in (("improvement_labels", "label"), ("behavior_groups", "group")):
        found = query(demo, f"FROM {table}").select("user_id", column)
        assert sorted(found.rows()) == sorted(truth.select("user_id", column).drop_nulls().rows())


def test_loops_and_flares(demo, truth):
    users = query(demo, "FROM topological_features").join(truth, "user_id")
    assert roc_auc_score(users["archetype"] == "looping", users["loop_persistence"]) > 0.9
    assert roc_auc_score(users["archetype"] == "flaring", users["flare_index"]) > 0.85


def test_topology_predicts_the_label_and_activity_does_not(demo):
    cells = query(demo, "FROM validation_metrics").filter(metric="auc", split="cross_validation")
    auc = dict(cells.select("feature_set", "mean").rows())
    assert auc["topological"] > 0.7 > 0.62 > auc["activity"] and auc["majority"] == 0.5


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
