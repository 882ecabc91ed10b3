"""Writing files so that a kill leaves the old content or the new, and others cannot read them."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from topology_recovery.errors import StudyError


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def is_present(path: Path) -> bool:
    """Whether an optional file is there. A broken link must not pass for no file."""
    if os.path.lexists(path) and not path.is_file():
        raise StudyError(f"{path} is no file, or a link to one that is not there. Restore it.")
    return path.is_file()


def write_whole(path: Path, content: str | bytes, mode: int = 0o666) -> None:
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        draft.touch(mode)
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def owner_only() -> Iterator[None]:
    """For the files that a library makes by itself."""
    before = os.umask(0o077)
    try:
        yield
    finally:
        os.umask(before)
