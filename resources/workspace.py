"""A study opened for writing: its lease, its settings for this run, and its warehouse."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

from filelock import BaseFileLock, FileLock, Timeout

from topology_recovery.files import is_present
from topology_recovery.ingest.exclusions import Forgotten
from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.resources.orchestration.daemon_settings import require_valid_schedule
from topology_recovery.resources.orchestration.liveness import is_held
from topology_recovery.resources.warehouse.database import stored_format
from topology_recovery.resources.warehouse.erasure import erase
from topology_recovery.resources.warehouse.old_consent import was_limited
from topology_recovery.resources.warehouse.safeguards import (
    OLD_CONSENT,
    are_upheld,
    erased,
    own_pseudonyms,
    record_erased,
    uphold,
)
from topology_recovery.resources.warehouse.storage import Warehouse
from topology_recovery.resources.warehouse.tables import Record, Staged
from topology_recovery.settings import Settings
from topology_recovery.settings_file import dotted_keys, load_settings
from topology_recovery.study import Study
from topology_recovery.version_control import keep_out_of_git

LOG = logging.getLogger("topology_recovery")
T = TypeVar("T")


@dataclass
class Workspace:
    study: Study
    settings: Settings
    warehouse: Warehouse
    pseudonyms: Pseudonyms
    records: dict[str, Record]
    accepts_loss: bool = False  # the user has confirmed that much of the input may be gone
    overridden: Sequence[str] = ()  # the settings that this run does not take from study.toml
    _answers: dict[object, Any] = field(default_factory=dict)

    def once(self, probe: Callable[["Workspace"], T]) -> T:
        """A probe's first answer, so that a file dropped in mid-run waits for the next run."""
        if probe not in self._answers:
            self._answers[probe] = probe(self)
        answer: T = self._answers[probe]
        return answer

    def setting(self, key: str) -> Any:
        """By its dotted key."""
        return attrgetter(key)(self.settings)

    @property
    def is_synthetic(self) -> bool:
        """The generator marks its records, so no copy of its files can pass for real data."""
        sources = self.records.get("source_files")
        return self.settings.study.synthetic or bool(sources and sources.facts.get("synthetic"))

    @property
    def forgotten(self) -> Forgotten:
        return Forgotten.read(self.study.forgotten_file, self.pseudonyms)

    @property
    def is_upheld(self) -> bool:
        """Whether the safeguards are recorded, and every erasure is complete."""
        return are_upheld(self.study, self.warehouse, self.pseudonyms)

    def uphold_safeguards(self) -> None:
        """Check them, and finish any erasure that forgotten.txt asks for."""
        with self.warehouse.connect():
            forgotten = uphold(self.study, self.warehouse, self.pseudonyms)
            is_done = forgotten == erased(self.warehouse)
        if not is_done:
            erase(self.study, self.warehouse, self.pseudonyms, forgotten)
            record_erased(self.warehouse, forgotten)
            self.records = self.warehouse.records()

    def forget(self, more: Forgotten) -> None:
        """The list is written first, so that the next command finishes what a kill cuts short."""
        (self.forgotten | more).write(self.study.forgotten_file, self.pseudonyms)
        self.uphold_safeguards()

    def discard_fits(self) -> None:
        """Drop every fit, those of other settings too, so that the next run fits again."""
        with self.warehouse.transaction() as connection:
            fitted = connection.execute("DELETE FROM meta.fits RETURNING asset").fetchall()
            self.warehouse.outdate({asset for (asset,) in fitted}, "a refit was asked for")
        self.records = self.warehouse.records()

    def commit(self, staged: Staged) -> None:
        self.warehouse.commit(staged)
        self.records[staged.record.asset] = staged.record


def _lease(study: Study) -> BaseFileLock:
    """An OS file lock, so a killed run frees it."""
    return FileLock(study.folder / ".writer.lock", is_singleton=True)


def is_being_written(study: Study) -> bool:
    return is_held(Path(_lease(study).lock_file))


def _workspace(study: Study, warehouse: Warehouse, settings: Settings) -> Workspace:
    require_valid_schedule(study, settings.operations.schedule)
    with warehouse.connect() as connection:
        stored_format(connection)
        pseudonyms = own_pseudonyms(study, warehouse)
        return Workspace(study, settings, warehouse, pseudonyms, warehouse.records())


def _named_private_files(study: Study, settings: Settings) -> list[str]:
    """Those in the folder that the settings name, and study.toml if it may hold a username."""
    names = list(settings.private_files())
    if settings.ingest.files:
        names.append(study.settings_file.name)
    paths = (Path(os.path.normpath(study.locate(name))) for name in names)
    return [p.relative_to(study.folder).as_posix() for p in paths if study.folder in p.parents]


@contextmanager
def open_workspace(
    study: Study, overrides: Mapping[str, Any] | None = None, accept_loss: bool = False
) -> Iterator[Workspace]:
    """Wait for the writer lease, and finish whatever a killed command left undone."""
    load_settings(study.settings_file, overrides)  # a mistake should not wait its turn
    lease = _lease(study)
    try:
        lease.acquire(timeout=0)
    except Timeout:
        LOG.info("Another run is writing to this study. Waiting for it to finish.")
        lease.acquire()
    try:
        study.prepare()
        study.key()  # without it, not even an empty warehouse should be made
        is_present(study.warehouse)  # a link to an unmounted disk must not get a new, empty one
        warehouse = Warehouse(study.warehouse)
        warehouse.prepare()
        workspace = _workspace(study, warehouse, load_settings(study.settings_file, overrides))
        workspace.accepts_loss, workspace.overridden = accept_loss, dotted_keys(overrides or {})
        study.key_file.chmod(0o600)
        keep_out_of_git(study.folder, _named_private_files(study, workspace.settings))
        basis = (study, warehouse, workspace.pseudonyms, workspace.settings.ingest)
        warehouse.pin(OLD_CONSENT, lambda: "yes" if was_limited(*basis) else "")
        workspace.uphold_safeguards()
        yield workspace
    finally:
        lease.release()


def view_workspace(study: Study) -> Workspace:
    """To look without waiting for a run, and without importing Dagster."""
    if not study.warehouse.exists():
        with open_workspace(study):
            pass
    warehouse = Warehouse(study.warehouse, read_only=True)
    return _workspace(study, warehouse, load_settings(study.settings_file))
