"""Usernames to keyed hashes."""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass, field

# `u/name`, `/user/name`, and the profile community `r/u_name`.
MENTION = r"(?i)\b(?:u/|user/|r/u_)([a-z0-9_-]{3,})"
_MENTION = re.compile(MENTION)
BOT_NAME = r"(?i:^automoderator$|[_-]bot$|modteam$)|Bot$"
ANY_PSEUDONYM = r"\bu[/_][0-9a-f]{16}"
ANY_PROFILE = "u_someone"  # the community of a profile page, wherever its owner must not show
SHORT_ID = 8  # the characters of a pseudonym that the explorer shows
_MOST_PARTS = 22  # between the dashes and underscores of a username, which has 20 characters


@dataclass(frozen=True)
class Pseudonyms:
    """Without the key, a pseudonym cannot be found from a name, or matched across studies."""

    key: bytes = field(repr=False)

    def of(self, username: str) -> str:
        name = username.strip().lower().removeprefix("/").removeprefix("u/")
        return hashlib.blake2b(name.encode(), key=self.key, digest_size=8).hexdigest()

    @property
    def witness(self) -> str:
        """A fingerprint of the key, which does not reveal it."""
        return self.of("")

    def in_text(self, text: str) -> str:
        return _MENTION.sub(lambda match: f"u/{self.of(match[1])}", text)

    def community(self, name: str) -> str:
        """A profile page is a community named after its owner."""
        return f"u_{self.of(name[2:])}" if name[:2].lower() == "u_" else name

    def named_in(self, text: str, users: Collection[str]) -> set[str]:
        """Their usernames within a text or a path, as in `export_NAME_20240101/posts.csv`."""
        names = set()
        for word in set(re.findall(r"[\w-]+", text)):
            cuts = [-1, *(match.start() for match in re.finditer("[_-]", word)), len(word)]
            for index, start in enumerate(cuts):
                parts = (word[start + 1 : end] for end in cuts[index + 1 : index + _MOST_PARTS])
                names |= {part for part in parts if part and self.of(part) in users}
        return names

    def masked(self, text: str, users: Collection[str]) -> str:
        """The text without their usernames."""
        for name in sorted(self.named_in(text, users), key=len, reverse=True):
            text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", "[forgotten]", text)
        return text
