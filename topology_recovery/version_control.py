"""Keeping a study's private files out of git."""

import re
from collections.abc import Iterable
from pathlib import Path

from topology_recovery.files import write_whole

_ALL_BUT_SETTINGS = """\
# Everything else in a study is private.
*
!.gitignore
!study.toml
!phrases.txt
"""


def keep_out_of_git(folder: Path, private: Iterable[str]) -> None:
    """Add a rule for each of these paths within `folder`, unless its .gitignore has it.

    A folder without one gets one that admits only the settings. Someone's own is only added to,
    since that folder holds their other work too.
    """
    file = folder / ".gitignore"
    # Git does not follow a .gitignore that is a link, so a file takes its place.
    written = file.read_bytes() if file.exists() else _ALL_BUT_SETTINGS.encode()
    lines = written.splitlines()
    if b"*" in lines:
        private = [name for name in private if f"!{name}".encode() in lines]
    rules = [b"/" + re.sub(r"([\\*?\[ ])", r"\\\1", name).encode() for name in private]
    if lacking := [rule for rule in rules if rule not in lines]:
        written += b"\n".join([b"", b"# Private parts of the study.", *lacking, b""])
    if lacking or file.is_symlink() or not file.exists():
        write_whole(file, written)
