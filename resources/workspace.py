"""A study opened for writing: its lease, its settings for this run, and its warehouse."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, TypeVar

from filelock import BaseFileLock, FileLock, Timeout

from topology_recovery.errors import StudyError
from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.resources.database import stored_format
from topology_recovery.resources.erasure import finish_erasure
from topology_recovery.resources.liveness import is_held
from topology_recovery.resources.tables import Record, Staged
from topology_recovery.resources.warehouse import Warehouse
from topology_recovery.settings import Settings
from topology_recovery.settings_file import load_settings
from topology_recovery.study import Study

LOG = logging.getLogger("topology_recovery")
T = TypeVar("T")


@dataclass
class Workspace:
    study: Study
    settings: Settings
    warehouse: Warehouse
    pseudonyms: Pseudonyms
    records: dict[str, Record]
    _seen: dict[object, Any] = field(default_factory=dict)

    def once(self, look: Callable[["Workspace"], T]) -> T:
        """Look at the outside world once, so that a file dropped in mid-run waits for the next."""
        if look not in self._seen:
            self._seen[look] = look(self)
        seen: T = self._seen[look]
        return seen

    def setting(self, key: str) -> Any:
        """By its dotted key."""
        return attrgetter(key)(self.settings)

    @property
    def is_synthetic(self) -> bool:
        """The generator marks its records, so no copy of its files can pass for real data."""
        sources = self.records.get("source_files")
        return self.settings.study.synthetic or bool(sources and sources.facts.get("synthetic"))

    def discard_fits(self) -> None:
        """Mark every fit and its asset out of date, so that the next run fits it again."""
        with self.warehouse.transaction() as connection:
            query = "UPDATE meta.fits SET basis = 'refit', frozen = false RETURNING asset"
            fitted = [asset for (asset,) in connection.execute(query).fetchall()]
            self.warehouse.outdate(fitted, "a refit was asked for")
        self.records = self.warehouse.records()

    def commit(self, staged: Staged) -> None:
        self.warehouse.commit(staged)
        self.records[staged.record.asset] = staged.record


def _lease(study: Study) -> BaseFileLock:
    """An OS file lock, so a killed run frees it."""
    return FileLock(study.folder / ".writer.lock", is_singleton=True)


def is_being_written(study: Study) -> bool:
    return is_held(_lease(study))


def _workspace(study: Study, warehouse: Warehouse, settings: Settings) -> Workspace:
    with warehouse.connect() as connection:
        stored_format(connection)
        pseudonyms = Pseudonyms(study.key())
        witness = pseudonyms.of("")
        if warehouse.pin("key_witness", lambda: witness) != witness:
            raise StudyError(
                f"{study.key_file} is not the key that this warehouse was built with. "
                "Restore the right one from a backup."
            )
        return Workspace(study, settings, warehouse, pseudonyms, warehouse.records())


@contextmanager
def open_workspace(study: Study, overrides: Mapping[str, Any] | None = None) -> Iterator[Workspace]:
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
        warehouse = Warehouse(study.warehouse)
        warehouse.prepare()
        workspace = _workspace(study, warehouse, load_settings(study.settings_file, overrides))
        study.key_file.chmod(0o600)
        if finish_erasure(study, warehouse, workspace.pseudonyms):
            workspace.records = warehouse.records()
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
