"""Figures. Each shows aggregates only. A cell of under five people is pooled with its neighbours,
or marked as hidden: it never looks like zero, and never goes without a word."""

import base64
import io
import re
from collections.abc import Mapping

import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from topology_recovery.privacy import SMALLEST_CELL, is_small
from topology_recovery.release.pooling import Bins, pooled_bins
from topology_recovery.topology.features import PAPER_MEASURES

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#8a8f98"
HISTOGRAM_USERS = 30
LABEL_COLORS = {"improved": BLUE, "not_improved": ORANGE}
LABEL_LINES = {"improved": "-", "not_improved": "--"}


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """Without it, a notebook draws a figure only once pyplot has been used."""
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def panels(count: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    figure = _Figure(figsize=(width, height), layout="constrained")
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


def mark_synthetic(figure: Figure) -> None:
    figure.suptitle("Synthetic data", x=0.99, ha="right", fontsize=9, color=GREY)


def as_svg(figure: Figure, synthetic: bool = False) -> str:
    if synthetic:
        mark_synthetic(figure)
    image = io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": "topology-recovery"}):
        figure.savefig(
            image, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    return re.sub(r"(?s)^.*?(?=<svg)", "", image.getvalue(), count=1)


def _percent(share: float) -> str:
    return "<1%" if 0 < share < 0.01 else f"{share:.0%}"


def _bars(panel: Axes, bins: Bins, shares: Mapping[str, np.ndarray]) -> None:
    """Bins differ in width, so a bar's area is its share. An open end is hatched and named."""
    edges = bins.drawn_edges
    heights = {name: own / np.diff(edges) for name, own in shares.items()}
    closed = bins.edges[np.isfinite(bins.edges)]
    ends = {0: f"< {closed[0]:g}"} if bins.open_below else {}
    ends |= {len(edges) - 2: f"≥ {closed[-1]:g}"} if bins.open_above else {}
    for row, (name, own) in enumerate(heights.items()):
        color = LABEL_COLORS.get(name, BLUE)
        panel.stairs(own, edges, fill=True, alpha=0.25, color=color, label=plain(name))
        panel.stairs(own, edges, color=color, linestyle=LABEL_LINES.get(name, "-"))
        for at in ends:
            hatch = ("///", "\\\\\\")[row]
            panel.stairs(own[at : at + 1], edges[at : at + 2], color=color, hatch=hatch, lw=0)
    for at, bound in ends.items():
        top = (edges[at : at + 2].mean(), max(own[at] for own in heights.values()))
        lines = [(_percent(own[at]), LABEL_COLORS.get(name, BLUE)) for name, own in shares.items()]
        for line, (text, color) in enumerate(reversed([(bound, "black"), *lines])):
            offset = (0, 3 + 10 * line)
            panel.annotate(
                text, top, offset, textcoords="offset points", ha="center", size=8, color=color
            )
    # An open end has no scale.
    ticks = np.array(MaxNLocator(3, steps=[1, 2, 5, 10]).tick_values(closed[0], closed[-1]))
    within = np.isclose(ticks, ticks.clip(closed[0], closed[-1]), atol=0)
    panel.set_xticks(ticks[within] if len(closed) > 1 else closed)
    panel.xaxis.set_major_formatter("{x:g}")
    panel.set_ylim(0, 1.3 * max(own.max() for own in heights.values()))


def _histogram(panel: Axes, groups: Mapping[str, np.ndarray], floor: float) -> None:
    """`groups` has one value a user, which is NaN if they have none."""
    known = {name: values[np.isfinite(values)] for name, values in groups.items()}
    # The groups share their bins, so a smaller one would leave the others with two or three.
    drawn = {name: values for name, values in known.items() if len(values) >= HISTOGRAM_USERS}
    notes = [
        f"{plain(name)}: under {HISTOGRAM_USERS} with a value, not drawn"
        for name in groups
        if name not in drawn
    ]
    notes += [
        f"{plain(name)}: {_percent(lacking / len(groups[name]))} have no value"
        for name in drawn
        if (lacking := len(groups[name]) - len(drawn[name])) >= SMALLEST_CELL
    ]
    most_bins = int(np.clip(min(map(len, drawn.values()), default=0) / 5, 10, 24))
    if drawn and (bins := pooled_bins([*drawn.values()], most_bins, floor=floor)):
        shares = bins.counts / bins.counts.sum(axis=1, keepdims=True)
        _bars(panel, bins, dict(zip(drawn, shares, strict=True)))
    else:
        if drawn:
            notes.append("values too alike to divide into bins")
        panel.set(xticks=[], yticks=[])
    panel.set_title("\n".join(notes), fontsize=8, loc="left")


def feature_histograms(features: pl.DataFrame) -> Figure:
    """By label, if there is a `label` column."""
    figure, axes = panels(3, 10, 3.2)
    subsets = {"users": features}
    if "label" in features.columns:
        subsets = {name: features.filter(label=name) for name in LABEL_COLORS}
    for panel, measure in zip(axes, PAPER_MEASURES, strict=True):
        groups = {
            name: own[measure.name].cast(pl.Float64).to_numpy() for name, own in subsets.items()
        }
        _histogram(panel, groups, measure.floor)
        panel.set_xlabel(f"{measure.title}\n({measure.unit})")
    axes[0].set_ylabel("density (area is share of users)")
    keys = [
        Patch(facecolor=(color, 0.25), edgecolor=color, ls=LABEL_LINES[name], label=plain(name))
        for name, color in LABEL_COLORS.items()
        if name in subsets
    ]
    keys.append(Patch(fill=False, edgecolor=GREY, hatch="///", label="open-ended bin"))
    figure.legend(handles=keys, frameon=False, loc="outside lower center", ncols=3)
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
    """From each label's mean curves. A label of under five users has none."""
    figure, axes = panels(3, 10, 2.8)
    for dimension, (panel, title) in enumerate(
        zip(axes, ("components", "loops", "voids"), strict=True)
    ):
        for label, color in LABEL_COLORS.items():
            own = curves.filter(label=label).sort("scale")
            name = plain(label) + ("" if len(own) else f": under {SMALLEST_CELL} users, not drawn")
            style = LABEL_LINES[label]
            panel.plot(own["scale"], own[f"betti_{dimension}"], style, color=color, label=name)
        panel.set(xlabel="scale (edge length)", ylabel=f"mean number of {title}")
    figure.legend(
        *axes[0].get_legend_handles_labels(), frameon=False, loc="outside lower center", ncols=2
    )
    return figure


def robustness_correlations(rows: pl.DataFrame) -> Figure:
    """A row of marks for the grid, and one for each other configuration."""
    is_grid = pl.col("experiment") == "umap_grid"
    rows = rows.with_columns(
        row=pl.when(is_grid).then(pl.lit("UMAP grid")).otherwise("configuration")
    )
    names = rows["row"].unique(maintain_order=True).to_list()
    figure, axes = panels(3, 10, 1.5 + 0.4 * len(names))
    for panel, measure in zip(axes, PAPER_MEASURES, strict=True):
        panel.axvline(0, color=GREY, linestyle=":")
        for adjusted, color, marker in ((False, BLUE, "o"), (True, ORANGE, "s")):
            own = rows.filter(feature=measure.name, adjusted=adjusted)
            heights = [names.index(row) + (0.15 if adjusted else -0.15) for row in own["row"]]
            label = "adjusted for post count and span" if adjusted else "as in the paper"
            panel.scatter(
                own["estimate"], heights, 16, color, marker=marker, alpha=0.6, label=label
            )
        panel.set(xlabel="correlation with improvement", ylim=(len(names) - 0.4, -0.6), yticks=[])
        panel.set_title(measure.title, fontsize=10)
    axes[0].set_yticks(range(len(names)), [plain(name.split("/")[-1]) for name in names])
    figure.legend(
        *axes[0].get_legend_handles_labels(), frameon=False, loc="outside lower center", ncols=2
    )
    return figure


def _heatmap(panel: Axes, cells: pl.DataFrame, value: str) -> None:
    # A variable that a cluster never observes is stored as the mean, which it is not.
    shown = (pl.col("users") >= SMALLEST_CELL) & pl.col("mean").is_not_null()
    grid = cells.with_columns(pl.when(shown).then(value)).pivot(
        "variable", index="row", values=value
    )
    values = grid.drop("row").cast(pl.Float64).to_numpy()
    panel.set_facecolor("#e3e7ec")
    panel.pcolormesh(values, cmap="RdBu_r", vmin=-2.5, vmax=2.5, edgecolors="white")
    for row, users in enumerate(cells.unique("row", maintain_order=True)["users"]):
        if users < SMALLEST_CELL:
            reason = f"hidden: under {SMALLEST_CELL} users" if users else "no users"
            panel.text(values.shape[1] / 2, row + 0.5, reason, ha="center", va="center")
            continue
        for column, number in enumerate(values[row]):
            text = "none" if np.isnan(number) else f"{round(number, 1) + 0.0:+.1f}"
            color = "white" if abs(number) > 1.5 else "black"
            panel.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=color)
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


def _share_bounds(patterns: pl.DataFrame, group: str) -> np.ndarray:
    """(2, patterns): the least and the most that each share may be taken for. They differ where
    one to four users have the pattern, or lack it."""
    users, shares = patterns[f"{group}_users"].to_numpy(), patterns[f"{group}_share"].to_numpy()
    if not users.any():
        return np.zeros((2, len(users)))
    size, most = round(users.max() / shares.max()), SMALLEST_CELL - 1
    bounds = np.array([users, users])
    bounds[:, [is_small(count) for count in users]] = [[1], [most]]
    bounds[:, [is_small(size - count) for count in users]] = [[size - most], [size - 1]]
    return np.asarray(bounds / size)


def pattern_shares(patterns: pl.DataFrame) -> Figure:
    """The patterns that differ most between the groups. A hidden share is drawn as its range, and
    takes part in the choice and the order by the middle of that range."""
    patterns = patterns.sort("pattern")  # the table's order would tell of hidden shares
    looks = {"recovery": (BLUE, "o"), "deterioration": (ORANGE, "s")}
    bounds = {group: _share_bounds(patterns, group) for group in looks}
    middles = {group: own.mean(axis=0) for group, own in bounds.items()}
    difference = middles["recovery"] - middles["deterioration"]
    rows = np.argsort(np.abs(difference), kind="stable")[-14:]
    rows = rows[np.argsort(difference[rows], kind="stable")]
    figure, (panel,) = panels(1, 7, 1.2 + 0.25 * len(rows))
    places = np.arange(len(rows))
    panel.hlines(places, *(own[rows] for own in middles.values()), color=GREY, zorder=1)
    ranges = []
    for group, (color, marker) in looks.items():
        low, high = bounds[group][:, rows]
        exact = low == high
        panel.scatter(low[exact], places[exact], color=color, marker=marker, label=group)
        if not exact.all():
            widths = (high - low)[~exact]
            panel.barh(places[~exact], widths, 0.5, low[~exact], color=color, alpha=0.4)
            label = f"1 to {SMALLEST_CELL - 1} users have it, or lack it"
            ranges = [Patch(color=GREY, alpha=0.4, label=label)]
    panel.set_yticks(places, [name.replace("-", " → ") for name in patterns["pattern"][rows]])
    panel.set(xlabel="share of the group with the pattern", ylabel="stages", xlim=(-0.02, 1.02))
    keys = [*panel.get_legend_handles_labels()[0], *ranges]
    figure.legend(handles=keys, frameon=False, loc="outside lower center", ncols=3)
    return figure
