"""The report's sections on whether the trajectories say anything about improvement."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import polars as pl

from topology_recovery.privacy import SMALLEST_CELL, is_small
from topology_recovery.release.blocks import (
    HIDDEN,
    Grid,
    Plot,
    Results,
    Section,
    Sentence,
    Text,
    estimate_cell,
    interval,
    missing,
    number,
    probability,
    spread,
    traced,
    words,
)
from topology_recovery.release.plots import auc_by_feature_set, robustness_correlations
from topology_recovery.release.verdict_report import has_residual_test
from topology_recovery.topology.features import MEASURES, PAPER_MEASURES, Measure

NOT_RUN = "not run"
METRICS = {"accuracy": "Accuracy", "f1": "F1", "auc": "AUC", "precision": "Precision"}
TABLE_1_HEADER = ["Feature set", *METRICS.values(), "AUC gain over activity"]
# Table 1's rows, with the AUC that the paper gives.
TABLE_1 = {
    "majority": None,
    "activity": None,
    "sentiment": 0.68,
    "topic_shift": 0.70,
    "embedding": None,
    "fine_tuned": 0.72,
    "topological": 0.76,
    "combined": 0.82,
}
PUBLISHED_D = {"loop_persistence": "-0.58", "flare_index": "0.49"}
PUBLISHED_PROXIES = {
    "share improved": "0.38",
    "kappa: posting rate fell": "0.41",
    "kappa: majority vote": "0.52",
    "share improved: deleted accounts": "0.12",
    "share improved: cohort": "0.38",
}
_NO_TEST = " This describes prediction: forests need a far larger effect than the verdict's test."


@traced
def _gain(results: Results) -> Text:
    gain = results.table("auc_gains").filter(
        baseline="activity_sentiment", split="cross_validation"
    )
    aucs = results.table("validation_metrics").filter(metric="auc", split="cross_validation")
    without, with_ = (
        aucs.filter(feature_set=gain[c].item())["mean"].item() for c in ("baseline", "feature_set")
    )
    sentence = Sentence(
        "Out-of-fold AUC is {auc_without:.2f} from activity and sentiment, and {auc_with:.2f} "
        "with the three topological features added. The difference, with its 95% interval, is "
        "{auc_gain}." + (_NO_TEST if has_residual_test(results) else ""),
        auc_without=without,
        auc_with=with_,
        auc_gain=estimate_cell(gain),
    )
    return Text("verdict", sentence)


def _adjustments(results: Results) -> tuple[bool, ...]:
    """Beside the residual test, a weaker adjustment would only seem to contradict it."""
    return (False,) if has_residual_test(results) else (False, True)


def _difference_row(rows: pl.DataFrame, measure: Measure, adjustments: Iterable[bool]) -> list[str]:
    def value(statistic: str) -> Any:
        return rows.filter(statistic=statistic, adjusted=False)["estimate"].item()

    cells = [spread(value(f"mean_{g}"), value(f"sd_{g}"), 3) for g in ("improved", "not_improved")]
    for adjusted in adjustments:
        d = rows.filter(statistic="cohens_d", adjusted=adjusted)
        cells += [estimate_cell(d), probability(d["p_value"].item())]
    return [measure.title, *cells, PUBLISHED_D.get(measure.name, "–")]


@traced
def _differences(results: Results) -> Grid:
    statistics, adjustments = results.table("feature_statistics"), _adjustments(results)
    differences = {
        measure.name: _difference_row(rows, measure, adjustments)
        for measure in MEASURES
        if len(rows := statistics.filter(feature=measure.name, subgroup="all"))
    }
    if True in adjustments:
        adjusted, caveat = ["Adjusted d", "Adjusted p"], "Adjusted: for post count and span."
    else:
        adjusted, caveat = (
            [],
            (
                "As in the paper, nothing is adjusted here, so post count or community alone can "
                "make or hide a difference. The verdict's table has the adjusted effects."
            ),
        )
    return Grid(
        "differences",
        "Improved against not improved (section 4.1)",
        ["Feature", "Improved", "Not improved", "Cohen's d", "Welch's p", *adjusted, "Published d"],
        list(differences.values()),
        f"Means ± SD, and 95% intervals in brackets. {caveat} "
        "The p-values are not corrected for the number of features. The paper gives "
        "0.23 ± 0.14 against 0.41 ± 0.18 for LP, and 0.67 ± 0.19 against 0.52 ± 0.21 for "
        "FI, which imply d = -1.08 and 0.74, not the values that it prints.",
        row_keys=list(differences),
    )


@traced
def _velocity(results: Results) -> Grid:
    statistics = results.table("feature_statistics").filter(feature="recovery_velocity")
    measures = [
        ("Correlation with improvement", "all", "correlation", "0.43 [0.40, 0.46]"),
        ("Odds ratio of the top quartile", "all", "top_quartile_odds_ratio", "3.21 [2.78, 3.71]"),
        ("Cohen's d where sentiment is stable", "stable_sentiment", "cohens_d", "0.34"),
    ]
    velocity, adjustments = {}, _adjustments(results)
    for name, subgroup, statistic, published in measures:
        rows = statistics.filter(subgroup=subgroup, statistic=statistic)
        cells = [
            estimate_cell(rows.filter(adjusted=a)) if len(rows) else "too few users"
            for a in adjustments
        ]
        velocity[statistic] = [name, *cells, published]
    return Grid(
        "velocity",
        "Semantic Recovery Velocity (section 4.2)",
        ["Measure", *("Adjusted" if a else "This study" for a in adjustments), "Published"],
        list(velocity.values()),
        "Stable: sentiment moved by at most 0.1 SD from a user's early half to their late "
        "half. That row needs ten such users of each label.",
        row_keys=list(velocity),
    )


def associations_section(results: Results) -> Section:
    return Section(
        "Trajectories: features against the label",
        missing(results, "feature_statistics") or [_differences(results), _velocity(results)],
    )


def _table_1(results: Results, split: str) -> list[list[str]]:
    metrics = results.table("validation_metrics").filter(split=split)
    gains = results.table("auc_gains").filter(split=split, baseline="activity")
    rows = []
    for name in TABLE_1:
        own = metrics.filter(feature_set=name)
        cells = [
            spread(*own.filter(metric=m).select("mean", "sd").row(0)) if len(own) else NOT_RUN
            for m in METRICS
        ]
        rows.append([words(name), *cells, estimate_cell(gains.filter(feature_set=name))])
    return rows


@traced
def _cross_validation(results: Results) -> Grid:
    rows = zip(_table_1(results, "cross_validation"), TABLE_1.values(), strict=True)
    return Grid(
        "table1",
        "Table 1: mean ± SD over folds",
        [*TABLE_1_HEADER, "Published AUC"],
        [[*row, number(published)] for row, published in rows],
        "The paper labels 6,233 of its 15,847 users and does not say how, so class balance, "
        "accuracy, F1 and precision cannot be compared with its table. Read every row against "
        "activity: people who post more have more chances to match a phrase. The fine-tuned "
        "row comes from the experiment fine_tuned.",
    )


@traced
def _auc_plot(results: Results) -> Plot:
    metrics = results.table("validation_metrics")
    return Plot("plot.auc", "AUC by feature set.", partial(auc_by_feature_set, metrics))


@traced
def _holdout(results: Results) -> Grid:
    note = Sentence(
        "Trained on users who last posted before {test_from}, whose posts alone shaped the "
        "projection and the topics; tested on the others. The paper gives an AUC of 0.79.",
        test_from=results.facts("holdout_features")["test from"],
    )
    rows = [row for row in _table_1(results, "temporal_holdout") if NOT_RUN not in row]
    return Grid("holdout", "Temporal holdout", TABLE_1_HEADER, rows, note)


def classification_section(results: Results) -> Section:
    title = "Trajectories: predicting self-reported improvement"
    if lacking := missing(results, "validation_metrics"):
        return Section(title, lacking)
    holdout = missing(results, "holdout_features") or [_holdout(results)]
    return Section(
        title, [_cross_validation(results), _gain(results), _auc_plot(results), *holdout]
    )


def _proxy_cells(
    results: Results, row: dict[str, Any], labels_hidden: bool, controls_hidden: bool
) -> list[str]:
    if (
        row["users"] < SMALLEST_CELL
        or labels_hidden
        or (row["proxy"] == "negative_controls" and controls_hidden)
    ):
        return [HIDDEN, HIDDEN]
    return [interval(row["estimate"], row["low"], row["high"]), results.people(row["users"])]


def _has_small_part(shares: pl.DataFrame) -> bool:
    counts = [
        round(part * users)
        for share, users in shares.select("estimate", "users").rows()
        for part in (share, 1 - share)
    ]
    return any(map(is_small, counts))


@traced
def _proxies(results: Results) -> Grid:
    proxies = results.table("proxies")
    labels = results.facts("improvement_labels")["users"]
    small_label = any(is_small(labels.get(label, 0)) for label in ("improved", "not_improved"))
    small_control = _has_small_part(proxies.filter(measure="share improved: deleted accounts"))
    rows = []
    for row in proxies.iter_rows(named=True):
        cells = _proxy_cells(results, row, small_label, small_control)
        # With the cohort's size, the number of labelled users would give away a small remainder.
        cells[1] = HIDDEN if is_small(labels.get("excluded", 0)) else cells[1]
        rows.append(
            [
                words(row["proxy"]),
                row["measure"],
                *cells,
                PUBLISHED_PROXIES.get(row["measure"], "–"),
            ]
        )
    absent = {
        "annotation": "no ratings have been imported",
        "negative_controls": "no account in deleted_accounts.txt meets the cohort's rules",
    }
    rows += [
        [words(k), why, NOT_RUN, "–", "–"] for k, why in absent.items() if k not in proxies["proxy"]
    ]
    note = (
        "Each kappa is agreement with the self-report label: 0 is chance and 1 is perfect. The "
        "fifth proxy, the temporal holdout, is in the section above."
    )
    header = ["Proxy", "Measure", "Estimate", "Users", "Published"]
    keys = [proxy if measure in absent.values() else measure for proxy, measure, *_ in rows]
    caption = "Proxies (section 3.6)"
    return Grid(
        "proxies", caption, header, rows, note, text_columns=2, naming_columns=2, row_keys=keys
    )


def proxies_section(results: Results) -> Section:
    title = "Trajectories: other signs of improvement"
    return Section(title, missing(results, "proxies") or [_proxies(results)])


def _correlation_cells(rows: pl.DataFrame) -> list[str]:
    cells = []
    for measure in PAPER_MEASURES:
        for adjusted in (False, True):
            r = rows.filter(feature=measure.name, adjusted=adjusted)["estimate"]
            span = f" ({number(r.min())} to {number(r.max())})" if len(r) > 1 else ""
            cells.append(number(r.mean()) + span)
    return cells


@traced
def _robustness(results: Results) -> Grid:
    correlations = results.table("robustness")
    own = results.table("feature_statistics").filter(subgroup="all", statistic="correlation")
    columns = [m.abbreviation + suffix for m in PAPER_MEASURES for suffix in ("", ", adjusted")]
    not_run = [NOT_RUN] * len(columns)
    rows = {"this study": ["This study's settings", *_correlation_cells(own)]}
    for experiment, waiting in results.facts("robustness")["not run"].items():
        done = correlations.filter(experiment=experiment)
        if experiment == "umap_grid":
            count = done["configuration"].n_unique()
            finished = f"{count} of {count + len(waiting)} configurations"
            title = Sentence("UMAP grid, {grid_finished}", grid_finished=finished)
            rows[experiment] = [title, *(_correlation_cells(done) if count else not_run)]
            continue
        for (name,), cells in done.group_by("configuration", maintain_order=True):
            rows[name] = [name, *_correlation_cells(cells)]
        rows |= {name: [name, *not_run] for name in waiting}
    return Grid(
        "robustness",
        "Correlation with improvement (section 4.4)",
        ["Configuration", *columns],
        list(rows.values()),
        "The grid shows the mean and range. With PCA, FI is taken in each trajectory's own first "
        "three principal axes. The paper gives sizes of 0.38 to 0.47 for LP over the grid, 0.39 "
        "with PCA, and 0.36, 0.40 and 0.43 with BERT, MPNet and MentalBERT. Start these with the "
        "experiment command; new data or settings return them to not run.",
        row_keys=list(rows),
    )


@traced
def _robustness_plot(results: Results) -> Plot:
    draw = partial(robustness_correlations, results.table("robustness"))
    return Plot("plot.robustness", "Each configuration's correlations.", draw)


def robustness_section(results: Results) -> Section:
    title = "Trajectories: robustness"
    if lacking := missing(results, "robustness"):
        return Section(title, lacking)
    plots = [_robustness_plot(results)] if len(results.table("robustness")) else []
    return Section(title, [_robustness(results), *plots])
