"""A study's folder: where everything lives, and how a new one is made."""

import os
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from topology_recovery.errors import StudyError
from topology_recovery.files import is_present, write_whole
from topology_recovery.paths import require_usable_path
from topology_recovery.version_control import keep_out_of_git
from topology_recovery.wording import command

FORMAT_VERSION = 3
STUDY_VARIABLE = "TOPOLOGY_RECOVERY_STUDY"
BUILT_IN_PHRASES = Path(__file__).parent / "validation" / "phrases.txt"

DAGSTER_YAML = """\
telemetry:
  enabled: false
nux:  # the newsletter dialog
  enabled: false
python_logs:
  managed_python_loggers: [topology_recovery]
  python_log_level: INFO
"""

_RELEASE_ID = re.compile(r"\d{4,}-[0-9a-f]{8}")
_PRIVATE = (
    "raw", "releases", "dagster", "mlflow", "secret.key", "forgotten.txt", "consent.txt",
    "bots.txt", "deleted_accounts.txt", "imported_ratings.csv", "notes.json", ".safeguards.json",
    ".reports.json", "warehouse.duckdb", "warehouse.duckdb.wal", "warehouse.duckdb.tmp",
    "warehouse.new", "warehouse.new.wal", ".key.lock", ".writer.lock", ".notes.json.lock",
)  # fmt: skip
START_ANEW = (
    "Without a backup, `init` a new study, `forget` there everyone who was forgotten here before "
    "its first run, and delete this one with its releases."
)


@dataclass(frozen=True)
class Study:
    """Nothing in the folder refers to its location, so it can be moved or restored."""

    folder: Path

    @classmethod
    def open(cls, folder: Path | str) -> "Study":
        study = cls(Path(folder).expanduser().resolve())
        if not study.settings_file.is_file():
            raise StudyError(
                f"{folder} is not a study: it has no study.toml. "
                f"Create one with `{command('init', folder)}`."
            )
        return study

    @classmethod
    def create(cls, folder: Path | str, settings: Mapping[str, Any] | None = None) -> "Study":
        from topology_recovery.settings_file import render_settings

        study = cls(Path(folder).expanduser().resolve())
        if study.settings_file.exists():
            raise StudyError(f"{folder} is already a study. Edit its study.toml, or use another.")
        text = render_settings(settings or {})
        study.prepare()
        _write_new(study.folder / "phrases.txt", BUILT_IN_PHRASES.read_text(encoding="utf-8"))
        _write_new(study.settings_file, text)
        return study

    def prepare(self) -> None:
        """Make whatever a folder with only a `study.toml` still lacks."""
        from filelock import FileLock

        require_usable_path(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        keep_out_of_git(self.folder, _PRIVATE)
        self.raw.mkdir(0o770, exist_ok=True)
        self.dagster_home.mkdir(exist_ok=True)
        self.dagster_home.chmod(0o700)  # its messages name files, and a name can hold a username
        _write_new(self.dagster_home / "dagster.yaml", DAGSTER_YAML)
        # Under a new key, the forgotten would be back and earlier releases could not be searched.
        under_the_key = (self.key_file, self.warehouse, self.forgotten_file, *self.all_releases())
        if not any(map(os.path.lexists, under_the_key)):
            with FileLock(self.folder / ".key.lock"):  # two first runs must agree on one key
                _write_new(self.key_file, secrets.token_hex(32) + "\n", mode=0o600)

    def key(self) -> bytes:
        try:
            if key := bytes.fromhex(self.key_file.read_text()):
                return key
        except (FileNotFoundError, ValueError):
            pass
        raise StudyError(
            f"{self.key_file} is missing or damaged, and the study's pseudonyms, releases and "
            f"forgotten people depend on it. Restore it from a backup. {START_ANEW}"
        )

    @property
    def settings_file(self) -> Path:
        return self.folder / "study.toml"

    @property
    def raw(self) -> Path:
        return self.folder / "raw"

    @property
    def warehouse(self) -> Path:
        return self.folder / "warehouse.duckdb"

    @property
    def releases(self) -> Path:
        return self.folder / "releases"

    @property
    def draft_release(self) -> Path:
        """Hidden from readers, and cleared by the next writer."""
        return self.releases / ".draft"

    @property
    def safeguards_file(self) -> Path:
        return self.folder / ".safeguards.json"

    @property
    def reports_file(self) -> Path:
        return self.folder / ".reports.json"

    @property
    def notes_file(self) -> Path:
        return self.folder / "notes.json"

    @property
    def key_file(self) -> Path:
        return self.folder / "secret.key"

    @property
    def dagster_home(self) -> Path:
        return self.folder / "dagster"

    @property
    def mlflow_home(self) -> Path:
        return self.folder / "mlflow"

    @property
    def bots_file(self) -> Path:
        return self.folder / "bots.txt"

    @property
    def consent_file(self) -> Path:
        return self.folder / "consent.txt"

    @property
    def forgotten_file(self) -> Path:
        return self.folder / "forgotten.txt"

    @property
    def deleted_accounts_file(self) -> Path:
        return self.folder / "deleted_accounts.txt"

    @property
    def ratings_file(self) -> Path:
        return self.folder / "imported_ratings.csv"

    @property
    def phrases_file(self) -> Path:
        own = self.folder / "phrases.txt"
        return own if is_present(own) else BUILT_IN_PHRASES

    def locate(self, name: str) -> Path:
        """A path from the settings, which is relative to the study."""
        return self.folder / Path(name).expanduser()

    def model_source(self, name: str) -> str:
        """What to hand to transformers: a folder if there is one, else a Hugging Face name."""
        return str(self.locate(name)) if self.locate(name).is_dir() else name

    def all_releases(self) -> list[Path]:
        """Oldest first. A folder under any other name than an id is someone's own copy."""
        folders = (path for path in self.releases.glob("*/") if _RELEASE_ID.fullmatch(path.name))
        return sorted(folders, key=lambda path: (serial_of(path.name), path.name))

    def release_copies(self) -> list[Path]:
        """Every folder under releases/ that has a release's files, whatever its name."""
        walk = os.walk(self.releases, followlinks=True)
        marks = {"results.duckdb", "report.html"}
        return sorted({Path(folder).resolve() for folder, _, files in walk if marks & {*files}})


def serial_of(name: str) -> int:
    """The number of the release with this id, or of its renamed copy. 0 for any other name."""
    return int(name.split("-")[0]) if _RELEASE_ID.match(name) else 0


def _write_new(path: Path, text: str, mode: int = 0o666) -> None:
    if not path.exists():
        write_whole(path, text, mode)
