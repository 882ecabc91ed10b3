"""Opening releases: those of a study, or one alone."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from topology_recovery.errors import StudyError
from topology_recovery.explorer.release import Release, is_release, is_withdrawn
from topology_recovery.resources.database import open_read_only
from topology_recovery.study import Study
from topology_recovery.wording import command

LOG = logging.getLogger("topology_recovery")


def no_release(study: Study) -> StudyError:
    return StudyError(f"The study has no release yet. Run `{command('run', study.folder)}`.")


@dataclass
class Library:
    """Releases are listed anew each time, so a refresh or a withdrawal shows without a restart."""

    folder: Path
    study: Study | None
    show_text: bool = False
    _open: dict[str, Release] = field(default_factory=dict)

    @classmethod
    def open(cls, folder: Path, show_text: bool = False) -> "Library":
        if is_release(folder):
            library = cls(folder.resolve(), None)
        else:
            study = Study.open(folder)
            library = cls(study.folder, study, show_text)
        if show_text and not (library.study and library.study.warehouse.exists()):
            raise StudyError("--show-text needs the private study. A release holds no text.")
        library.readable()
        if withdrawn := [p.name for p in library.all_folders() if is_withdrawn(p)]:
            LOG.warning(f"Passing over what was withdrawn: {', '.join(withdrawn)}.")
        return library

    def all_folders(self) -> list[Path]:
        """Newest first, the withdrawn included."""
        if self.study:
            return self.study.all_releases()[::-1]
        return [self.folder] if self.folder.is_dir() else []

    def folders(self) -> dict[str, Path]:
        """Those with results, newest first. Any other that is open is closed."""
        found = {path.name: path for path in self.all_folders() if not is_withdrawn(path)}
        for name in self._open.keys() - found.keys():
            with suppress(KeyError):  # another request came first
                self._open.pop(name).close()
        return found

    def release(self, name: str) -> Release:
        if not (folder := self.folders().get(name)):
            for withdrawn in (path for path in self.all_folders() if path.name == name):
                Release(withdrawn).require_results()
            raise StudyError(f"There is no release {name} here, or no longer. Choose another.")
        release = self._open.get(name) or Release(folder)
        release.require_results()
        return self._open.setdefault(name, release)

    def latest(self) -> Release:
        if names := [*self.folders()] or [path.name for path in self.all_folders()]:
            return self.release(names[0])
        if self.study:
            raise no_release(self.study)
        raise StudyError(f"The release {self.folder} is gone.")

    def readable(self) -> dict[str, Release]:
        """Newest first. A damaged release must not keep the others from being listed."""
        found = {}
        for name in self.folders():
            with suppress(StudyError):
                found[name] = self.release(name)
        if not found:
            self.latest()  # says why
        return found

    @property
    def notes_file(self) -> Path:
        """Beside a lone release, never in it."""
        beside = self.folder.with_name(f".{self.folder.name}.notes.json")
        return self.study.notes_file if self.study else beside

    def posts(self, user_id: str) -> pl.DataFrame:
        """A user's latest posts, oldest first, from the private warehouse."""
        if not (self.show_text and self.study):
            raise StudyError("Posts show only when the explorer is started with --show-text.")
        with open_read_only(self.study.warehouse) as warehouse:
            return warehouse.sql(
                """FROM (SELECT epoch(created_at - min(created_at) OVER ()) / 86400 AS day,
                                community, model_text(text) AS text FROM raw_posts
                         WHERE user_id = ? AND text NOT NULL ORDER BY day DESC LIMIT 1000)
                   ORDER BY day""",
                params=[user_id],
            ).pl()
