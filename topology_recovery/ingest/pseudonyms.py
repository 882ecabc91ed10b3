"""Usernames to keyed hashes."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path

from topology_recovery.ingest.tables import read_text

# `u/name`, `/user/name`, and the profile community `r/u_name`.
MENTION = r"(?i)\b(?:u/|user/|r/u_)([a-z0-9_-]{3,})"
_MENTION = re.compile(MENTION)
BOT_NAME = r"(?i:^automoderator$|[_-]bot$|modteam$)|Bot$"
ANY_PSEUDONYM = r"\bu[/_][0-9a-f]{16}"


@dataclass(frozen=True)
class Pseudonyms:
    """Without the key, a pseudonym cannot be found from a name, or matched across studies."""

    key: bytes = field(repr=False)

    def of(self, username: str) -> str:
        name = username.strip().lower().removeprefix("/").removeprefix("u/")
        return hashlib.blake2b(name.encode(), key=self.key, digest_size=8).hexdigest()

    def in_text(self, text: str) -> str:
        return _MENTION.sub(lambda match: f"u/{self.of(match[1])}", text)

    def community(self, name: str) -> str:
        """A profile page is a community named after its owner."""
        return f"u_{self.of(name[2:])}" if name[:2].lower() == "u_" else name

    def in_file(self, path: Path) -> list[str]:
        """The pseudonyms of a private list of names, one a line. No file is an empty list."""
        lines = read_text(path).splitlines() if path.is_file() else []
        return sorted({self.of(line) for line in lines if line.strip()[:1] not in ("", "#")})
