from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.spatial.transform import Rotation
from scipy.stats import linregress, percentileofscore, spearmanr

from topology_recovery.topology.archetypes import size_adjusted, vignettes, with_archetypes
from topology_recovery.topology.betti import curves_over_scale, curves_over_time
from topology_recovery.topology.features import (
    distances_from_start,
    flare_index,
    in_principal_axes,
    recovery_velocity,
)
from topology_recovery.topology.order import distance_trend, return_rate
from topology_recovery.topology.persistence import persistence_diagrams
from topology_recovery.validation.robustness import paper_features

BOX = np.array(list(product([0.0, 1], [0, 2], [0, 3])))


def test_the_principal_flare_index_ignores_rotation():
    turned = Rotation.random(rng=0).apply(BOX)
    assert flare_index(turned) < 0.7
    assert flare_index(in_principal_axes(turned)) == pytest.approx(1)
    assert np.isnan(flare_index(in_principal_axes(Rotation.random(rng=0).apply(BOX * [1, 1, 0]))))


def test_features_in_many_dimensions_are_those_of_the_shape_inside():
    posts = pl.DataFrame({"user_id": "a", "day": np.arange(8.0)})
    wide = BOX @ np.linalg.qr(np.random.default_rng(0).normal(size=(40, 3)))[0].T
    low, high = (paper_features(posts, points[:, None], 500).row(0)[1:] for points in (BOX, wide))
    assert high == pytest.approx(low)


def test_the_trend_recovers_drift_under_bursts_where_srv_does_not():
    random, rows = np.random.default_rng(0), []
    for drift in random.uniform(0, 6, 300) / 365:
        days = np.sort(random.uniform(0, 365, 8).repeat(4) + random.uniform(0, 0.05, 32))
        points = random.normal(size=(32, 3)) + np.outer(days * drift, [1, 0, 0])
        rows.append((drift, *distance_trend(points, days), recovery_velocity(points, days)))
    assert rows[-1][1] == pytest.approx(linregress(days, distances_from_start(points)).slope)
    _, slope, z, velocity = spearmanr(rows).statistic[0]
    assert min(slope, z) > 0.7 and velocity < 0.3


def test_z_scores_are_standard_without_an_order():
    random = np.random.default_rng(0)
    clouds = [random.normal(size=(random.integers(15, 40), 3)) for _ in range(300)]
    z = np.array([(distance_trend(c, np.arange(len(c)))[1], return_rate(c)[1]) for c in clouds])
    assert np.abs(z.mean(axis=0)).max() < 0.2 and z.std(axis=0) == pytest.approx(1, abs=0.15)


def test_going_round_twice_returns_and_going_straight_does_not():
    angle = np.arange(24) * np.pi / 6
    assert return_rate(np.column_stack([np.cos(angle), np.sin(angle), angle / 1000]))[
        0
    ] == pytest.approx(0.5, abs=0.05)
    assert return_rate(np.outer(np.arange(24.0), [1, 0, 0]))[0] == 0


def test_size_adjustment_is_a_mid_rank_percentile_that_forgets_the_size():
    values = np.array([3, 1, 1, np.nan, 2.0])
    expected = percentileofscore(values, values, "mean", nan_policy="omit") / 100
    np.testing.assert_allclose(size_adjusted(values, np.full(5, 10)), expected)
    random = np.random.default_rng(0)
    sizes, trait = 10 + random.lognormal(2, 1, 2000).astype(int), random.normal(size=2000)
    adjusted = size_adjusted(sizes * np.exp(trait / 3), sizes)
    assert (
        abs(spearmanr(adjusted, sizes).statistic) < 0.05
        and spearmanr(adjusted, trait).statistic > 0.95
    )


def test_archetypes_and_their_most_typical_users():
    rising = np.arange(21.0)
    users = pl.DataFrame(
        {"user_id": rising, "point_count": 10, "loop_persistence": rising, "flare_index": -rising}
    )
    features = with_archetypes(users)
    assert features["archetype"].to_list() == ["flaring"] * 8 + ["mixed"] * 5 + ["looping"] * 8
    assert sorted(vignettes(features).filter(archetype="mixed")["user_id"]) == [9, 10, 11]


def test_betti_curves_of_a_ring_then_a_line():
    angle = np.arange(10) * np.pi / 5
    points = np.vstack(
        [
            np.column_stack([np.cos(angle), np.sin(angle), 0 * angle]),
            np.outer(np.arange(5, 17), [1, 0, 0]),
        ]
    )
    path = (
        pl.DataFrame(points, ["x", "y", "z"])
        .with_row_index("step")
        .with_columns(user_id=pl.lit("a"), seed=0, day=pl.col("step") * 1.0)
    )
    scales = np.array([0, 0.7, 1.0, 5])
    over_scale = curves_over_scale(persistence_diagrams(path)[0], scales)
    assert over_scale.select("betti_0", "betti_1").rows() == [(22, 0), (13, 1), (2, 1), (1, 0)]
    over_time = curves_over_time(path, scales)
    assert over_time.select("first_day", "betti_1").rows() == [
        (0, 1),
        (3, 0),
        (6, 0),
        (9, 0),
        (12, 0),
    ]
