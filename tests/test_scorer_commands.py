import csv
import io
import shutil

import numpy as np
import pytest
import transformers
from helpers import cli, comment, configure, query, records, refresh, write_dump

from topology_recovery.cli.scorer_commands import evaluate
from topology_recovery.errors import StudyError
from topology_recovery.operations.scoring import Scoring, distill, train
from topology_recovery.synthetic.corpus import write_corpus
from topology_recovery.text.head import Head

PLACES = [
    "bus",
    "train",
    "mall",
    "shop",
    "office",
    "class",
    "party",
    "lift",
    "queue",
    "street",
    "park",
    "cafe",
]


def write(path, rows):
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows(rows)
    return path


@pytest.fixture
def anxiety(tmp_path):
    anxious = [
        (f"My heart raced and I was short of breath in the {place}.", "Yes") for place in PLACES
    ]
    calm = [(f"I talked about recipes and guitars in the {place}.", "no") for place in PLACES]
    return write(tmp_path / "anxiety.csv", [("Text", "Label"), *anxious, *calm])


def test_score_prints_a_row_for_every_row(tmp_path):
    texts = ["Happy new year, everyone!", "", "I feel empty and alone,\nand I cry | every night"]
    result = cli(
        "score", "depression", write(tmp_path / "a.csv", [["text"], *([t] for t in texts)])
    )
    happy, empty, sad = csv.DictReader(io.StringIO(result.stdout))
    assert (happy["label"], sad["label"], empty["score"]) == ("not depression", "moderate", "")
    assert 1 <= float(happy["score"]) < 1.5 < float(sad["score"]) < 2.5
    assert "Choose from" in cli("score", "happiness", tmp_path / "a.csv").stderr


def test_evaluate_reads_labels_by_name_and_refuses_others(tmp_path, capsys):
    rows = [(f"Shut up, you stupid {p} idiot", 2) for p in PLACES] + [
        (f"I like the {p}", 0) for p in PLACES
    ]
    evaluate("toxicity", path := write(tmp_path / "a.csv", [("text", "label"), *rows]))
    assert capsys.readouterr().out.startswith("AUC 1.000")
    with pytest.raises(StudyError, match=r'line 14: label is "0".*not depression \(1\)'):
        evaluate("depression", path)


def test_a_trained_head_becomes_the_status_beside_another_trajectory_encoder(
    study, anxiety, tiny_bert
):
    train(
        Scoring.of(None), "anxiety", anxiety, study.folder / "anxiety.npz", "Model-labelled", "MIT"
    )
    custom = {"anxiety": {"head": "anxiety.npz", "evaluate_on": str(anxiety)}}
    behavior = {"year": 2020, "status": "anxiety"}
    configure(
        study, encoder={"model": str(tiny_bert)}, scorers={"custom": custom}, behavior=behavior
    )
    write_corpus(study.raw, people=9)
    refresh(study, ["stages", "embeddings"])
    means = query(
        study,
        """SELECT avg(anxiety), regexp_matches(text, 'heart|breath') AS anxious
           FROM post_scores JOIN raw_posts USING (kind, post_id) GROUP BY 2 ORDER BY 2""",
    ).to_series()
    assert (
        means[1] > means[0] + 0.05 and "anxiety" in query(study, "FROM behavior_sequences").columns
    )
    card = records(study)["post_scores"]["facts"]["scorers"]["anxiety"]
    assert (card["quality"]["value"], card["quality"]["method"]) == (1, "the labels in anxiety.csv")
    assert query(study, "SELECT count(DISTINCT model_id) FROM cache.vectors").item() == 2


def test_an_ensemble_scores_a_study(study, tiny_bert, tmp_path):
    models = []
    for seed, names in enumerate([["calm", "rude"], ["Rude", "calm"]]):
        transformers.set_seed(seed)
        models.append(str(shutil.copytree(tiny_bert, tmp_path / f"model{seed}")))
        model = transformers.BertForSequenceClassification.from_pretrained(
            tiny_bert, id2label=dict(enumerate(names))
        )
        model.classifier.weight.data *= 3000
        model.save_pretrained(models[-1])
    (tmp_path / "model0" / "README.md").write_text("---\nlicense: apache-2.0\n---\n")
    configure(
        study,
        behavior={"year": 2020},
        scorers={"toxicity": {"models": models, "labels": {"rude": 1}, "max_tokens": 32}},
    )
    write_corpus(study.raw, people=6)
    refresh(study, ["post_scores"])
    stored = query(
        study,
        "SELECT DISTINCT text, toxicity FROM post_scores JOIN raw_posts USING (kind, post_id)",
    ).drop_nulls()
    scoring = Scoring.of(study.folder)
    assert stored["toxicity"].to_list() == pytest.approx(
        scoring.scores("toxicity", stored["text"].to_list()), abs=1e-3
    )
    assert (
        records(study)["post_scores"]["facts"]["scorers"]["toxicity"]["licence"]
        == "apache-2.0, none stated"
    )


def test_a_head_learns_from_a_teacher(study, monkeypatch):
    configure(study, scorers={"toxicity": {"models": ["teacher"], "labels": {"toxic": 1}}})
    write_corpus(study.raw, people=6)

    def teacher(_, __, texts):
        return np.array([0.9 if "feel" in t else 0.05 for t in texts])

    monkeypatch.setattr(Scoring, "scores", teacher)
    distill(Scoring.of(study.folder), "toxicity", study.folder / "head.npz", 300)
    card = Head.load(study.folder / "head.npz").card
    assert card["quality"]["value"] > 0.95 and card["credit"] == "Model-labelled by teacher"
    assert "synthetic" in card["data"]


def test_a_head_learns_from_no_bot_be_it_named_as_one_or_listed(study, monkeypatch):
    configure(study, scorers={"toxicity": {"models": ["teacher"], "labels": {"toxic": 1}}})
    authors = ["ann", "[deleted]", "AutoModerator", "Listed"]
    posts = [comment(f"c{n}", author, body=f"Post {n}.") for n, author in enumerate(authors)]
    write_dump(study.raw / "a.json", posts)
    study.bots_file.write_text("u/listed\n")
    taught = []
    monkeypatch.setattr(Scoring, "scores", lambda _, __, texts: np.zeros(len(texts)))
    monkeypatch.setattr(Scoring, "train", lambda _, texts, *rest: taught.extend(texts))
    distill(Scoring.of(study.folder), "toxicity", study.folder / "head.npz", 300)
    assert sorted(taught) == ["Post 0.", "Post 1."]
