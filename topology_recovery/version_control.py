"""Keeping a study's private files out of git."""

import re
from collections.abc import Collection
from itertools import takewhile
from pathlib import Path

from topology_recovery.files import write_whole

_SHARED = (".gitignore", "study.toml", "phrases.txt")
_ALL_BUT_SETTINGS = "# Everything else in a study is private.\n*\n" + "".join(
    f"!{name}\n" for name in _SHARED
)


def keep_out_of_git(folder: Path, private: Collection[str]) -> None:
    """Add a rule for each of these paths within `folder`, unless its .gitignore has it.

    A folder without one gets one that admits only the settings. Someone's own is only added to,
    since that folder holds their other work too.
    """
    file = folder / ".gitignore"
    # Git does not follow a .gitignore that is a link, so a file takes its place.
    written = file.read_bytes() if file.exists() else _ALL_BUT_SETTINGS.encode()
    rules = [b"/" + re.sub(r"([\\*?\[ ])", r"\\\1", name).encode() for name in private]
    # A later `!` line can undo any rule, unless it only admits a file that is not private.
    harmless = {f"!{name}".encode() for name in _SHARED if name not in private}
    lines = takewhile(
        lambda line: line in harmless or not line.startswith(b"!"), written.splitlines()[::-1]
    )
    in_force = set(lines)
    lacking = [] if b"*" in in_force else [rule for rule in rules if rule not in in_force]
    if lacking:
        written += b"\n".join([b"", b"# Private parts of the study.", *lacking, b""])
    if lacking or file.is_symlink() or not file.exists():
        write_whole(file, written)
