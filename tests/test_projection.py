import numpy as np
import pytest
from scipy.spatial.distance import cdist

from topology_recovery.topology.neighbors import nearest
from topology_recovery.topology.projection import layouts, neighbor_graph, place


@pytest.fixture(scope="module")
def fitted():
    random = np.random.default_rng(0)
    latent = (
        random.normal(size=(3000, 5))
        + 3 * random.normal(size=(8, 5))[random.integers(8, size=3000)]
    )
    vectors = (latent @ random.normal(size=(5, 32)) + random.normal(size=(3000, 32))).astype("f4")
    old, new = vectors[:2400], vectors[2400:]
    positions = np.stack(list(layouts(old, neighbor_graph(old, 15), 15, 0.1, [0, 1, 0])), axis=1)
    return old, new, positions


def test_neighbours_are_exact():
    points = np.random.default_rng(0).normal(50, 1, size=(500, 20)).astype("f4")
    indices, distances = nearest(points[:40] + 0.1, points, 15)
    expected = cdist(points[:40] + 0.1, points)
    assert np.array_equal(indices, expected.argsort(axis=1)[:, :15])
    np.testing.assert_allclose(distances, np.sort(expected, axis=1)[:, :15], rtol=1e-5)


def test_every_text_is_its_own_first_neighbour_even_among_twins():
    indices, _ = neighbor_graph(np.eye(20, dtype="f4").repeat(3, axis=0), 15)
    assert indices[:, 0].tolist() == list(range(60))
    assert all(len(set(row)) == len(row) for row in indices)


def test_a_seed_fixes_the_layout(fitted):
    positions = fitted[2]
    assert np.array_equal(positions[:, 0], positions[:, 2])
    assert not np.array_equal(positions[:, 0], positions[:, 1])


def test_a_place_depends_only_on_the_post_and_the_fit(fitted):
    old, new, positions = fitted
    together = place(nearest(new, old, 15), positions)
    for row in (0, 77, 599):
        assert np.array_equal(place(nearest(new[[row]], old, 15), positions)[0], together[row])


def test_placed_posts_are_like_fitted_ones(fitted):
    old, new, positions = fitted
    layout, placed = positions[:, 0], place(nearest(new, old, 15), positions)[:, 0]

    def recall(vectors, points, skip):
        high, low = (
            nearest(a, b, 15 + skip)[0][:, skip:] for a, b in ((vectors, old), (points, layout))
        )
        return np.mean([len(set(h) & set(lo)) / 15 for h, lo in zip(high, low, strict=True)])

    assert recall(new, placed, 0) > 0.85 * recall(old, layout, 1)
    assert placed.std(axis=0) == pytest.approx(layout.std(axis=0), rel=0.1)
    gaps = nearest(placed, layout, 15)[1][:, -1], nearest(layout, layout, 16)[1][:, -1]
    assert np.quantile(gaps[0], [0.5, 0.99]) == pytest.approx(
        np.quantile(gaps[1], [0.5, 0.99]), rel=0.25
    )
