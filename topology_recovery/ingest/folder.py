"""The files under raw/, and what their names, neighbours and the settings say of each."""

import csv
import io
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from topology_recovery.errors import StudyError
from topology_recovery.ingest.source import Source
from topology_recovery.ingest.tables import SEPARATORS, column_name, read_text
from topology_recovery.settings import FileRule

# Hidden files, Office's lock files, and downloads in progress.
_IGNORED = re.compile(r"(?i)\.|~\$|__MACOSX$|.*\.(part|partial|crdownload|filepart|tmp|!qb)$")
_CORPUS_FILES = ("conversations.json", "speakers.json", "users.json", "corpus.json", "index.json")
_EXPORT_FOLDER = re.compile(r"(?:^|/)export_([\w-]+)_\d{8}/")
_USUAL_WORDS = re.compile(
    r"r|reddit|subreddit|posts?|submissions?|comments?|data|dataset|raw|all|top|hot|new|\d+"
    r"|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
)


def stamp(path: Path) -> str:
    """Changes with any edit: a program can preserve a file's size and mtime, but not its ctime."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def stamped_size(stamp: str) -> int:
    return int(stamp.split()[0])


def stamps(raw: Path) -> dict[str, str]:
    """Each file's size and times of change, by its path within `raw`. Links are followed."""

    def fail(error: OSError) -> None:
        raise error

    by_name, seen = {}, set()
    for folder, folders, files in os.walk(raw, onerror=fail, followlinks=True):
        real = Path(folder).resolve()
        if real in seen:  # reached again through a link
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(f for f in folders if not _IGNORED.match(f))
        for file in files:
            name = (path := Path(folder, file)).relative_to(raw).as_posix()
            if _IGNORED.match(file):
                continue
            if name != (readable := name.encode(errors="replace").decode()):
                raise StudyError(
                    f"The name of raw/{readable} cannot be read as UTF-8. Rename the file or, if "
                    "its name is in UTF-8, set PYTHONUTF8=1."
                )
            if not path.is_file():
                raise StudyError(f"raw/{name} is no file, or a link to one that is not there.")
            by_name[name] = stamp(path)
    return dict(sorted(by_name.items()))


def _rule(name: str, rules: Sequence[FileRule]) -> FileRule:
    """A pattern may match the path, the file's name or a folder. Later rules win."""
    path, merged = PurePosixPath(name.lower()), dict[str, Any]()
    spellings = [str(path), path.name, *map(str, path.parents[:-1])]
    for rule in rules:
        pattern = rule.match.lower().removeprefix("raw/").rstrip("/")
        if any(text == pattern or fnmatchcase(text, pattern) for text in spellings):
            merged |= rule.model_dump(exclude_unset=True, exclude={"match"})
    return FileRule(**merged)


def _named_community(name: str, communities: Collection[str]) -> str | None:
    """The study's community that a file or its folder is named after, as in bpd_posts.csv."""
    path = PurePosixPath(name.lower())
    for part in (path.name.split(".")[0], path.parent.name):
        words = re.findall(r"[a-z0-9]+", part)
        if rest := "".join(word for word in words if not _USUAL_WORDS.fullmatch(word)):
            return next((c for c in communities if c.replace("_", "") == rest), None)
    return None


def _is_export(path: Path) -> bool:
    """Reddit's export of one account has the columns ip, gildings and body, and no author."""
    if path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        return False
    with path.open("rb") as stream:
        lines = stream.read(4096).replace(b"\0", b"").splitlines()
    names = (set(re.findall(rb"[a-z]+", line.lower())) for line in lines)
    return any(row >= {b"ip", b"gildings", b"body"} and b"author" not in row for row in names)


def _exported_username(source: Source) -> str:
    if (statistics := source.path.with_name("statistics.csv")).is_file():
        text = read_text(statistics)
        for separator in SEPARATORS:
            for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator):
                if len(row) > 1 and column_name(row[0]) == "account_name":
                    return row[1]
    if folder := _EXPORT_FOLDER.search(source.name):
        return folder[1]
    # No username has a space. The same stand-in serves posts.csv and comments.csv.
    return "export " + re.sub(r"(?i)posts|comments|\.\w+$", "", source.name)


def survey(
    raw: Path, names: Collection[str], rules: Sequence[FileRule], communities: Collection[str]
) -> list[Source]:
    """Each file with its rule, and with what its name and the files beside it imply."""
    sources = [Source(raw / name, name, _rule(name, rules)) for name in names]
    exports = {source.name for source in sources if _is_export(source.path)}
    # A whole export also has messages, chats and drafts, which were never public.
    whole_exports = {
        (raw / name).parent for name in exports if (raw / name).with_name("statistics.csv").exists()
    }
    corpora = {s.path.parent for s in sources if s.path.name.lower().startswith("utterances.json")}

    def described(source: Source) -> Source:
        folder, file, rule = source.path.parent, source.path.name.lower(), source.rule
        if rule.skip:
            return replace(source, skipped_as="skipped by ingest.files")
        if source.name in exports:
            rule = rule.model_copy(update={"author": rule.author or _exported_username(source)})
            return replace(source, rule=rule, is_account_export=True)
        if folder in whole_exports and file.endswith(".csv"):
            return replace(source, skipped_as="the part of an account export that is not posts")
        if folder in corpora and file in _CORPUS_FILES:
            return replace(source, skipped_as="describes a ConvoKit corpus")
        titles = folder / "conversations.json"
        community = rule.community or _named_community(source.name, communities)
        return replace(
            source,
            rule=rule.model_copy(update={"community": community}),
            titles=titles if file.startswith("utterances.json") and titles.is_file() else None,
        )

    return list(map(described, sources))
