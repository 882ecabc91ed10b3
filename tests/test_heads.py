import numpy as np
import pytest

from topology_recovery.scoring.training import Examples, fit_head, measure, out_of_fold
from topology_recovery.text.encoder import Encoder
from topology_recovery.text.head import Head, built_in_head
from topology_recovery.text.lexical import hashed_terms

CONTRASTS = {
    "depression": (
        "Had a lovely new year with friends, wishing you all a good one!",
        "I was diagnosed with major depression, the medication does nothing and I feel worthless.",
    ),
    "sought_information": (
        "I took the bus to the clinic.",
        "Does anyone know which clinic is best?",
    ),
    "sought_emotion": (
        "I moved house last week.",
        "I feel awful, please just tell me I'll be okay.",
    ),
    "received_information": ("That happened to me too.", "You should ask your doctor about it."),
    "received_emotion": ("Which bus was it?", "I'm so sorry, I hope you find some peace."),
    "toxicity": ("I feel sad and lonely and I cry every night.", "Shut up, you stupid bitch."),
}


@pytest.fixture(scope="module")
def encoder():
    return Encoder()


@pytest.mark.parametrize("variable", CONTRASTS)
def test_built_in_heads_tell_clear_cases_apart(encoder, variable):
    head, texts = Head.load(built_in_head(variable)), CONTRASTS[variable]
    low, high = head.scores(encoder(texts).values, hashed_terms(texts))
    middle = np.mean(list(head.card["labels"].values()))
    assert low < middle < high
    assert ("model-labelled" in head.card["credit"]) == variable.startswith(("sought", "toxic"))


def test_a_texts_terms_do_not_depend_on_its_neighbours():
    together = hashed_terms(["so tired", "", "Don’t worry"])
    assert (
        together.buckets[together.rows == 2].tolist()
        == hashed_terms(["dont worry"]).buckets.tolist()
    )


def test_a_head_learns_from_words_and_vectors_and_survives_saving(tmp_path):
    random = np.random.default_rng(0)
    label = np.arange(300) % 3
    # The vectors reveal label 0, and only the words tell 1 from 2.
    vectors = random.normal(size=(300, 8)) + 4 * (label == 0)[:, None]
    texts = np.array(
        [f"word{n} {'storm' if k == 2 else 'calm'}" for n, k in enumerate(label)], object
    )
    examples, card = (
        Examples(texts, vectors, np.eye(3)[label]),
        {"labels": {"a": 1, "b": 2, "c": 3}},
    )
    assert measure(label, out_of_fold(examples, card, 3), [1, 2, 3])["low"] > 0.95
    fit_head(examples, card, 3).save(tmp_path / "head.npz")
    scores = Head.load(tmp_path / "head.npz").scores(vectors, hashed_terms(texts.tolist()))
    assert np.array_equal(scores.round(), label + 1)


def test_out_of_fold_scores_of_random_labels_are_chance():
    random = np.random.default_rng(1)
    label, texts = random.integers(2, size=400), np.array([f"word{n}" for n in range(400)], object)
    examples = Examples(texts, random.normal(size=(400, 8)), np.eye(2)[label])
    quality = measure(label, out_of_fold(examples, {"labels": {"no": 0, "yes": 1}}, 10), [0, 1])
    assert quality["low"] < 0.5 < quality["high"]


def test_sadness_is_not_toxic(encoder):
    texts = [
        "I hate myself.",
        "I feel worthless and I want to die.",
        "I can't stop crying",
        "Nobody loves me.",
    ]
    scores = Head.load(built_in_head("toxicity")).scores(encoder(texts).values, hashed_terms(texts))
    assert scores.max() < 0.5
