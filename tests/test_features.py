from itertools import product

import numpy as np
import polars as pl
import pytest

from topology_recovery.topology.feature_tables import trajectory_features
from topology_recovery.topology.features import flare_index, loop_persistence, recovery_velocity
from topology_recovery.topology.persistence import persistence_diagrams

CUBE = np.array(list(product([0.0, 1.0], repeat=3)))


def features(*clouds):
    """One user, with a cloud for each seed."""
    frame = pl.concat(
        pl.DataFrame(cloud, ["x", "y", "z"], orient="row")
        .with_row_index("step")
        .with_columns(user_id=pl.lit("a"), seed=seed, day=pl.col("step") * 2.0)
        for seed, cloud in enumerate(clouds)
    ).sample(fraction=1, shuffle=True, seed=0)
    return trajectory_features(frame, persistence_diagrams(frame)[0]).row(0, named=True)


def test_loop_persistence_adds_up_the_bars():
    assert loop_persistence(np.array([[1, 1.5], [2, 4]])) == 2.5
    assert loop_persistence(np.empty((0, 2))) == 0


def test_flare_index_of_known_solids():
    assert flare_index(CUBE * [1, 2, 3]) == pytest.approx(1)
    assert flare_index(np.vstack([np.zeros(3), np.eye(3)])) == pytest.approx(1 / 6)
    assert flare_index(CUBE[CUBE.sum(axis=1) % 2 == 0]) == pytest.approx(1 / 3)


def test_recovery_velocity_on_paper():
    # The first five posts centre on 0, and the fifth lies at distance 2. Then come distances
    # 5, 4 and 10 after gaps of 2, 0 (floored at 1) and 4 days: (3/2 - 1/1 + 6/4) / 3.
    points = np.array(
        [[-2, 0, 0], [-1, 0, 0], [0, 0, 0], [1, 0, 0], [2, 0, 0], [3, 4, 0], [0, 0, 4], [6, 0, 8]]
    )
    assert recovery_velocity(points, np.array([0, 1, 2, 3, 4, 6, 6, 10])) == pytest.approx(2 / 3)
    assert np.isnan(recovery_velocity(points[:5], np.arange(5)))


def test_features_are_means_over_seeds_with_their_spread():
    user, loops = features(CUBE, 3 * CUBE), 5 * (np.sqrt(2) - 1)
    assert user["loop_persistence"] == pytest.approx(2 * loops)
    assert user["loop_persistence_sd"] == pytest.approx(np.sqrt(2) * loops)
    assert (user["flare_index"], user["flare_null_reason"]) == (pytest.approx(1), None)


@pytest.mark.parametrize(
    ("cloud", "reason"),
    [
        (np.ones((8, 3)), "fewer than four distinct points"),
        (CUBE * [1, 1, 0], "points lie in a plane"),
    ],
)
def test_flat_points_have_no_flare_index(cloud, reason):
    user = features(cloud)
    assert (user["flare_index"], user["flare_null_reason"]) == (None, reason)
