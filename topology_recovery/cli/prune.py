"""Deleting old releases."""

import shutil

from topology_recovery.assets.release import current_release
from topology_recovery.cli.asking import confirm
from topology_recovery.release.reader import is_withdrawn
from topology_recovery.resources.workspace import open_workspace
from topology_recovery.study import Study


def prune(study: Study, keep: int, yes: bool) -> None:
    """The current release stays, and so do withdrawn ones, as the record of their withdrawal."""
    with open_workspace(study) as workspace:
        whole = [path for path in study.all_releases() if not is_withdrawn(path)]
        if not (old := [path for path in whole[:-keep] if path != current_release(workspace)]):
            print(f"There is nothing to prune. Releases: {len(whole)}.")
            return
        size = sum(file.stat().st_size for release in old for file in release.iterdir())
        print(f"This deletes {', '.join(path.name for path in old)} ({size / 1e6:,.1f} MB).")
        confirm("Delete them? Their numbers can no longer be traced.", yes)
        # As a draft, a half-deleted release is hidden from readers and cleared by the next writer.
        draft = study.draft_release
        for release in old:
            shutil.rmtree(draft, ignore_errors=True)
            shutil.rmtree(release.rename(draft))
        print(f"Releases deleted: {len(old)}.")
