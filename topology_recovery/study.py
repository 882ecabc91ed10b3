"""A study's folder: where everything lives, and how a new one is made."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from topology_recovery.errors import StudyError
from topology_recovery.files import write_whole
from topology_recovery.paths import require_usable_path

FORMAT_VERSION = 2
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

_GITIGNORE = """\
# Everything else in a study is private.
*
!.gitignore
!study.toml
!phrases.txt
"""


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
                f"Create one with `topology-recovery init {folder}`."
            )
        return study

    @classmethod
    def create(cls, folder: Path | str, chosen: Mapping[str, Any] | None = None) -> "Study":
        from topology_recovery.settings_file import render_settings

        study = cls(Path(folder).expanduser().resolve())
        if study.settings_file.exists():
            raise StudyError(f"{folder} is already a study. Edit its study.toml, or use another.")
        text = render_settings(chosen or {})
        study.prepare()
        _write_new(study.folder / "phrases.txt", BUILT_IN_PHRASES.read_text(encoding="utf-8"))
        _write_new(study.folder / ".gitignore", _GITIGNORE)
        _write_new(study.settings_file, text)
        return study

    def prepare(self) -> None:
        """Make whatever a folder with only a `study.toml` still lacks."""
        from filelock import FileLock

        require_usable_path(self.folder)
        for folder in (self.raw, self.dagster_home):
            folder.mkdir(parents=True, exist_ok=True)
        _write_new(self.dagster_home / "dagster.yaml", DAGSTER_YAML)
        if not self.warehouse.exists() and not self.key_file.exists():
            with FileLock(self.folder / ".key.lock"):  # two first runs must agree on one key
                _write_new(self.key_file, secrets.token_hex(32) + "\n", mode=0o600)

    def key(self) -> bytes:
        try:
            return bytes.fromhex(self.key_file.read_text())
        except (FileNotFoundError, ValueError):
            raise StudyError(
                f"{self.key_file} is missing or damaged, and the stored pseudonyms depend on it. "
                "Restore it from a backup, or delete it and warehouse.duckdb to start again."
            ) from None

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
        return own if own.is_file() else BUILT_IN_PHRASES

    def locate(self, name: str) -> Path:
        """A path from the settings, which is relative to the study."""
        return self.folder / Path(name).expanduser()

    def model_source(self, name: str) -> str:
        """What to hand to transformers: a folder if there is one, else a Hugging Face name."""
        return str(self.locate(name)) if self.locate(name).is_dir() else name

    def all_releases(self) -> list[Path]:
        """Oldest first."""
        found = (path for path in self.releases.glob("[0-9]*-*") if path.is_dir())
        return sorted(found, key=lambda path: (len(path.name), path.name))


def _write_new(path: Path, text: str, mode: int = 0o666) -> None:
    if not path.exists():
        write_whole(path, text, mode)
