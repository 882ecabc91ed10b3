"""Whether a study of format 2, which kept no record of it, was last read under a consent list."""

from contextlib import suppress
from itertools import chain, combinations, islice, product

from topology_recovery.digests import digest
from topology_recovery.errors import StudyError
from topology_recovery.ingest.exclusions import Forgotten
from topology_recovery.ingest.folder import stamps
from topology_recovery.ingest.name_lists import NameList
from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.resources.warehouse.checksums import stored_stamps
from topology_recovery.resources.warehouse.storage import Warehouse
from topology_recovery.settings import Ingest
from topology_recovery.study import Study
from topology_recovery.versions import is_digest

MOST_TRIALS = 1024  # of who may have been forgotten since the last run, fewest first


def was_limited(study: Study, warehouse: Warehouse, pseudonyms: Pseudonyms, ingest: Ingest) -> bool:
    """True unless the study shows otherwise. Ask before a run replaces the files' stamps.

    Its record has one digest of the stamps, the rules, the bots, the consenting and the forgotten.
    So that is made again without a consent list, also as it was before a last edit or any `forget`.
    """
    record = warehouse.records().get("source_files")
    if not (record and is_digest(record.lineage["code"]) and "software" in record.lineage):
        return False  # it is of format 3, or of format 1, which had no consent list
    if study.consent_file.exists():
        return True
    if len(warehouse.query("SELECT 1 FROM cache.file_posts WHERE user_id IS NULL LIMIT 1")):
        return False  # a consent list admits no deleted account
    users = Forgotten.read(study.forgotten_file, pseudonyms).users
    rules = [rule.model_dump(exclude_unset=True) for rule in ingest.files]
    since = chain.from_iterable(combinations(users, count) for count in range(len(users) + 1))
    possible = product(
        _possible_stamps(study, warehouse),
        (rules[:count] for count in range(len(rules) + 1)),
        (None, [], NameList.read(study.bots_file, pseudonyms).users),
        ((), *map(users.difference, islice(since, MOST_TRIALS))),
    )
    return not any(
        digest([files, own_rules, bots, None, sorted(forgotten)]) == record.lineage["files"]
        for files, own_rules, bots, forgotten in possible
    )


def _possible_stamps(study: Study, warehouse: Warehouse) -> list[dict[str, str]]:
    """A failed run has added to the stored stamps, and `forget` has taken from them."""
    stored, read = (
        stored_stamps(warehouse),
        warehouse.query("SELECT file FROM source_files")["file"],
    )
    present = {}
    with suppress(StudyError, OSError):  # for the run to report
        present = {name: stamp.rpartition(" ")[0] for name, stamp in stamps(study.raw).items()}
    return [{name: stored.get(name, "") for name in read}, stored, present]
