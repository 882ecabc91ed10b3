"""A study opened for writing: its lease, its settings for this run, and its warehouse."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from topology_recovery.errors import StudyError
from topology_recovery.ingest.pseudonyms import Pseudonyms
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

    @property
    def is_synthetic(self) -> bool:
        """The generator marks its records, so no copy of its files can pass for real data."""
        sources = self.records.get("source_files")
        return self.settings.study.synthetic or bool(sources and sources.facts.get("synthetic"))

    def discard_fits(self) -> None:
        """Mark every fit and its asset out of date, so that the next run fits it again."""
        with self.warehouse.transaction() as connection:
            connection.execute("UPDATE meta.fits SET basis = 'refit'")
            connection.execute(
                """UPDATE meta.assets
                   SET record = json_merge_patch(record, '{"fingerprint": "refit"}')
                   WHERE asset IN (SELECT asset FROM meta.fits)"""
            )
        self.records = self.warehouse.records()

    def commit(self, staged: Staged) -> None:
        self.warehouse.commit(staged)
        self.records[staged.record.asset] = staged.record


@contextmanager
def open_workspace(study: Study, overrides: Mapping[str, Any] | None = None) -> Iterator[Workspace]:
    """Wait for the writer lease. It is an OS file lock, so a killed run frees it."""
    load_settings(study.settings_file, overrides)  # a mistake should not wait its turn
    lease = FileLock(study.folder / ".writer.lock", is_singleton=True)
    try:
        lease.acquire(timeout=0)
    except Timeout:
        LOG.info("Another run is writing to this study. Waiting for it to finish.")
        lease.acquire()
    try:
        study.prepare()
        pseudonyms = Pseudonyms(study.key())
        warehouse = Warehouse(study.warehouse)
        warehouse.prepare()
        with warehouse.connect():
            witness = pseudonyms.of("")
            if warehouse.pin("key_witness", lambda: witness) != witness:
                raise StudyError(
                    f"{study.key_file} is not the key that this warehouse was built with. "
                    "Restore the right one from a backup."
                )
            records = warehouse.records()
        settings = load_settings(study.settings_file, overrides)
        yield Workspace(study, settings, warehouse, pseudonyms, records)
    finally:
        lease.release()
