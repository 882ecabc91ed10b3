import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold, cross_validate

from topology_recovery.validation import classification as cv
from topology_recovery.validation.baselines import sentiment_features, topic_features


def test_cross_validation_matches_scikit_learn():
    random = np.random.default_rng(0)
    improved = random.random(120) < 0.4
    features = random.normal(size=(120, 3)) + improved[:, None]
    features[::9, 1] = np.nan
    fold = cv.assign_folds(improved, 5, 3)
    ours = cv.fold_scores(improved, cv.out_of_fold(features, improved, fold, 25, 3), fold)
    theirs = cross_validate(
        RandomForestClassifier(25, class_weight="balanced", random_state=3),
        features,
        improved,
        cv=StratifiedKFold(5, shuffle=True, random_state=3),
        scoring={"accuracy": "accuracy", "f1": "f1", "auc": "roc_auc", "precision": "precision"},
    )
    for metric in cv.METRICS:
        np.testing.assert_allclose(ours[metric], theirs[f"test_{metric}"])


def test_the_majority_row_is_chance():
    improved = np.arange(50) < 10
    fold = cv.assign_folds(improved, 5, 0)
    scores = cv.fold_scores(improved, cv.out_of_fold(np.empty((50, 0)), improved, fold, 5, 0), fold)
    assert scores.mean().row(0) == pytest.approx((0.8, 0, 0.5, 0))


def test_baselines_on_paper():
    rising = sentiment_features(np.array([-1.0, 0, 1]), np.array([0, 365, 730]))
    assert rising == pytest.approx((0, 1, 1, 2))
    assert topic_features(np.array([0, 0, 3, 3])) == pytest.approx((1, 1 / 3, 1))
    assert topic_features(np.array([0, 1, 0, 1])) == pytest.approx((1, 1, 0))
