"""What protects people must not lapse when a file is lost.

That the study has a key, a consent list and forgotten people is recorded in the warehouse and
again in a file beside it, since either can be deleted or restored alone.
"""

import json
import logging
import re
from dataclasses import asdict, dataclass

import msgspec

from topology_recovery.errors import StudyError
from topology_recovery.files import is_present, write_whole
from topology_recovery.ingest.exclusions import Forgotten
from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.release.manifest import WITHDRAWN
from topology_recovery.resources.warehouse.storage import Warehouse
from topology_recovery.study import FORMAT_VERSION, START_ANEW, Study

LOG = logging.getLogger("topology_recovery")

_HAD_CONSENT = "had a consent list"
_LIKE_CONSENT = re.compile(r"(?i)consents?(\.(txt|csv|tsv|xlsx|rtf))+")


@dataclass(frozen=True)
class _Marks:
    key_witness: str | None = None
    had_consent: bool = False
    forgotten_users: int = 0


def _marks(study: Study) -> _Marks:
    path = study.safeguards_file
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Marks) if is_present(path) else _Marks()
    except msgspec.MsgspecError:
        raise StudyError(f"{path} is damaged. Restore it from a backup.") from None


def _had_consent(study: Study, warehouse: Warehouse) -> bool:
    return _marks(study).had_consent or _HAD_CONSENT in warehouse.pins()


def own_pseudonyms(study: Study, warehouse: Warehouse) -> Pseudonyms:
    """Under the key that the study has always had, as long as anything rests on that key."""
    pseudonyms, marks = Pseudonyms(study.key()), _marks(study)
    recorded = {warehouse.pins().get("key_witness")}
    if marks.forgotten_users or study.all_releases():
        recorded.add(marks.key_witness)
    if recorded - {None, pseudonyms.witness}:
        raise StudyError(
            f"{study.key_file} is not the key that this study was built with. Restore the right "
            f"one from a backup. {START_ANEW}"
        )
    return pseudonyms


def erased(warehouse: Warehouse) -> Forgotten:
    """The warehouse's copy of the list: those whose erasure is complete."""
    rows = warehouse.query("SELECT kind, printf('%016x', hash) AS hash FROM meta.forgotten")
    return Forgotten(*(frozenset(rows.filter(kind=kind)["hash"]) for kind in ("user", "post")))


def record_erased(warehouse: Warehouse, forgotten: Forgotten) -> None:
    with warehouse.transaction():
        warehouse.execute("DELETE FROM meta.forgotten")
        for kind, hashes in (("user", forgotten.users), ("post", forgotten.posts)):
            numbers = [int(digits, 16) for digits in hashes]
            insert = "INSERT INTO meta.forgotten SELECT ?, unnest(?::UBIGINT[])"
            warehouse.execute(insert, [kind, numbers])


def are_upheld(study: Study, warehouse: Warehouse, pseudonyms: Pseudonyms) -> bool:
    """Whether `uphold` and an erasure would have nothing to do. A reader may ask."""
    if warehouse.pins()["format_version"] != str(FORMAT_VERSION):
        return False
    listed = Forgotten.read(study.forgotten_file, pseudonyms)
    now = _marks_now(study, warehouse, pseudonyms, listed)
    return listed == erased(warehouse) and now == _marks(study)


def _marks_now(
    study: Study, warehouse: Warehouse, pseudonyms: Pseudonyms, forgotten: Forgotten
) -> _Marks:
    had_consent = _had_consent(study, warehouse) or study.consent_file.exists()
    return _Marks(pseudonyms.witness, had_consent, len(forgotten.users))


def uphold(study: Study, warehouse: Warehouse, pseudonyms: Pseudonyms) -> Forgotten:
    """Mend forgotten.txt from its copy, or refuse; then record the safeguards. Returns the list."""
    listed, marks = Forgotten.read(study.forgotten_file, pseudonyms), _marks(study)
    forgotten = listed | erased(warehouse)
    # Format 2 kept no copy and no count, only these signs of an erasure.
    has_erased = any(name.startswith("erased ") for name in warehouse.pins()) or any(
        (release / WITHDRAWN).exists() for release in study.all_releases()
    )
    if len(forgotten.users) < max(marks.forgotten_users, has_erased):
        raise StudyError(
            f"{study.forgotten_file} is missing or incomplete, and a run would store people who "
            f"were forgotten. Restore it from a backup. {START_ANEW}"
        )
    if forgotten != listed:
        LOG.warning(f"{study.forgotten_file.name} had lost entries, which are now put back.")
    now = _marks_now(study, warehouse, pseudonyms, forgotten)
    if forgotten.users and (forgotten != listed or now != marks):
        forgotten.write(study.forgotten_file, pseudonyms)
    warehouse.pin("key_witness", lambda: pseudonyms.witness)
    if now.had_consent:
        warehouse.pin(_HAD_CONSENT, str)
    if now != marks:
        write_whole(study.safeguards_file, json.dumps(asdict(now)), 0o600)
    return forgotten


def needs_consent(study: Study, warehouse: Warehouse, is_lifted: bool) -> bool:
    """Whether consent.txt limits the study. Only `ingest.without_consent` ends that."""
    if is_present(study.consent_file):
        if is_lifted:
            raise StudyError(
                "The study has a consent.txt, and ingest.without_consent is set. Remove one."
            )
        return True
    if is_lifted:
        return False
    if _had_consent(study, warehouse):
        raise StudyError(
            f"{study.consent_file} is gone, and a run would store people who did not consent. "
            "Put it back or, to admit everyone, set ingest.without_consent = true in study.toml."
        )
    for path in (*study.folder.glob("*"), *study.raw.glob("*")):
        if _LIKE_CONSENT.fullmatch(path.name):
            raise StudyError(
                f"{path} looks like a consent list, and only {study.consent_file} is read. Save it "
                "there or, to admit everyone, set ingest.without_consent = true in study.toml."
            )
    return False
