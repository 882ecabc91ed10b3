"""What a new report may show, given the study's earlier ones."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from topology_recovery.assets.framework.step import Step
from topology_recovery.digests import digest
from topology_recovery.release import differencing
from topology_recovery.release.differencing import Part, Shown, sketches
from topology_recovery.resources.input_files import variables_checksum
from topology_recovery.resources.name_lists import exclusions, listed_as_deleted
from topology_recovery.resources.report_history import earlier_reports

# Each person in an analysis: their group, their post count, and a digest of what is read of them.
_PEOPLE = {
    differencing.TRAJECTORIES: """
        SELECT user_id, label, post_count, (content, main_community, submission_share)::VARCHAR
        FROM cohort JOIN improvement_labels USING (user_id) JOIN posting_habits USING (user_id)
        JOIN (SELECT user_id, bit_xor(md5_number_lower((day, model_text(text))::VARCHAR)) AS content
              FROM cohort_posts GROUP BY 1) USING (user_id)""",
    differencing.BEHAVIOR: """
        SELECT user_id, "group", post_count, content FROM behavior_groups
        LEFT JOIN (SELECT user_id, bit_xor(md5_number_lower(windows::VARCHAR)) AS content
                   FROM behavior_variables AS windows GROUP BY 1) USING (user_id)""",
}


def _would_show(step: Step, manifest: Mapping[str, Any]) -> Shown:
    """What the new report would show if nothing were held back."""
    once = step.workspace.once
    parts = {part: Part(counts) for part, counts in differencing.counts_of(manifest).items()}
    for part, query in _PEOPLE.items():
        rows = step.query(query).rows()
        parts[part] = Part(parts[part].counts, sketches(rows, step.workspace.pseudonyms.key))
    checksums = sorted(file["checksum"] for file in manifest["source_files"])
    return Shown(
        parts,
        files=digest(checksums, once(variables_checksum)),
        lists=digest(once(exclusions).state, once(listed_as_deleted)),
    )


def decide_report(step: Step, manifest: Mapping[str, Any]) -> tuple[dict[str, Any], Shown]:
    """The manifest's `report` entry, and what the report then shows."""
    settings, candidate = step.settings.report, _would_show(step, manifest)
    held = differencing.held_back(candidate, earlier_reports(step.workspace), settings.unpublished)
    if settings.exact_counts:
        # A held-back flow table repeats an earlier release's counts, which would not be exact.
        held = {part: why for part, why in held.items() if part in _PEOPLE}
    parts = {name: content for name, content in candidate.parts.items() if name not in held}
    shown = replace(candidate, parts=parts)
    return {"exact_counts": settings.exact_counts, "held_back": held}, shown


def notice(step: Step, report: Mapping[str, Any]) -> str | None:
    held = {part: why["releases"] for part, why in report["held_back"].items() if part in _PEOPLE}
    if not held:
        return None
    releases = sorted({serial for serials in held.values() for serial in serials})
    return (
        f"The report leaves out the figures of: {', '.join(held)}. They differ by fewer than five "
        f"people from those of release {', '.join(map(str, releases))}, so a reader of both could "
        "single them out. results.duckdb and the explorer have them. If no such report has left "
        f"the team, set unpublished = {sorted({*releases, *step.settings.report.unpublished})} "
        "under [report] in study.toml, and run again."
    )
