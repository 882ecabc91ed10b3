import numpy as np
import polars as pl
import pytest
from sktime.dists_kernels._numba_distances import wddtw_distance

from topology_recovery.behavior.alignment import align, representatives, wddtw
from topology_recovery.behavior.profiles import stage_profiles


@pytest.mark.parametrize("length", [3, 5, 8, 13])
def test_wddtw_matches_sktime(length):
    random = np.random.default_rng(length)
    first, second = random.normal(size=(length, 3)), random.normal(size=(5, 3))
    distance, path = wddtw(first, second)
    assert distance == pytest.approx(wddtw_distance(first.T, second.T, g=0.05))
    # The path costs that distance. Its first and last pair have no derivative.
    a, b = (((x[1:-1] - x[:-2]) + (x[2:] - x[:-2]) / 2) / 2 for x in (first, second))
    weights = [1 / (1 + np.exp(-0.05 * (abs(i - j) - max(len(a), 3) / 2))) for i, j in path[1:-1]]
    squares = [((a[i - 1] - b[j - 1]) ** 2).sum() for i, j in path[1:-1]]
    assert np.dot(weights, squares) == pytest.approx(distance)
    assert (path[0], path[-1]) == ((0, 0), (length - 1, 4))


@pytest.mark.parametrize("length", range(1, 9))
def test_any_segment_reaches_every_position(length):
    segment = np.random.default_rng(0).normal(size=(length, 3))
    path = align(segment, representatives([segment]))
    assert {row for row, _ in path} == set(range(length))
    assert {position for _, position in path} == set(range(5))


def test_representatives_stand_for_the_three_shapes():
    random, shapes = np.random.default_rng(0), np.eye(5)[::2, :, None] * 10
    targets = representatives(
        [shape + random.normal(0, 0.1, (5, 1)) for shape in shapes.repeat(9, 0)]
    )
    assert sorted(targets[..., 0].argmax(axis=1)) == [0, 2, 4]


def test_a_profile_on_paper():
    sequences = pl.DataFrame(
        {
            "user_id": ["a", "a", "b", "b"],
            "window_index": [0, 1, 0, 1],
            "depression": [1.2, None, 2.6, 2.6],
            "proactive_type": ["p1", "inactive", "p1", "p1"],
            "reactive_type": pl.Series([None] * 4, dtype=pl.String),
        }
    )
    stages = pl.DataFrame({"user_id": ["a", "b"], "stage": 1, "first_window": 0, "last_window": 1})
    profile = stage_profiles(sequences, np.zeros((4, 2)), stages, "depression")

    def shares(**cell):
        return dict(profile.filter(**cell).select("value", "share").rows())

    assert shares(position=0, channel="status") == {"none": 0.25, "severe": 0.5, "unobserved": 0.25}
    assert shares(position=1, channel="proactive") == {"p1": 1}
    assert shares(position=5, channel="proactive") == {"p1": 0.5, "inactive": 0.5}
