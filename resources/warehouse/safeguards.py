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
OLD_CONSENT = "had a consent list in format 2"  # empty if not
_LIKE_CONSENT = re.compile(r"(?i)consents?(\.(txt|csv|tsv|xlsx|rtf))+")


@dataclass(frozen=True)
class _Recorded:
    key_witness: str | None = None
    had_consent: bool = False
    forgotten_users: int = 0


def _read_recorded(study: Study) -> _Recorded:
    if not is_present(path := study.safeguards_file):
        return _Recorded()
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Recorded)
    except msgspec.MsgspecError:
        raise StudyError(f"{path} is damaged. Restore it from a backup.") from None


def _had_consent(study: Study, warehouse: Warehouse) -> bool:
    pins = warehouse.pins()
    return _read_recorded(study).had_consent or _HAD_CONSENT in pins or bool(pins.get(OLD_CONSENT))


def own_pseudonyms(study: Study, warehouse: Warehouse) -> Pseudonyms:
    """The study's pseudonyms. Refuses a changed key while anything depends on the old one."""
    pseudonyms, recorded = Pseudonyms(study.key()), _read_recorded(study)
    witnesses = {warehouse.pins().get("key_witness")}
    if recorded.forgotten_users or study.all_releases():
        witnesses.add(recorded.key_witness)
    if witnesses - {None, pseudonyms.witness}:
        raise StudyError(
            f"{study.key_file} is not the key that this study was built with. Restore the right "
            f"one from a backup. {START_ANEW}"
        )
    return pseudonyms


def erased(warehouse: Warehouse) -> Forgotten:
    """The warehouse's copy of forgotten.txt, which lists those whose erasure is complete."""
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
    """Whether `uphold` and an erasure would have nothing to do. It writes nothing."""
    if warehouse.pins()["format_version"] != str(FORMAT_VERSION):
        return False
    listed = Forgotten.read(study.forgotten_file, pseudonyms)
    current = _to_record(study, warehouse, pseudonyms, listed)
    return listed == erased(warehouse) and current == _read_recorded(study)


def _to_record(
    study: Study, warehouse: Warehouse, pseudonyms: Pseudonyms, forgotten: Forgotten
) -> _Recorded:
    had_consent = _had_consent(study, warehouse) or study.consent_file.exists()
    return _Recorded(pseudonyms.witness, had_consent, len(forgotten.users))


def uphold(study: Study, warehouse: Warehouse, pseudonyms: Pseudonyms) -> Forgotten:
    """Restore lost entries of forgotten.txt, record the safeguards, and return the forgotten.

    Refuses to go on if the warehouse's copy lacks those entries too.
    """
    listed, recorded = Forgotten.read(study.forgotten_file, pseudonyms), _read_recorded(study)
    forgotten = listed | erased(warehouse)
    # Format 2 kept no copy and no count, only these signs of an erasure.
    has_erased = any(name.startswith("erased ") for name in warehouse.pins()) or any(
        (release / WITHDRAWN).exists() for release in study.all_releases()
    )
    if len(forgotten.users) < recorded.forgotten_users or (has_erased and not forgotten.users):
        raise StudyError(
            f"{study.forgotten_file} is missing or incomplete, and a run would store people who "
            f"were forgotten. Restore it from a backup. {START_ANEW}"
        )
    if forgotten != listed:
        LOG.warning(f"{study.forgotten_file.name} had lost entries, which are now put back.")
    current = _to_record(study, warehouse, pseudonyms, forgotten)
    if forgotten.users and (forgotten != listed or current != recorded):
        forgotten.write(study.forgotten_file, pseudonyms)
    warehouse.pin("key_witness", lambda: pseudonyms.witness)
    if current.had_consent:
        warehouse.pin(_HAD_CONSENT, lambda: "")
    if current != recorded:
        write_whole(study.safeguards_file, json.dumps(asdict(current)), 0o600)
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
        doubt = " Format 2 kept no sure record: if the study never had a list, set that too."
        raise StudyError(
            f"{study.consent_file} is gone, and a run would store people who did not consent. "
            "Put it back or, to admit everyone, set ingest.without_consent = true in study.toml."
            + (doubt if warehouse.pins().get(OLD_CONSENT) else "")
        )
    for path in (*study.folder.glob("*"), *study.raw.glob("*")):
        if _LIKE_CONSENT.fullmatch(path.name):
            raise StudyError(
                f"{path} looks like a consent list, and only {study.consent_file} is read. Save it "
                "there or, to admit everyone, set ingest.without_consent = true in study.toml."
            )
    return False
