"""What the cohort, person and validation views draw."""

from typing import Any, cast

import polars as pl

from topology_recovery.errors import NotEnoughData
from topology_recovery.release.reader import Release
from topology_recovery.topology.features import PAPER_MEASURES, distances_from_start, reported_in
from topology_recovery.topology.trajectories import CENTER_POSTS

_SHAPES = {
    "looping": "Compared with others who posted as much, their posts circle more and spread less.",
    "flaring": "Compared with others who posted as much, their posts spread more and circle less.",
    "mixed": "Compared with others who posted as much, neither circling nor spreading stands out.",
}


def cohort(release: Release) -> dict[str, Any]:
    if reason := release.asset("topological_features")["shortfall"]:
        raise NotEnoughData(reason)
    users = release.table("topological_features").join(
        release.table("improvement_labels"), "user_id"
    )
    measures = reported_in(users.columns)
    columns = users.sort("user_id").select(
        "user_id", "label", "point_count", pl.col([m.name for m in measures]).round_sig_figs(5)
    )
    return {
        "measures": [
            {"name": m.name, "title": m.title, "unit": m.unit, "is_published": m in PAPER_MEASURES}
            for m in measures
        ],
        "users": columns.to_dict(as_series=False),
        "vignettes": release.table("vignettes").to_dicts(),
    }


def in_words(features: dict[str, Any]) -> str:
    """Direction only: the paper's guardrails rule out a score."""
    trend = features["distance_trend_z"] or 0
    if abs(trend) < 2:
        drift = "show no clear drift from"
    else:
        drift = "move away from" if trend > 0 else "move back toward"
    shape = _SHAPES.get(features["archetype"], "")
    return f"Over time their posts {drift} the subjects that they began with. {shape}"


def trajectory(release: Release, user_id: str, seed: int | None) -> dict[str, Any] | None:
    points = release.table("trajectories", user_id=user_id)
    if points.is_empty():
        return None
    seeds = points["seed"].unique().sort().to_list()
    seed = seed if seed in seeds else seeds[0]
    points = points.filter(seed=seed).sort("step").select("day", "x", "y", "z")
    places = points.drop("day").to_numpy().astype(float)
    bars = release.table("persistence_diagrams", user_id=user_id, seed=seed)
    return {
        "words": in_words(
            release.table("topological_features", user_id=user_id).row(0, named=True)
        ),
        "seeds": seeds,
        "seed": seed,
        "points": points.with_columns(distance=distances_from_start(places)).to_dicts(),
        "center": places[:CENTER_POSTS].mean(axis=0).tolist(),
        "bars": bars.filter(pl.col("death").is_finite()).drop("user_id", "seed").to_dicts(),
        "over_scale": release.table("betti_curves", user_id=user_id).to_dicts(),
        "over_time": release.table("betti_windows", user_id=user_id).to_dicts(),
    }


def validation(release: Release) -> list[dict[str, Any]]:
    """The report's own sections, each with the table that it comes from."""
    from topology_recovery.release import validation_report as report
    from topology_recovery.release.behavior_report import scorers_section
    from topology_recovery.release.blocks import Block, Grid, Plot, Results, Text
    from topology_recovery.release.plots import as_svg
    from topology_recovery.release.report import without_repeats
    from topology_recovery.release.verdict_report import has_residual_test, verdict_section

    synthetic = release.manifest["synthetic"]

    def drawn(block: Block) -> dict[str, Any]:
        if isinstance(block, Plot):
            return {"caption": block.caption, "svg": as_svg(block.draw(), synthetic)}
        if isinstance(block, Text):
            return {"text": str(block.text), "style": block.style}
        grid = cast(Grid, block)
        return {
            "caption": str(grid.caption),
            "header": grid.header,
            "rows": [[str(cell) for cell in row] for row in grid.rows],
            "note": str(grid.note),
            "text_columns": grid.text_columns,
            "csv": grid.as_csv(synthetic),
        }

    # The explorer is for the team, so it asks for exact counts and leaves out no analysis.
    results = Results(release.manifest | {"report": {"exact_counts": True}}, release.table)
    sources = {
        "verdicts" if has_residual_test(results) else "auc_gains": verdict_section,
        "validation_metrics": report.classification_section,
        "feature_statistics": report.associations_section,
        "robustness": report.robustness_section,
        "proxies": report.proxies_section,
        "behavior_variables": scorers_section,
    }
    sections = {table: build(results) for table, build in sources.items()}
    tables = {section.title: table for table, section in sections.items()}
    return [
        {"title": s.title, "table": tables[s.title], "blocks": [drawn(block) for block in s.blocks]}
        for s in without_repeats(list(sections.values()))
    ]
