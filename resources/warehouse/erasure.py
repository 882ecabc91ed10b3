"""Erasing the people in forgotten.txt from everything that the study stores.

That file is written first, and every writer checks it. So an erasure that was killed, or a
warehouse restored from before one, is finished by the next command.
"""

import io
import shutil
from collections.abc import Collection
from pathlib import Path

import polars as pl

from topology_recovery.files import is_present, write_whole
from topology_recovery.ingest.exclusions import Exclusions, Forgotten
from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.notes import forget_in_notes
from topology_recovery.resources.orchestration.run_history import erase_from_history
from topology_recovery.resources.tracking.store import Tracking
from topology_recovery.resources.warehouse.row_erasure import erase_rows, rows_of
from topology_recovery.resources.warehouse.safeguards import erased
from topology_recovery.resources.warehouse.storage import Warehouse
from topology_recovery.resources.warehouse.withdrawal import releases_holding, withdraw
from topology_recovery.spreadsheets import write_csv
from topology_recovery.study import Study
from topology_recovery.validation.annotation import RATING_COLUMNS, rated_users, read_ratings


def erase(study: Study, warehouse: Warehouse, pseudonyms: Pseudonyms, forgotten: Forgotten) -> None:
    """Safe to repeat after a kill: no step removes the signs that the later steps are still due."""
    users = sorted(forgotten.users)
    releases: list[Path] = []
    was_analysed = False
    if forgotten.users != erased(warehouse).users:  # else only later posts of theirs are new
        shutil.rmtree(study.draft_release, ignore_errors=True)
        releases = releases_holding(study, users)
        if was_analysed := bool(releases or rows_of(warehouse, users)):
            Tracking(study, 0).delete_models()
        _drop_ratings(study, pseudonyms, users)
        for path in notes_files(study):
            forget_in_notes(path, pseudonyms, users)
        erase_from_history(study, pseudonyms, users)
    with warehouse.transaction():
        erase_rows(warehouse, Exclusions(pseudonyms, forgotten), was_analysed)
    for release in releases:
        withdraw(release, users)
    warehouse.rewrite()


def notes_files(study: Study) -> list[Path]:
    """The study's notes, and those written while one of its releases was explored alone."""
    return [p for p in (study.notes_file, *study.releases.rglob(".*.notes.json")) if p.exists()]


def store_ratings(path: Path, ratings: pl.DataFrame) -> None:
    write_csv(stream := io.StringIO(), [RATING_COLUMNS, *ratings.rows()])
    write_whole(path, stream.getvalue(), 0o600)


def _drop_ratings(study: Study, pseudonyms: Pseudonyms, users: Collection[str]) -> None:
    if is_present(path := study.ratings_file):
        ratings = read_ratings(path)
        theirs = rated_users(ratings, users, pseudonyms).drop_nulls("user_id")
        store_ratings(path, ratings.join(theirs, "sequence", "anti", maintain_order="left"))
