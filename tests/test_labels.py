import itertools
import re
from pathlib import Path

import polars as pl
import pytest

from topology_recovery.errors import StudyError
from topology_recovery.study import BUILT_IN_PHRASES
from topology_recovery.validation import self_reports
from topology_recovery.validation.labels import improvement_labels
from topology_recovery.validation.self_reports import Phrases

PHRASES = Phrases.read(BUILT_IN_PHRASES)


def test_only_affirmed_first_person_statements_count():
    yes = [
        "I’m feeling better.",
        "things are improving",
        "Therapy is helping!",
        "It was not easy, but im doing so much better",
    ]
    no = [
        "I hope you feel better.",
        "I'm not feeling better.",
        "I wish I was feeling better",
        "If I feel better I'll go.",
        "Do I feel better?",
        'She said "I\'m feeling better".',
        "Glad your therapy is helping.",
        "I'm getting better at chess.",
        "Feel better!",
        "",
    ]
    found = PHRASES.scan(pl.Series(yes + no))["reports_improvement"]
    assert found.to_list() == [True] * len(yes) + [False] * len(no)


def test_quotations_are_those_that_one_expression_finds():
    quoted = re.compile(r"\"[^\"]*\"|“[^”]*”|(?<!\w)'\w.*?\S'(?!\w)")
    for parts in itertools.product(["'", '"', "“", "”", " ", "a", " 'a"], repeat=6):
        sentence = "".join(parts)
        assert self_reports._without_quotations(sentence) == quoted.sub(" … ", sentence)


@pytest.mark.parametrize("mark", [" 'a", " “a"])
def test_marks_that_never_close_cost_one_reading(mark, monkeypatch):
    class Counting:
        def __init__(self, pattern):
            self.pattern = pattern

        def search(self, sentence, start):
            match = self.pattern.search(sentence, start)
            characters_read.append((match.end() if match else len(sentence)) - start)
            return match

    characters_read, text = [], "I feel better" + mark * 50_000
    closing = {mark: Counting(pattern) for mark, pattern in self_reports._CLOSING_QUOTES.items()}
    monkeypatch.setattr(self_reports, "_CLOSING_QUOTES", closing)
    assert PHRASES.scan(pl.Series([text]))["reports_improvement"].item()
    assert 0 < sum(characters_read) <= len(text)


def test_sentences_with_a_phrase_are_withheld():
    texts = [
        "It rained. I'm feeling better! We had tea.",
        "Things are improving.",
        "No change...\nat all?!",
    ]
    assert PHRASES.scan(pl.Series(texts))["withheld"].to_list() == [
        "It rained. We had tea.",
        None,
        texts[2],
    ]


def test_the_phrase_file_can_be_edited(tmp_path):
    (path := tmp_path / "phrases.txt").write_text(
        "# mine\nTHING = (?:moon|sun)\nI'm over the {THING}\n"
    )
    found = Phrases.read(path).scan(pl.Series(["im over the moon", "I'm feeling better"]))
    assert found["reports_improvement"].to_list() == [True, False]
    path.write_text("fine\n(unclosed\n")
    with pytest.raises(StudyError, match="line 2"):
        Phrases.read(path)


@pytest.mark.parametrize(
    ("posts", "reports", "label"),
    [
        (10, [8], "improved"),
        (10, [7], "not_improved"),
        (10, [2, 9], "improved"),
        (10, [1, 9], "excluded"),
        (11, [8], "improved"),  # a fifth of 11 rounds up to 3
        (11, [2], "excluded"),
        (15, [3, 11], "not_improved"),
    ],
)
def test_labels_go_by_the_first_and_last_fifth(posts, reports, label):
    frame = pl.DataFrame({"user_id": "a", "step": range(posts)})
    frame = frame.with_columns(reports_improvement=pl.col("step").is_in(reports))
    assert improvement_labels(frame)["label"].item() == label


def test_precision_and_recall_on_model_labelled_sentences():
    sentences = pl.read_csv(Path(__file__).parent / "data" / "self_reports.csv")
    found, truth = PHRASES.scan(sentences["text"])["reports_improvement"], sentences["label"] == 1
    assert (found & truth).sum() / found.sum() >= 0.9
    assert (found & truth).sum() / truth.sum() >= 0.8
