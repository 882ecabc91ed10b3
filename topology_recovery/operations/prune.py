"""Deleting old releases."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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


def _can_be_pruned(release: Path) -> bool:
    """A link leads to someone's archive, and a copy can have a name that looks like an id."""
    if release.is_symlink() or is_withdrawn(release):
        return False
    with suppress(FileNotFoundError, ValueError, KeyError):  # a damaged one can go
        return bool(json.loads((release / "manifest.json").read_bytes())["release"] == release.name)
    return True


@contextmanager
def plan_prune(study: Study, keep: int) -> Iterator[PrunePlan]:
    """The current release stays, and so do withdrawn ones, as the record of their withdrawal."""
    with open_workspace(study) as workspace:
        releases = [path for path in study.all_releases() if _can_be_pruned(path)]
        old = [path for path in releases[:-keep] if path != current_release(workspace)]
        size = sum(file.stat().st_size for release in old for file in release.iterdir())
        yield PrunePlan(study, old, len(releases) - len(old), size)
