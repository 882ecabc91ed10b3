"""What the daemon needs of a study's settings, even while they hold a mistake."""

import tomllib
from contextlib import suppress

from topology_recovery.digests import digest
from topology_recovery.errors import StudyError
from topology_recovery.files import write_whole
from topology_recovery.settings import Operations
from topology_recovery.settings_file import load_settings
from topology_recovery.study import Study


def require_valid_schedule(study: Study, line: str) -> None:
    """Cron has many dialects, so only Dagster can say. The default spares importing it."""
    if line == Operations().schedule:
        return
    import dagster as dg

    try:
        dg.ScheduleDefinition("trial", cron_schedule=line, job_name="trial")
    except dg.DagsterInvalidDefinitionError:
        raise StudyError(
            f"Please correct {study.settings_file}:\n  operations.schedule: Dagster cannot follow "
            f'"{line}". Write minute, hour, day, month and weekday, as in "0 3 5 * *".'
        ) from None


def daemon_settings(study: Study) -> Operations:
    """`[operations]` as it is or, if that cannot be read, as it last was.

    The daemon must go on, so that a run fails on the mistake and its notice is sent.
    """
    last_good = study.dagster_home / "operations.json"
    try:
        written = tomllib.loads(study.settings_file.read_text("utf-8-sig"))
        operations = Operations.model_validate(written.get("operations", {}))
        require_valid_schedule(study, operations.schedule)
    except (OSError, ValueError, StudyError):
        with suppress(OSError, ValueError):
            return Operations.model_validate_json(last_good.read_bytes())
        return Operations()
    with suppress(OSError):  # a reviewer's copy may be read-only
        if not last_good.exists() or last_good.read_text("utf-8") != operations.model_dump_json():
            write_whole(last_good, operations.model_dump_json())
    return operations


def correctable_state(study: Study) -> str:
    """Changes when the user edits the settings, or a file beside them that a run reads."""
    paths = [study.settings_file, study.key_file, study.consent_file, study.forgotten_file]
    paths += [study.bots_file, study.deleted_accounts_file, study.folder / "phrases.txt"]
    with suppress(StudyError):
        paths += map(study.locate, load_settings(study.settings_file).private_files())
    return digest([path.exists() and (path.stat().st_size, path.stat().st_mtime) for path in paths])
