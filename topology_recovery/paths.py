"""Paths for libraries that read some of a folder's characters as a URL or a pattern."""

import atexit
import os
import re
import shutil
import tempfile
from functools import cache
from pathlib import Path

from topology_recovery.errors import StudyError

_URL_OR_PATTERN = re.compile(r"[%?#*\[]")


def require_usable_path(path: Path) -> None:
    """Refuse what DuckDB cannot open. It resolves links, so no other name for the folder helps.

    It takes a backslash for a separator, and puts its log's suffix before the first `?`.
    """
    text = str(real := path.resolve())
    faults = {
        "a question mark": "?" in text,
        "a backslash": "\\" in text,
        "a character that is not in UTF-8": os.fsencode(real) != text.encode(errors="replace"),
    }
    for fault, is_present in faults.items():
        if is_present:
            shown = os.fsencode(real).decode(errors="replace")
            raise StudyError(
                f"The path {shown} has {fault}, which DuckDB cannot work with. "
                "Rename that folder, or use another."
            )


@cache
def plain_path(folder: Path) -> Path:
    """The folder or, if its path could be misread, a private link that lasts for this process."""
    if not _URL_OR_PATTERN.search(str(folder)):
        return folder
    parent = "/tmp" if _URL_OR_PATTERN.search(tempfile.gettempdir()) else None
    holder = tempfile.mkdtemp(prefix="topology-recovery-", dir=parent)
    atexit.register(shutil.rmtree, holder, ignore_errors=True)  # which follows no link
    (link := Path(holder) / "link").symlink_to(folder.absolute())
    return link
