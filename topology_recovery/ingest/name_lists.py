"""Usernames as people write them down, alone or in the study's private lists."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from topology_recovery.files import is_present
from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.ingest.tables import read_text
from topology_recovery.wording import some

_COMMENT = re.compile(r"(?:^|\s)#|#\s")
_PROFILE = re.compile(
    r"(?i)(?:\[[^\]\s]*\]\()?(?:(?:https?://)?(?:\w+\.)?reddit\.com)?/?"
    r"(?:u/|user/|r/u_)([\w-]+)(?:[/?#][^\s,;|]*|\))?"
)
_BULLET = re.compile(r"^(?:[-*•]|\d+[.)])\s+")
_WRAPPING = " \t\u00a0\u200b\ufeff\"'`“”‘’<>,;"


def spellings(written: str) -> list[str]:
    """The names that a line may stand for: bare, and as written. Empty for a comment.

    Further words are never dropped, since `bob, withdrew` must not admit bob.
    """
    if not (literal := _COMMENT.split(written)[0].strip()).strip(_WRAPPING):
        return []
    bare = _BULLET.sub("", literal).replace("\\_", "_").strip(_WRAPPING)
    profile = _PROFILE.fullmatch(bare)
    return list(dict.fromkeys([profile[1] if profile else bare.removeprefix("@"), literal]))


@dataclass(frozen=True)
class NameList:
    """`lines` has the pseudonyms of each line's spellings, by line number."""

    file_name: str
    lines: dict[int, list[str]]

    @classmethod
    def read(cls, path: Path, pseudonyms: Pseudonyms) -> "NameList":
        """No file is an empty list."""
        lines = read_text(path).splitlines() if is_present(path) else []
        names = {number: spellings(line) for number, line in enumerate(lines, 1)}
        return cls(path.name, {n: [*map(pseudonyms.of, s)] for n, s in names.items() if s})

    @property
    def users(self) -> list[str]:
        return sorted({user for users in self.lines.values() for user in users})

    def unmatched(self, authors: Collection[str], where: str) -> str | None:
        """Which lines name none of these authors, by number, since the names are private."""
        known = set(authors)
        if not (lines := [n for n, users in self.lines.items() if known.isdisjoint(users)]):
            return None
        return (
            f"Lines of {self.file_name} that match no author in {where}: {len(lines):,} of "
            f"{len(self.lines):,} (line {some(lines)}). Write one username a line."
        )
