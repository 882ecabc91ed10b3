"""Finding the releases that hold a person, and taking the person out of them."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import duckdb

from topology_recovery.errors import StudyError
from topology_recovery.files import write_whole
from topology_recovery.release.manifest import WITHDRAWN
from topology_recovery.resources.warehouse.database import open_read_only, quoted, text_columns
from topology_recovery.study import Study

_PAGES = ("report.html", "manifest.json")


def releases_holding(study: Study, users: Sequence[str]) -> list[Path]:
    """Those with a row of theirs, or their pseudonym in a text such as a profile page's name."""
    pattern = "|".join(users)
    return [
        folder
        for folder in study.release_copies()
        if _pages_naming(folder, pattern) or _has_cell(folder / "results.duckdb", pattern)
    ]


def _pages_naming(folder: Path, pattern: str) -> list[Path]:
    pages = (folder / name for name in _PAGES)
    return [p for p in pages if p.is_file() and re.search(pattern.encode(), p.read_bytes())]


def other_databases_holding(study: Study, users: Sequence[str]) -> list[Path]:
    files = (path for path in study.releases.rglob("*.duckdb") if path.name != "results.duckdb")
    return [path for path in files if path.is_file() and _has_cell(path, "|".join(users))]


def users_matching(connection: duckdb.DuckDBPyConnection, pattern: str) -> set[str]:
    query = "SELECT DISTINCT user_id FROM {} WHERE regexp_matches(user_id, ?)"
    return {
        user
        for table, column in text_columns(connection)
        if column == quoted("user_id")
        for (user,) in connection.execute(query.format(table), [pattern]).fetchall()
    }


def released_users(study: Study, pattern: str) -> set[str]:
    users = set()
    for results in filter(Path.exists, (f / "results.duckdb" for f in study.release_copies())):
        with _searching(results) as connection:
            users |= users_matching(connection, pattern)
    return users


def _has_cell(results: Path, pattern: str) -> bool:
    if not results.exists():
        return False
    with _searching(results) as connection:
        return any(
            connection.execute(
                f"FROM {table} WHERE regexp_matches({column}, ?) LIMIT 1", [pattern]
            ).fetchall()
            for table, column in text_columns(connection)
        )


@contextmanager
def _searching(results: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    try:
        with open_read_only(results) as connection:
            yield connection
    except (duckdb.Error, StudyError) as error:
        raise StudyError(
            f"{results} cannot be searched for forgotten people. Close what has it open or, if it "
            "is damaged, delete it."
        ) from error


def withdraw(release: Path, users: Sequence[str]) -> None:
    """The report and the manifest stay as they are, unless they hold a pseudonym too."""
    pattern, path = "|".join(users), release / WITHDRAWN
    notice = {
        "withdrawn_at": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "reason": "It held rows of a person who was erased from the study.",
    } | (json.loads(path.read_bytes()) if path.exists() else {})
    pages_to_redact = _pages_naming(release, pattern)
    if pages_to_redact:
        notice["redacted"] = True
    write_whole(path, json.dumps(notice, indent=1), 0o444)
    (release / "results.duckdb").unlink(missing_ok=True)
    if pages_to_redact:
        # The report's downloads are encoded, so it cannot be edited as text.
        report, manifest = (release / name for name in _PAGES)
        report.unlink(missing_ok=True)
        if manifest in pages_to_redact:
            write_whole(
                manifest, re.sub(pattern.encode(), b"someone", manifest.read_bytes()), 0o444
            )
