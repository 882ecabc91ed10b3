"""What the reviewer's commands start from: a release's heading, and its report's numbers."""

from topology_recovery.errors import StudyError
from topology_recovery.release.manifest import Number
from topology_recovery.release.reader import Release

SYNTHETIC = "SYNTHETIC DATA: every person and result is made up."


def heading(release: Release) -> list[str]:
    manifest = release.manifest
    title = f"Release {manifest['release']}, made {manifest['created_at']}"
    marked = f"{title}. {SYNTHETIC}" if manifest["synthetic"] else title
    return [marked, *filter(None, [release.withdrawal])]


def numbers_of(release: Release) -> dict[str, Number]:
    """A manifest of format 1 lists none, so they are read from the tables."""
    if "numbers" in release.manifest:
        return dict(release.manifest["numbers"])
    if release.withdrawal:
        raise StudyError(
            f"Release {release.manifest['release']} is older than the ids, and the tables that "
            "they could be had from are gone. Its manifest.json still has each asset's lineage."
        )
    from topology_recovery.release.numbers import list_numbers

    return list_numbers(release.report_sections())
