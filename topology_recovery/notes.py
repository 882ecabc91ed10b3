"""Notes, each saved with the view that it was written on."""

import json
import re
import uuid
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from filelock import FileLock
from pydantic import BaseModel, Field

from topology_recovery.errors import StudyError
from topology_recovery.files import write_whole
from topology_recovery.ingest.pseudonyms import SHORT_ID, Pseudonyms

MAX_NOTES = 5000

Note = dict[str, str]


class NewNote(BaseModel):
    text: str = Field(min_length=1, max_length=10_000)
    view: str = Field(max_length=4000)  # the state in the address, release included


def read_notes(path: Path) -> list[Note]:
    try:
        return list(json.loads(path.read_bytes())) if path.exists() else []
    except ValueError:
        raise StudyError(f"{path.name} is damaged. Repair it, or move it away.") from None


def _change(path: Path, change: Callable[[list[Note]], list[Note]]) -> list[Note]:
    try:
        with FileLock(path.with_name(f".{path.name}.lock")):
            if len(notes := change(read_notes(path))) > MAX_NOTES:
                raise StudyError(f"A study holds at most {MAX_NOTES:,} notes. Delete some.")
            write_whole(path, json.dumps(notes, indent=1), 0o660)
    except OSError as error:
        raise StudyError(f"The notes cannot be saved: {error.strerror}.") from None
    return notes


def add_note(path: Path, note: NewNote) -> list[Note]:
    saved = {"id": uuid.uuid4().hex, "written": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"}
    return _change(path, lambda notes: [saved | note.model_dump(), *notes])


def delete_note(path: Path, note_id: str) -> list[Note]:
    return _change(path, lambda notes: [note for note in notes if note["id"] != note_id])


def is_about(note: Note, pseudonyms: Pseudonyms, users: Collection[str]) -> bool:
    """Whether it names one of them in any way, or was written on their page."""
    view, text = dict(parse_qsl(note["view"].lstrip("#"))), note["text"].lower()
    words = set(re.findall(r"[\w-]+", text))
    names = {name for word in words for name in (word, word.strip("_-"), word.removeprefix("u_"))}
    return (
        (view.get("tab") == "person" and view.get("user") in users)
        or any(user[:SHORT_ID] in text for user in users)
        or any(pseudonyms.of(name) in users for name in names)
    )


def forget_in_notes(path: Path, pseudonyms: Pseudonyms, users: Collection[str]) -> None:
    """Delete the notes about them. Others stay, without a pseudonym left over in their view."""

    def cleaned(note: Note) -> Note:
        if not any(user in note["view"] for user in users):
            return note
        view = parse_qsl(note["view"].lstrip("#"))
        kept = [(key, value) for key, value in view if not any(user in value for user in users)]
        return note | {"view": ("#" if note["view"].startswith("#") else "") + urlencode(kept)}

    _change(path, lambda notes: [cleaned(n) for n in notes if not is_about(n, pseudonyms, users)])
