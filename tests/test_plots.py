"""What the figures draw: everyone, and no cell of under five people."""

import numpy as np
import polars as pl
import pytest
from matplotlib.patches import StepPatch

from topology_recovery.explorer.behavior_views import _distribution
from topology_recovery.privacy import SMALLEST_CELL
from topology_recovery.release import plots
from topology_recovery.topology.features import FEATURES


def features(**values):
    """The same values for each of the three features, by label."""
    return pl.concat(
        pl.DataFrame(dict.fromkeys(FEATURES, own), nan_to_null=True).with_columns(
            label=pl.lit(label)
        )
        for label, own in values.items()
    )


def bars(panel, label):
    """The edges of a label's bars, and each bar's share of the drawn area."""
    (patch,) = (p for p in panel.patches if isinstance(p, StepPatch) and p.get_label() == label)
    heights, edges, _ = patch.get_data()
    return edges, heights * np.diff(edges) / (heights @ np.diff(edges))


def words(figure):
    return " ".join(text.get_text() for text in figure.findobj(lambda a: hasattr(a, "get_text")))


def test_a_thin_tail_is_drawn():
    random = np.random.default_rng(0)
    improved = np.append(random.uniform(0, 1, 42), np.linspace(1.05, 3, 8))
    others = np.append(random.uniform(0, 1, 470), random.uniform(1, 1.4, 30))
    panel = plots.feature_histograms(features(improved=improved, not_improved=others)).axes[0]
    for label, true_share in (("improved", 0.16), ("not improved", 0.06)):
        edges, shares = bars(panel, label)
        assert shares[edges[:-1] >= 1].sum() == pytest.approx(true_share)


@pytest.mark.parametrize("seed", range(8))
def test_every_user_is_in_a_bar_of_five_or_more(seed):
    random = np.random.default_rng(seed)
    shapes = [random.lognormal, random.standard_cauchy, random.poisson, random.exponential]
    sizes = random.integers(plots.HISTOGRAM_USERS, 300, 2)
    improved, others = (shapes[seed % 4](size=size).astype(float) for size in sizes)
    for panel in plots.feature_histograms(features(improved=improved, not_improved=others)).axes:
        for label, values in (("improved", improved), ("not improved", others)):
            edges, shares = bars(panel, label)
            counts = np.bincount(np.digitize(values, edges[1:-1]), minlength=len(shares))
            assert shares * len(values) == pytest.approx(counts)
            assert counts[counts > 0].min() >= SMALLEST_CELL


def test_what_is_not_drawn_is_named():
    spread = np.append(np.linspace(0, 1, 45), [np.nan] * 5)
    text = words(plots.feature_histograms(features(improved=spread[:29], not_improved=spread)))
    assert "improved: under 30 with a value, not drawn" in text
    assert "not improved: 10% have no value" in text
    alike = np.append(np.zeros(40), [1, 2])
    figure = plots.feature_histograms(features(improved=alike, not_improved=alike))
    assert "too alike" in words(figure) and not figure.axes[0].patches
    curves = {"label": "not_improved", "scale": [0, 1]} | {f"betti_{d}": [1, 0] for d in range(3)}
    assert "improved: under 5 users, not drawn" in words(plots.betti_curves(pl.DataFrame(curves)))


def test_a_heatmap_marks_a_small_stage_and_an_unobserved_variable():
    rows = [
        (1, 40, "depression", 2.0, 0.7),
        (1, 40, "response_time", None, 0.0),
        (2, 3, "depression", 1.0, -1.9),
        (2, 3, "response_time", 5.0, 1.2),
    ]
    table = pl.DataFrame(rows, ["stage", "users", "variable", "mean", "deviation"], orient="row")
    texts = [text.get_text() for text in plots.stage_heatmap(table).axes[0].texts]
    assert texts == ["+0.7", "none", "hidden: under 5 users"]


def pattern_figure(rare_users):
    rows = [("1-2", 30, rare_users), ("2-1", 20, 22), ("3", 25, 40 - rare_users)]
    table = pl.DataFrame(rows, ["pattern", "recovery_users", "deterioration_users"], orient="row")
    recovery, deterioration = pl.col("recovery_users") / 40, pl.col("deterioration_users") / 40
    return plots.pattern_shares(
        table.with_columns(
            recovery_share=recovery,
            deterioration_share=deterioration,
            positivity=recovery - deterioration,
        )
    )


def test_the_pattern_that_differs_most_is_drawn_though_few_have_it():
    (panel,) = pattern_figure(2).axes
    assert [label.get_text() for label in panel.get_yticklabels()] == ["3", "2 → 1", "1 → 2"]
    spans = np.array([(bar.get_x(), bar.get_x() + bar.get_width()) for bar in panel.patches])
    assert spans * 40 == pytest.approx(np.array([(36, 39), (1, 4)]))
    assert plots.as_svg(pattern_figure(1)) == plots.as_svg(pattern_figure(4))


def test_the_explorer_pools_windows_by_the_people_behind_them():
    random = np.random.default_rng(0)
    user = np.arange(41).repeat(20)
    values = np.where(user == 40, 2.9, random.uniform(1, 2, len(user)))
    drawn = _distribution(pl.DataFrame({"user_id": user, "depression": values}), "depression")
    place = np.digitize(values, drawn["edges"][1:-1])
    assert np.bincount(place).tolist() == drawn["counts"]
    assert min(len(set(user[place == index])) for index in set(place)) >= SMALLEST_CELL
