"""Figures. Each shows aggregates only, and leaves out any cell of under five people."""

import base64
import io
import re
from collections.abc import Sequence

import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from topology_recovery.privacy import SMALLEST_CELL

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#8a8f98"
HISTOGRAM_USERS = 30
LABEL_COLORS = {"improved": BLUE, "not_improved": ORANGE}
FEATURE_TITLES = {
    "loop_persistence": "Loop Persistence",
    "flare_index": "Flare Index",
    "recovery_velocity": "Semantic Recovery Velocity",
}
FURTHER_TITLES = {
    "loop_persistence_adjusted": "Loop Persistence, size-adjusted",
    "flare_index_adjusted": "Flare Index, size-adjusted",
    "principal_flare_index": "Flare Index, rotation-free",
    "distance_trend_z": "Distance trend",
    "return_rate_z": "Return rate",
}


def panels(count: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = list(figure.subplots(1, count, squeeze=False)[0])
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def plain(name: str) -> str:
    """A column's name as a label. Matplotlib would read dollar signs as mathematics."""
    return name.replace("_", " ").replace("$", r"\$")


def as_png(figure: Figure) -> str:
    """Base 64, small enough for Dagster's metadata."""
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=60)
    return base64.b64encode(image.getvalue()).decode()


def as_svg(figure: Figure, synthetic: bool = False) -> str:
    if synthetic:
        figure.suptitle("Synthetic data", x=0.99, ha="right", fontsize=9, color=GREY)
    image = io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": "topology-recovery"}):
        figure.savefig(
            image, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    return re.sub(r"(?s)^.*?(?=<svg)", "", image.getvalue(), count=1)


def _histogram(panel: Axes, groups: Sequence[tuple[str, np.ndarray, str]]) -> None:
    # With a smaller group, so many bins would be left out that the rest would mislead.
    groups = [group for group in groups if len(group[1]) >= HISTOGRAM_USERS]
    if not groups:
        panel.text(0.5, 0.5, "too few users", ha="center", transform=panel.transAxes, color=GREY)
        return
    # Round edges within the bulk of the data: the smallest and largest values are individuals'.
    low, high = np.quantile(np.concatenate([values for _, values, _ in groups]), [0.02, 0.98])
    bins = int(np.clip(min(len(values) for _, values, _ in groups) / 10, 4, 24))
    edges = np.array(MaxNLocator(bins).tick_values(low, high))
    for name, values, color in groups:
        counts = np.histogram(values, edges)[0]
        shares = np.where(counts >= SMALLEST_CELL, counts, 0) / max(len(values), 1)
        panel.stairs(shares, edges, fill=True, alpha=0.45, color=color, label=plain(name))


def feature_histograms(features: pl.DataFrame) -> Figure:
    """By label, if there is a `label` column."""
    figure, axes = panels(3, 10, 3)
    subsets = {"users": (features, BLUE)}
    if "label" in features.columns:
        subsets = {name: (features.filter(label=name), c) for name, c in LABEL_COLORS.items()}
    for panel, (column, title) in zip(axes, FEATURE_TITLES.items(), strict=True):
        _histogram(
            panel, [(n, f[column].drop_nulls().to_numpy(), c) for n, (f, c) in subsets.items()]
        )
        panel.set_xlabel(title)
        panel.locator_params(axis="x", nbins=5)
    axes[0].set_ylabel("share of users")
    if len(subsets) > 1 and axes[0].patches:
        figure.legend(
            *axes[0].get_legend_handles_labels(), frameon=False, loc="outside lower center", ncols=2
        )
    return figure


def auc_by_feature_set(metrics: pl.DataFrame) -> Figure:
    rows = metrics.filter(metric="auc", split="cross_validation").reverse()
    figure, (panel,) = panels(1, 7, 0.9 + 0.3 * len(rows))
    panel.axvline(0.5, color=GREY, linestyle=":")
    names = [plain(name) for name in rows["feature_set"]]
    panel.errorbar(rows["mean"], names, xerr=rows["sd"], fmt="o", color=BLUE, capsize=3)
    panel.set_xlabel("AUC, mean and SD over folds (0.5 is chance)")
    panel.margins(y=0.1)
    return figure


def betti_curves(curves: pl.DataFrame) -> Figure:
    """From each label's mean curves."""
    figure, axes = panels(3, 10, 2.8)
    for dimension, (panel, title) in enumerate(
        zip(axes, ("components", "loops", "voids"), strict=True)
    ):
        for (label, color), style in zip(LABEL_COLORS.items(), ("-", "--"), strict=True):
            own = curves.filter(label=label).sort("scale")
            panel.plot(
                own["scale"], own[f"betti_{dimension}"], style, color=color, label=plain(label)
            )
        panel.set(xlabel="scale (edge length)", ylabel=f"mean number of {title}")
    axes[0].legend(frameon=False)
    return figure


def robustness_correlations(rows: pl.DataFrame) -> Figure:
    """A row of marks for the grid, and one for each other configuration."""
    is_grid = pl.col("experiment") == "umap_grid"
    rows = rows.with_columns(
        row=pl.when(is_grid).then(pl.lit("UMAP grid")).otherwise("configuration")
    )
    names = rows["row"].unique(maintain_order=True).to_list()
    figure, axes = panels(3, 10, 1.5 + 0.4 * len(names))
    for panel, (feature, title) in zip(axes, FEATURE_TITLES.items(), strict=True):
        panel.axvline(0, color=GREY, linestyle=":")
        for adjusted, color, marker in ((False, BLUE, "o"), (True, ORANGE, "s")):
            own = rows.filter(feature=feature, adjusted=adjusted)
            heights = [names.index(row) + 0.3 * adjusted - 0.15 for row in own["row"]]
            label = "adjusted for post count and span" if adjusted else "as in the paper"
            panel.scatter(
                own["estimate"], heights, 16, color, marker=marker, alpha=0.6, label=label
            )
        panel.set(xlabel="correlation with improvement", ylim=(len(names) - 0.4, -0.6), yticks=[])
        panel.set_title(title, fontsize=10)
    axes[0].set_yticks(range(len(names)), [plain(name.split("/")[-1]) for name in names])
    figure.legend(
        *axes[0].get_legend_handles_labels(), frameon=False, loc="outside lower center", ncols=2
    )
    return figure


def _heatmap(panel: Axes, cells: pl.DataFrame, value: str) -> None:
    grid = cells.filter(pl.col("users") >= SMALLEST_CELL).pivot(
        "variable", index="row", values=value
    )
    if grid.is_empty():
        panel.set_axis_off()
        return
    values = grid.drop("row").to_numpy()
    panel.pcolormesh(values, cmap="RdBu_r", vmin=-2.5, vmax=2.5, edgecolors="white")
    for (row, column), number in np.ndenumerate(values):
        color = "white" if abs(number) > 1.5 else "black"
        panel.text(
            column + 0.5,
            row + 0.5,
            f"{round(number, 1) + 0.0:+.1f}",
            ha="center",
            va="center",
            color=color,
        )
    names = [plain(name) for name in grid.columns[1:]]
    panel.set_xticks(np.arange(len(names)) + 0.5, names, rotation=25, ha="right")
    panel.set_yticks(np.arange(len(grid)) + 0.5, [plain(name) for name in grid["row"]])
    panel.invert_yaxis()
    panel.spines[:].set_visible(False)
    panel.tick_params(length=0)


def type_heatmap(types: pl.DataFrame) -> Figure:
    sides = types.drop_nulls("centroid").with_columns(row="type").partition_by("side")
    figure, axes = panels(
        len(sides), 5 * len(sides), 1.5 + 0.35 * max(s["type"].n_unique() for s in sides)
    )
    for panel, side in zip(axes, sides, strict=True):
        _heatmap(panel, side, "centroid")
        panel.set_title(f"{side['side'][0].capitalize()} types", fontsize=10)
    return figure


def stage_heatmap(summaries: pl.DataFrame) -> Figure:
    figure, (panel,) = panels(1, 10, 1.3 + 0.35 * summaries["stage"].n_unique())
    _heatmap(panel, summaries.with_columns(row=pl.format("stage {}", "stage")), "deviation")
    return figure


def pattern_shares(patterns: pl.DataFrame) -> Figure:
    """The patterns that differ most between the groups, among those that can be shown."""
    counts = pl.col("recovery_users", "deterioration_users")
    shown = patterns.filter(pl.all_horizontal(~counts.is_between(1, SMALLEST_CELL - 1)))
    rows = shown.sort(pl.col("positivity").abs(), maintain_order=True).tail(14).sort("positivity")
    figure, (panel,) = panels(1, 7, 1.2 + 0.25 * len(rows))
    names = [name.replace("-", " → ") for name in rows["pattern"]]
    panel.hlines(names, rows["recovery_share"], rows["deterioration_share"], color=GREY, zorder=1)
    panel.scatter(rows["recovery_share"], names, color=BLUE, label="recovery")
    panel.scatter(
        rows["deterioration_share"], names, color=ORANGE, marker="s", label="deterioration"
    )
    panel.set(xlabel="share of the group with the pattern", ylabel="stages", xlim=(-0.02, 1.02))
    figure.legend(frameon=False, loc="outside lower center", ncols=2)
    return figure
