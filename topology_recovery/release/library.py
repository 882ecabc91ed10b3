"""Finding releases: those of a study, or one that was copied out of it."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from topology_recovery.errors import StudyError
from topology_recovery.release.reader import Release, is_release, is_withdrawn
from topology_recovery.study import Study
from topology_recovery.wording import command

LOG = logging.getLogger("topology_recovery")


def _no_release(study: Study) -> StudyError:
    return StudyError(f"The study has no release yet. Run `{command('run', study.folder)}`.")


def open_release(folder: Path) -> Release:
    """A release's folder, or a study for its latest release, even if that was withdrawn."""
    if is_release(folder):
        return Release(folder)
    if not (study := Study(folder)).settings_file.is_file():
        raise StudyError(
            f"{folder} is neither a release nor a study. Name a folder with a manifest.json, "
            "such as one in a study's releases/."
        )
    if not (releases := study.all_releases()):
        raise _no_release(study)
    return Release(releases[-1])


@dataclass
class Library:
    """Releases are listed anew each time, so a refresh or a withdrawal shows without a restart."""

    folder: Path
    study: Study | None
    _opened: dict[str, Release] = field(default_factory=dict)

    @classmethod
    def open(cls, folder: Path) -> "Library":
        if is_release(folder):
            library = cls(folder.resolve(), None)
        else:
            study = Study.open(folder)
            library = cls(study.folder, study)
        library.readable()  # raises if no release can be read
        if withdrawn := [p.name for p in library.all_folders() if is_withdrawn(p)]:
            LOG.warning(f"Passing over what was withdrawn: {', '.join(withdrawn)}.")
        return library

    def all_folders(self) -> list[Path]:
        """Newest first, the withdrawn included."""
        if self.study:
            return self.study.all_releases()[::-1]
        return [self.folder] if self.folder.is_dir() else []

    def folders(self) -> dict[str, Path]:
        """Newest first, without the withdrawn. Closes those that were withdrawn or pruned."""
        folders = {path.name: path for path in self.all_folders() if not is_withdrawn(path)}
        for name in self._opened.keys() - folders.keys():
            with suppress(KeyError):  # another request came first
                self._opened.pop(name).close()
        return folders

    def release(self, name: str) -> Release:
        if not (folder := self.folders().get(name)):
            for withdrawn in (path for path in self.all_folders() if path.name == name):
                Release(withdrawn).require_results()
            raise StudyError(f"There is no release {name} here, or no longer. Choose another.")
        release = self._opened.get(name) or Release(folder)
        release.require_results()
        return self._opened.setdefault(name, release)

    def latest(self) -> Release:
        if names := [*self.folders()] or [path.name for path in self.all_folders()]:
            return self.release(names[0])
        if self.study:
            raise _no_release(self.study)
        raise StudyError(f"The release {self.folder} is gone.")

    def readable(self) -> dict[str, Release]:
        """Newest first. A damaged release must not keep the others from being listed."""
        releases = {}
        for name in self.folders():
            with suppress(StudyError):
                releases[name] = self.release(name)
        if not releases:
            self.latest()  # raises the reason
        return releases

    @property
    def notes_file(self) -> Path:
        """The explorer's notes. Without a study they lie beside the release, which is immutable."""
        beside = self.folder.with_name(f".{self.folder.name}.notes.json")
        return self.study.notes_file if self.study else beside
