"""The report: one page of aggregates that needs no network."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from topology_recovery.release.behavior_report import (
    groups_section,
    scorers_section,
    stages_section,
)
from topology_recovery.release.blocks import (
    Block,
    Grid,
    Results,
    Section,
    Sources,
    Text,
    count_rows,
    traced,
)
from topology_recovery.release.differencing import BEHAVIOR, COUNTED_BY, TRAJECTORIES
from topology_recovery.release.manifest import LISTS_MATCH
from topology_recovery.release.numbers import cell_pieces, pieces, slug, text_pieces
from topology_recovery.release.pattern_report import patterns_section, transitions_section
from topology_recovery.release.plots import as_svg
from topology_recovery.release.topology_report import (
    cohort_section,
    features_section,
)
from topology_recovery.release.validation_report import (
    associations_section,
    classification_section,
    proxies_section,
    robustness_section,
)
from topology_recovery.release.verdict_report import verdict_section

SECTIONS = {
    TRAJECTORIES: (
        verdict_section,
        cohort_section,
        features_section,
        associations_section,
        classification_section,
        proxies_section,
        robustness_section,
    ),
    BEHAVIOR: (groups_section, stages_section, patterns_section, transitions_section),
}
# For an analysis that is held back: its title, and the key and header of its table of sizes.
_HELD_BACK_WORDING = {
    TRAJECTORIES: ("Trajectories", "labels", "Label"),
    BEHAVIOR: ("Behaviour", "groups", "Group"),
}


def _data_url(text: str, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(text.encode()).decode()}"


@traced
def _release(results: Results) -> Grid:
    manifest = results.manifest
    files = results.table("input_files")
    rows = [
        ["Preset", manifest["settings"]["preset"]],
        ["Dump files", f"{len(files):,}"],
        ["Distinct posts and comments", results.amount(results.facts("raw_posts")["posts"])],
        ["Malformed lines", f"{files['rows_rejected'].sum():,}"],
        ["topology-recovery", manifest["software"]["topology-recovery"]],
    ]
    note = (
        "manifest.json has the checksums, settings, model revisions and versions behind each table."
    )
    return Grid("release", "This release", ["", ""], rows, note, text_columns=2)


def _provenance(results: Results) -> Section:
    warnings: list[Block] = [
        Text(
            f"warning.{name}.{check}",
            results.message(message),
            "missing",
            sources=Sources(assets={name}),
        )
        for name, asset in results.manifest["assets"].items()
        for check, message in asset["warnings"].items()
        if check != LISTS_MATCH
    ]
    return Section("Provenance", [*warnings, _release(results)])


def without_repeats(sections: list[Section]) -> list[Section]:
    """A reason for missing results is given once, where it first applies."""
    seen: list[str] = []
    kept = []
    for section in sections:
        blocks = [b for b in section.blocks if not (isinstance(b, Text) and b.text in seen)]
        seen += [block.text for block in blocks if isinstance(block, Text)]
        if blocks:
            kept.append(Section(section.title, blocks))
    return kept


def _held_back_section(results: Results, analysis: str, held: Mapping[str, Any]) -> Section:
    """Shown in place of an analysis. Nothing in it may depend on the new results."""
    title, key, unit = _HELD_BACK_WORDING[analysis]
    earlier, sources = held["releases"][-1], Sources(assets={COUNTED_BY[analysis][0]})
    reason = (
        f"{title}: these results differ from those of release {earlier} by fewer than five "
        "people. A reader of both reports could single them out, so the figures are left out "
        "here. They return once five people differ."
    )
    sizes = count_rows(results, held["counts"])
    caption = f"Sizes in release {earlier}"
    return Section(
        title,
        [
            Text(f"held-back.{analysis}", reason, "missing", sources=sources),
            Grid(key, caption, [unit, "Users"], sizes, sources=sources),
        ],
    )


def report_sections(results: Results) -> list[Section]:
    sections = []
    for analysis, builders in SECTIONS.items():
        if held := results.held_back(analysis):
            sections.append(_held_back_section(results, analysis, held))
        else:
            sections += [build(results) for build in builders]
    return without_repeats([*sections, scorers_section(results), _provenance(results)])


def render_report(manifest: Mapping[str, Any], sections: list[Section]) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "data_url": _data_url,
        "svg": as_svg,
        "slug": slug,
        "pieces": pieces,
        "text_pieces": text_pieces,
        "cell_pieces": cell_pieces,
        "kind": lambda block: type(block).__name__,
    }
    return environment.get_template("report.html").render(
        manifest=manifest, synthetic=manifest["synthetic"], sections=sections
    )
