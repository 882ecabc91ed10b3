"""The Python API, which `topology_recovery` offers under its own name. See docs/python.md."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import polars as pl

from topology_recovery.errors import StudyError, explaining_machine_faults
from topology_recovery.ingest.frames import author_names, text_cells
from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.progress import showing_progress
from topology_recovery.release import reader
from topology_recovery.release.blocks import Block, Plot, Text
from topology_recovery.release.library import Library
from topology_recovery.study import Study as StudyFolder
from topology_recovery.wording import counted, printable

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Release:
    """The results of one run, which never change. It keeps no file open."""

    def __init__(self, release: reader.Release) -> None:
        self._release = release
        self.folder: Path = release.folder
        self.id: str = release.manifest["release"]
        self.is_synthetic: bool = release.manifest["synthetic"]

    @property
    def tables(self) -> list[str]:
        return sorted(self._release.manifest["tables"])

    @explaining_machine_faults()
    def table(self, name: str) -> pl.DataFrame:
        """For the study's team: it has rows per pseudonym, and no small count is suppressed."""
        with closing(self._release):
            return self._release.table(name)

    @property
    def figures(self) -> list[str]:
        """Those of the report, so none of an analysis that lacks data or is held back."""
        return list(self._plots)

    def figure(self, name: str) -> "Figure":
        """A figure of the report, drawn anew, with the same suppression of small cells."""
        from topology_recovery.release.plots import mark_synthetic

        self._release.require_results()
        if name not in self._plots:
            reasons = [
                b.text
                for b in self._blocks
                if isinstance(b, Text) and b.key.startswith(("missing.", "held-back."))
            ]
            raise StudyError(
                f"The report has no figure {name}. It has: {', '.join(self._plots) or 'none'}."
                + "".join(f"\n  {printable(reason)}" for reason in reasons)
            )
        figure = self._plots[name].draw()
        if self.is_synthetic:
            mark_synthetic(figure)
        return figure

    @cached_property
    def _blocks(self) -> list[Block]:
        with explaining_machine_faults(), closing(self._release):
            return [
                block for section in self._release.report_sections() for block in section.blocks
            ]

    @property
    def _plots(self) -> dict[str, Plot]:
        return {b.key.removeprefix("plot."): b for b in self._blocks if isinstance(b, Plot)}

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        manifest = self._release.manifest
        if withdrawal := self._release.withdrawal:
            return f"<{withdrawal}>"
        filled = sum(table["rows"] > 0 for table in manifest["tables"].values())
        return (
            f"<Release {self.id}{' of SYNTHETIC data' if self.is_synthetic else ''}, made "
            f"{manifest['created_at']}: {filled} of {len(self.tables)} tables have rows. "
            f"Report: {self.folder / 'report.html'}>"
        )


class Study:
    """A study's folder. The CLI, the Dagster UI and Python can take turns on it."""

    def __init__(self, study: StudyFolder) -> None:
        self._study = study
        self.folder: Path = study.folder

    @overload
    def run(self, select: None = None, *, accept_loss: bool = False) -> Release: ...
    @overload
    def run(self, select: Sequence[str], *, accept_loss: bool = False) -> Release | None: ...

    def run(
        self, select: Sequence[str] | None = None, *, accept_loss: bool = False
    ) -> Release | None:
        """Bring the study up to date, show progress and notes, and return its release.

        With `select`, only those assets and what they need are computed, and there is no release
        unless "release" is among them. `accept_loss` confirms that posts were removed on purpose.
        """
        from topology_recovery.operations.run import refresh

        # Within a notebook's event loop, Dagster cannot run the clean-up of its own, unused one.
        warnings.filterwarnings("ignore", "coroutine '.*shutdown_asyncgens'", RuntimeWarning)
        names = [select] if isinstance(select, str) else [] if select is None else list(select)
        with showing_progress(), explaining_machine_faults():
            summary = refresh(self._study, names, accept_loss)
        print(summary, flush=True)
        return open_release(summary.release) if summary.release else None

    def latest_release(self) -> Release:
        """The newest that has not been withdrawn. Nothing is run, so it may be out of date."""
        return open_release(self.folder)

    @explaining_machine_faults()
    def pseudonyms(self, usernames: Iterable[str | int]) -> list[str]:
        """Each name's `user_id` in this study's tables, in order, whether or not they posted."""
        from topology_recovery.resources.workspace import view_workspace

        names = author_names([usernames] if isinstance(usernames, str | int) else usernames)
        if self._study.warehouse.exists():  # which tells whether the key is still the study's own
            return list(map(view_workspace(self._study).pseudonyms.of, names))
        self._study.prepare()
        return list(map(Pseudonyms(self._study.key()).of, names))

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        releases = self._study.all_releases()
        latest = f", the latest {releases[-1].name}" if releases else ""
        return f"<Study {self.folder}: {counted(len(releases), 'release')}{latest}>"


def create_study(
    folder: PathLike[str] | str,
    posts: "pd.DataFrame | pl.DataFrame | pl.LazyFrame | None" = None,
    settings: Mapping[str, Any] | None = None,
    *,
    replace_posts: bool = False,
) -> Study:
    """Create a study, or update the one that is there.

    `posts` has the columns that a file would have, and is saved in raw/. A later frame must
    hold every row of the saved one, unless `replace_posts` is set. `settings` has the shape of
    study.toml, and replaces that of an earlier call. What is left out stays as it is.
    """
    from topology_recovery.operations.create import create_or_update

    if not isinstance(folder, str | PathLike) or not isinstance(settings, Mapping | None):
        raise StudyError(
            'Call it as create_study("folder", posts=frame, settings={"section": {}}).'
        )
    with showing_progress(), explaining_machine_faults():
        cells = None if posts is None else text_cells(posts)
        return Study(create_or_update(Path(folder), cells, settings, replace_posts))


@explaining_machine_faults()
def open_study(folder: PathLike[str] | str) -> Study:
    return Study(StudyFolder.open(Path(folder)))


@explaining_machine_faults()
def open_release(folder: PathLike[str] | str) -> Release:
    """A release's folder, wherever it was copied; or a study, for its latest release."""
    return Release(Library.open(Path(folder).expanduser()).latest())
