import re
import shutil

import numpy as np
import pytest
from helpers import cli, configure, query, records, refresh

from topology_recovery.assets.graph import EXPERIMENTS
from topology_recovery.cli.main import Experiment
from topology_recovery.definitions import defs
from topology_recovery.errors import StudyError
from topology_recovery.operations.experiment import run_experiment
from topology_recovery.resources.orchestration.instance import open_instance
from topology_recovery.resources.tracking.store import Tracking
from topology_recovery.study import Study
from topology_recovery.synthetic.corpus import write_corpus
from topology_recovery.text.fine_tuning import fine_tune_and_predict
from topology_recovery.validation import robustness


def settings(model, **validation):
    return {
        "encoder": {"model": str(model), "max_tokens": 200},
        "topology": {"seeds": 1},
        "validation": {"trees": 10, "folds": 2, "fine_tune_epochs": 1, "fine_tune_posts": 3}
        | validation,
        "communities": {"support": []},
    }


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, tiny_bert):
    study = Study.create(tmp_path_factory.mktemp("experiments"), settings(tiny_bert))
    write_corpus(study.raw, people=36)
    refresh(study)
    return study


@pytest.fixture
def small(prepared, tmp_path):
    return Study.open(shutil.copytree(prepared.folder, tmp_path / "study"))


def report(study):
    return (study.all_releases()[-1] / "report.html").read_text()


def test_each_experiment_is_a_command_and_a_job():
    assert set(Experiment) == set(EXPERIMENTS) and len(set(robustness.UMAP_GRID)) == 125
    for name in EXPERIMENTS:
        assert "ost" in defs.resolve_job_def(f"experiment_{name}").description


def test_the_cost_comes_first_and_nothing_starts_unasked(small):
    result = cli("experiment", small.folder, "umap_grid", input="")
    assert "125 layouts of" in result.stdout and "--yes" in result.stderr and result.returncode == 1
    assert query(small, "FROM cache.experiments").is_empty() and "not run" in report(small)


def test_a_stopped_grid_goes_on_and_new_settings_void_it(small, tiny_bert, monkeypatch):
    monkeypatch.setattr(robustness, "UMAP_GRID", [(15, 0.1, 0), (10, 0.2, 1), (30, 0.05, 2)])
    calls, features = [], robustness.paper_features

    def failing_once(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise StudyError("power cut")
        return features(*arguments)

    monkeypatch.setattr(robustness, "paper_features", failing_once)
    with pytest.raises(StudyError, match="power cut"):
        run_experiment(small, "umap_grid")
    run_experiment(small, "umap_grid")
    assert len(calls) == 4 and "3 of 3 configurations" in report(small)

    # The grid's cell with the study's own settings is the study's own result.
    cell = query(
        small, "FROM robustness WHERE configuration LIKE 'neighbors 15%' ORDER BY feature, adjusted"
    )
    own = query(small, "FROM feature_statistics").filter(subgroup="all", statistic="correlation")
    both = cell.join(own, ["feature", "adjusted"])
    assert len(both) == 6 and both["estimate"].to_list() == pytest.approx(
        both["estimate_right"].to_list(), abs=1e-6
    )

    client = Tracking(small, 5001).open()
    runs = client.search_runs([client.get_experiment_by_name("robustness").experiment_id])
    (parent,) = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    children = [
        run for run in runs if run.data.tags.get("mlflow.parentRunId") == parent.info.run_id
    ]
    assert parent.info.status == "FINISHED" and sorted(c.data.params["seed"] for c in children) == [
        "0",
        "1",
        "2",
    ]
    assert all("r_loop_persistence" in child.data.metrics for child in children)
    assert [file.path for file in client.list_artifacts(parent.info.run_id)] == ["correlations.svg"]

    configure(small, **settings(tiny_bert) | {"topology": {"seeds": 1, "min_posts": 28}})
    refresh(small, ["robustness"])
    assert query(small, "FROM robustness").is_empty()


def test_other_spaces_and_an_encoder_out_of_reach(small, tiny_bert):
    configure(small, **settings(tiny_bert, other_encoders=["./no/such/model", str(tiny_bert)]))
    for name in ("pca", "label_text", "encoders"):
        run_experiment(small, name)
    found = query(small, "FROM robustness WHERE NOT adjusted AND feature = 'flare_index'")
    r = dict(found.select("configuration", "estimate").rows())
    assert r[str(tiny_bert)] == r["label sentences withheld"] != r["label sentences kept"]
    assert "PCA, 95% of variance" in r
    assert records(small)["robustness"]["facts"]["not run"]["encoders"] == ["./no/such/model"]
    # Each row is traced to the run that computed it, and not to the last that gathered them.
    with open_instance(small) as instance:
        jobs = {run.run_id: run.job_name for run in instance.get_runs()}
    for row, job in (("pca-95-of-variance", "pca"), ("label-sentences-kept", "label_text")):
        explained = cli("explain", small.folder, f"robustness.{row}.lp").stdout
        (line,) = explained.split("Experiments, computed by\n")[1].split("\n\n")[0].splitlines()
        run_id, tracked = re.search(r"Dagster (\S+), MLflow .*/runs/(\w+)", line).groups()
        assert jobs[run_id] == f"experiment_{job}" and explained.count("#/experiments") == 1
        assert Tracking(small, 0).open().get_run(tracked).info.run_name == job


def test_the_fine_tuned_row_appears_once_it_has_run(small):
    assert "fine_tuned" not in query(small, "FROM validation_metrics")["feature_set"]
    run_experiment(small, "fine_tuned")
    predictions = query(small, "FROM validation_predictions").pivot(
        "feature_set", index="user_id", values="probability"
    )
    assert (
        predictions["fine_tuned"].is_between(0, 1).all()
        and predictions["fine_tuned"].null_count() == 0
    )
    assert len(query(small, "FROM validation_metrics WHERE feature_set = 'fine_tuned'")) == 4


def test_fine_tuning_learns(tiny_bert):
    labels = np.arange(200) % 4 == 0
    texts = [f"{'sun' if label else 'fog'} {n}" for n, label in enumerate(labels)]
    sun, fog = fine_tune_and_predict(
        str(tiny_bert), None, texts, labels, ["sun 777", "fog 777"], epochs=6, learning_rate=0.01
    )
    assert sun > 0.8 and fog < 0.2
