"""Deleting old releases."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from topology_recovery.assets.release import current_release
from topology_recovery.release.reader import is_withdrawn
from topology_recovery.resources.workspace import open_workspace
from topology_recovery.study import Study


@dataclass(frozen=True)
class PrunePlan:
    study: Study
    old: list[Path]
    kept: int
    size_bytes: int

    def carry_out(self) -> None:
        # As a draft, a half-deleted release is hidden from readers and cleared by the next writer.
        for release in self.old:
            shutil.rmtree(self.study.draft_release, ignore_errors=True)
            shutil.rmtree(release.rename(self.study.draft_release))


@contextmanager
def plan_prune(study: Study, keep: int) -> Iterator[PrunePlan]:
    """The current release stays, and so do withdrawn ones, as the record of their withdrawal."""
    with open_workspace(study) as workspace:
        releases = [path for path in study.all_releases() if not is_withdrawn(path)]
        old = [path for path in releases[:-keep] if path != current_release(workspace)]
        size = sum(file.stat().st_size for release in old for file in release.iterdir())
        yield PrunePlan(study, old, len(releases) - len(old), size)
