"""Finding the release that a reviewer means, and the numbers of its report."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from topology_recovery.errors import StudyError
from topology_recovery.explorer.library import no_release
from topology_recovery.explorer.release import Release, is_release
from topology_recovery.release.manifest import Number
from topology_recovery.study import Study

if TYPE_CHECKING:
    from topology_recovery.release.blocks import Section

SYNTHETIC = "SYNTHETIC DATA: every person and result is made up."


def open_release(folder: Path) -> Release:
    """A release folder, or a study's latest release."""
    if is_release(folder):
        return Release(folder)
    if not (study := Study(folder)).settings_file.is_file():
        raise StudyError(
            f"{folder} is neither a release nor a study. Name a folder with a manifest.json, "
            "such as one in a study's releases/."
        )
    if not (releases := study.all_releases()):
        raise no_release(study)
    return Release(releases[-1])


def heading(release: Release) -> list[str]:
    manifest = release.manifest
    title = f"Release {manifest['release']}, made {manifest['created_at']}"
    marked = f"{title}. {SYNTHETIC}" if manifest["synthetic"] else title
    return [marked, *filter(None, [release.withdrawal])]


def sections_of(release: Release) -> list["Section"]:
    """The report, made again from the tables."""
    from topology_recovery.release.blocks import Results
    from topology_recovery.release.report import report_sections

    try:
        return report_sections(Results(release.manifest, cache(release.table)))
    except (LookupError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise StudyError(
            f"No report can be made from the tables of {release.folder} ({error!r}). "
            "Run `topology-recovery verify` on it."
        ) from None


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

    return list_numbers(sections_of(release))
