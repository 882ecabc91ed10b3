"""The report: one page of aggregates that needs no network."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from topology_recovery.privacy import people
from topology_recovery.release.behavior_report import (
    groups_section,
    scorers_section,
    stages_section,
)
from topology_recovery.release.blocks import Block, Grid, Results, Section, Sources, Text, traced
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
    verdict_section,
)

SECTIONS = (
    verdict_section,
    cohort_section,
    features_section,
    associations_section,
    classification_section,
    proxies_section,
    robustness_section,
    groups_section,
    stages_section,
    patterns_section,
    transitions_section,
    scorers_section,
)


def _data_url(text: str, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(text.encode()).decode()}"


@traced
def _release(results: Results) -> Grid:
    manifest = results.manifest
    files = results.table("input_files")
    rows = [
        ["Preset", manifest["settings"]["preset"]],
        ["Dump files", f"{len(files):,}"],
        ["Distinct posts and comments", people(results.facts("raw_posts")["posts"])],
        ["Malformed lines", f"{files['rows_rejected'].sum():,}"],
        ["topology-recovery", manifest["software"]["topology-recovery"]],
    ]
    note = (
        "manifest.json has the checksums, settings, model revisions and versions behind each table."
    )
    return Grid("release", "This release", ["", ""], rows, note, 2)


def _provenance(results: Results) -> Section:
    warnings: list[Block] = [
        Text(f"warning.{name}.{check}", message, "missing", sources=Sources(assets={name}))
        for name, asset in results.manifest["assets"].items()
        for check, message in asset["warnings"].items()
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


def report_sections(results: Results) -> list[Section]:
    return without_repeats([build(results) for build in (*SECTIONS, _provenance)])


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
