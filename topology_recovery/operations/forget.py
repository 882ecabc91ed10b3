"""Erasing a person, and keeping them out of later runs."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from topology_recovery.errors import StudyError
from topology_recovery.ingest.exclusions import Forgotten, post_token
from topology_recovery.ingest.name_lists import spellings
from topology_recovery.ingest.pseudonyms import SHORT_ID
from topology_recovery.notes import is_about, read_notes
from topology_recovery.resources.orchestration.run_history import runs_naming
from topology_recovery.resources.report_history import counts_shown
from topology_recovery.resources.tracking.store import Tracking
from topology_recovery.resources.warehouse.erasure import notes_files
from topology_recovery.resources.warehouse.row_erasure import mention_pattern, rows_of
from topology_recovery.resources.warehouse.withdrawal import (
    other_databases_holding,
    released_users,
    releases_holding,
    users_matching,
)
from topology_recovery.resources.workspace import Workspace, open_workspace
from topology_recovery.study import Study
from topology_recovery.wording import some

_ID = re.compile(f"[0-9a-f]{{{SHORT_ID},16}}")
# How a table of posts may spell an author. Each spelling there has its own pseudonym.
_AUTHOR_SPELLINGS = (
    "@{}",
    *(
        f"{site}{path}/{{}}{end}"
        for site in ("", "/", "https://reddit.com/", "https://www.reddit.com/")
        for path in ("u", "user")
        for end in ("", "/")
    ),
)


@dataclass(frozen=True)
class ForgetPlan:
    """What a study holds of one person, under any of their pseudonyms."""

    workspace: Workspace
    users: list[str]
    posts: list[tuple[str, str]]
    rows: int
    mentions: int
    releases: list[Path]
    is_named_in_raw: bool  # by a file or a folder
    runs: int
    notes: int
    aliases: Sequence[str] = ()  # other spellings of their name, which later files may use

    @property
    def has_traces(self) -> bool:
        named = (self.mentions, self.is_named_in_raw, self.runs, self.notes)
        return any((self.rows, self.releases, *named))

    def count_classifiers(self) -> int:
        return Tracking(self.workspace.study, 0).count_models()

    def own_databases(self) -> list[Path]:
        """Files under releases/ that hold them, and that someone else put there."""
        return other_databases_holding(self.workspace.study, self.users)

    def carry_out(self) -> None:
        workspace = self.workspace
        tokens = frozenset(post_token(workspace.pseudonyms, *post) for post in self.posts)
        workspace.forget(
            Forgotten(frozenset([*self.users, *self.aliases]), tokens, counts_shown(workspace))
        )


def _search(workspace: Workspace, users: list[str]) -> ForgetPlan:
    study, query, pseudonyms = workspace.study, workspace.warehouse.query, workspace.pseudonyms
    posts = query("SELECT DISTINCT kind, post_id FROM cache.file_posts WHERE user_id IN ?", [users])
    mentions = query(
        """SELECT count(DISTINCT (kind, post_id)) FROM cache.file_posts
           WHERE regexp_matches(text, $1) OR regexp_matches(community, $1)""",
        [mention_pattern(users)],
    )
    notes = (note for path in notes_files(study) for note in read_notes(path))
    return ForgetPlan(
        workspace,
        users,
        posts.rows(),
        rows_of(workspace.warehouse, users),
        mentions.item(),
        releases_holding(study, users),
        _is_named_in_raw(workspace, users),
        len(runs_naming(study, pseudonyms, users)),
        sum(is_about(note, pseudonyms, users) for note in notes),
    )


def _is_named_in_raw(workspace: Workspace, users: list[str]) -> bool:
    """A part of another author's name, as `bob` in `bob_smith`, does not count."""
    raw, query, pseudonyms = workspace.study.raw, workspace.warehouse.query, workspace.pseudonyms
    paths = [*query("SELECT file FROM cache.checksums")["file"], *raw.rglob("*")]
    text = "\n".join(str(path).removeprefix(str(raw)) for path in paths)
    authors = set(query("SELECT DISTINCT user_id FROM cache.file_posts")["user_id"])
    for name in pseudonyms.named_in(text, authors - {*users}):
        if pseudonyms.named_in(name, users):
            text = text.replace(name, "")
    return bool(pseudonyms.named_in(text, users))


def _stored_users(workspace: Workspace, pattern: str) -> list[str]:
    """The pseudonyms that match, in the warehouse or in any release."""
    with workspace.warehouse.connect() as connection:
        stored = users_matching(connection, pattern)
    return sorted(stored | released_users(workspace.study, pattern))


def _of_spellings(workspace: Workspace, names: list[str]) -> list[str]:
    written = [*names, *(spelling.format(names[0]) for spelling in _AUTHOR_SPELLINGS)]
    return list(map(workspace.pseudonyms.of, written))


def _pseudonyms_meant(workspace: Workspace, names: list[str]) -> list[str]:
    """From the spellings of a username, or else from an id. The first is the bare name's."""
    possible = _of_spellings(workspace, names)
    stored = _stored_users(workspace, "|".join(possible))
    if stored or not _ID.fullmatch(prefix := names[0].lower()):
        return list(dict.fromkeys([possible[0], *stored]))
    if len(matches := _stored_users(workspace, f"^{prefix}")) > 1:
        raise StudyError(f"{prefix} begins the pseudonyms {some(matches)}. Give the whole one.")
    forgotten = [user for user in workspace.forgotten.users if user.startswith(prefix)]
    return matches or forgotten or [possible[0], *([prefix] if len(prefix) == 16 else [])]


@contextmanager
def plan_forget(study: Study, name: str, in_advance: bool = False) -> Iterator[ForgetPlan | None]:
    """`name` is a username in any usual spelling, or a pseudonym as the explorer shows it.

    There is no plan for someone who has been forgotten already.
    """
    if not (names := spellings(name)):
        raise StudyError("Give a username.")
    with open_workspace(study) as workspace:
        plan = _search(workspace, _pseudonyms_meant(workspace, names))
        if (possible := _of_spellings(workspace, names))[0] in plan.users:
            plan = replace(plan, aliases=possible)
        # Before the first run there is nothing to check a name against, and no id has been shown.
        is_new = not (workspace.records or study.all_releases() or _ID.fullmatch(names[0].lower()))
        if workspace.forgotten.users.issuperset(plan.users):
            yield None
        elif plan.has_traces or in_advance or is_new:
            yield plan
        else:
            raise StudyError(
                "The study holds nothing of this name, so nothing was changed. Check the "
                "spelling. To keep out someone whose posts have yet to come, add --in-advance."
            )
