from itertools import product

import numpy as np
import pytest
from gudhi.sklearn.rips_persistence import RipsPersistence
from persim import bottleneck
from ripser import ripser

from topology_recovery.topology.persistence import rips_diagrams


def bars(points, **options):
    return rips_diagrams([np.array(points, float)], **options)[0].bars


def test_a_unit_square_has_one_loop():
    components, loops, voids = bars([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
    assert sorted(components[:, 1]) == [1, 1, 1, np.inf]
    np.testing.assert_allclose(loops, [[1, np.sqrt(2)]])
    assert len(voids) == 0


def test_an_octahedron_has_one_void():
    _, loops, voids = bars(np.vstack([np.eye(3), -np.eye(3)]))
    np.testing.assert_allclose(voids, [[np.sqrt(2), 2]])
    assert len(loops) == 0


def test_a_cube_has_five_loops():
    np.testing.assert_allclose(bars(list(product([0, 1], repeat=3)))[1], [[1, np.sqrt(2)]] * 5)


@pytest.mark.parametrize("count", [1, 2, 3, 12])
def test_repeated_points_are_one_component(count):
    components, loops, voids = bars(np.ones((count, 3)))
    assert components.tolist() == [[0, np.inf]] and len(loops) == len(voids) == 0


@pytest.mark.parametrize("seed", range(12))
def test_diagrams_match_ripser(seed):
    random = np.random.default_rng(seed)
    points = random.normal(size=(random.integers(6, 70), 3))
    if seed % 2:  # a sphere has voids
        points /= np.linalg.norm(points, axis=1, keepdims=True)
    for ours, theirs in zip(bars(points), ripser(points, maxdim=2, coeff=2)["dgms"], strict=True):
        np.testing.assert_allclose(
            ours[ours[:, 1].argsort()][:, 1], np.sort(theirs[:, 1]), atol=1e-5
        )
        np.testing.assert_allclose(np.sort(ours[:, 0]), np.sort(theirs[:, 0]), atol=1e-5)


def test_a_subsample_stays_within_its_error_bound():
    random = np.random.default_rng(0)
    angle = random.uniform(0, 2 * np.pi, 150)
    ring = np.column_stack([np.cos(angle), np.sin(angle), random.normal(0, 0.05, 150)])
    (sampled,), (whole,) = rips_diagrams([ring], max_points=40), rips_diagrams([ring])
    assert whole.error_bound == 0 and len(sampled.bars[0]) == 40
    assert 0 < bottleneck(sampled.bars[1], whole.bars[1]) <= sampled.error_bound < 0.5


@pytest.mark.parametrize("axes", [2, 3, 20])
def test_collapsed_batches_equal_gudhi_on_whole_clouds(axes):
    rng = np.random.default_rng(axes)
    clouds = [rng.normal(size=(size, axes)) for size in (1, 2, 3, 9, 30, 63, 64, 65, 130)]
    clouds += [np.round(cloud) for cloud in clouds[:6]]  # ties and repeated points
    expected = RipsPersistence(range(3), homology_coeff_field=2).fit_transform(clouds)
    for diagram, theirs in zip(rips_diagrams(clouds), expected, strict=True):
        for bars, other in zip(diagram.bars, theirs, strict=True):
            np.testing.assert_allclose(bars, other[np.lexsort(other.T[::-1])], atol=1e-12)
