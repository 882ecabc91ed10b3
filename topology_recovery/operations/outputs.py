"""Where a command may write: never among a study's inputs, and never ready to be committed."""

from pathlib import Path

from topology_recovery.errors import StudyError
from topology_recovery.settings_file import load_settings
from topology_recovery.study import Study
from topology_recovery.version_control import keep_out_of_git


def studies_above(path: Path) -> set[Study]:
    folders = {*path.absolute().parents, *path.resolve().parents}
    return {study for study in map(Study, folders) if study.settings_file.is_file()}


def require_outside_inputs(output: Path, source: Path) -> None:
    """Refuse a place that a study reads or publishes, be it the source's study or the output's."""
    for study in studies_above(source) | studies_above(output):
        if any(map(output.resolve().is_relative_to, _protected_paths(study))):
            raise StudyError(
                f"{output} is among the inputs or releases of the study {study.folder}. "
                "Write to another place."
            )


def _protected_paths(study: Study) -> set[Path]:
    """A study's inputs and releases, with the target of every link among them."""
    named = map(study.locate, load_settings(study.settings_file).private_files())
    lists = (study.consent_file, study.bots_file, study.deleted_accounts_file, study.phrases_file)
    own = (study.raw, study.releases, study.ratings_file, study.forgotten_file, study.key_file)
    protected, waiting = set[Path](), [*own, *lists, *named]
    while waiting:
        if (path := waiting.pop().resolve()) not in protected:
            protected.add(path)
            waiting += filter(Path.is_symlink, path.rglob("*"))
    return protected


def keep_private(output: Path) -> None:
    """Add it to the .gitignore of each study that it lies in."""
    for study in studies_above(real := output.resolve()):
        keep_out_of_git(study.folder, [real.relative_to(study.folder).as_posix()])
