"""Erasing a person, and keeping them out of later runs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from topology_recovery.errors import StudyError
from topology_recovery.ingest.exclusions import Forgotten, post_token
from topology_recovery.ingest.name_lists import spellings
from topology_recovery.ingest.pseudonyms import SHORT_ID
from topology_recovery.notes import is_about, read_notes
from topology_recovery.resources.orchestration.run_history import runs_naming
from topology_recovery.resources.tracking.store import Tracking
from topology_recovery.resources.warehouse.erasure import notes_files
from topology_recovery.resources.warehouse.row_erasure import mention_pattern, rows_of, tables_with
from topology_recovery.resources.warehouse.withdrawal import releases_holding
from topology_recovery.resources.workspace import Workspace, open_workspace
from topology_recovery.study import Study
from topology_recovery.wording import some


@dataclass(frozen=True)
class ForgetPlan:
    """What a study holds of one person."""

    workspace: Workspace
    user: str
    posts: list[tuple[str, str]]
    rows: int
    mentions: int
    releases: list[Path]
    is_named_in_raw: bool  # by a file or a folder
    runs: int

    @property
    def has_traces(self) -> bool:
        return any((self.rows, self.mentions, self.releases, self.is_named_in_raw, self.runs))

    def count_notes(self) -> int:
        notes = (note for path in notes_files(self.workspace.study) for note in read_notes(path))
        return sum(is_about(note, self.workspace.pseudonyms, [self.user]) for note in notes)

    def count_classifiers(self) -> int:
        return Tracking(self.workspace.study, 0).count_models()

    def carry_out(self) -> None:
        workspace, pseudonyms = self.workspace, self.workspace.pseudonyms
        tokens = frozenset(post_token(pseudonyms, *post) for post in self.posts)
        forgotten = workspace.forgotten | Forgotten(frozenset([self.user]), tokens)
        forgotten.write(workspace.study.forgotten_file, pseudonyms)
        workspace.uphold_safeguards()


def _search(workspace: Workspace, user: str) -> ForgetPlan:
    study, query, pseudonyms = workspace.study, workspace.warehouse.query, workspace.pseudonyms
    posts = query("SELECT DISTINCT kind, post_id FROM cache.file_posts WHERE user_id = ?", [user])
    mentions = query(
        """SELECT count(DISTINCT (kind, post_id)) FROM cache.file_posts
           WHERE regexp_matches(text, $1) OR regexp_matches(community, $1)""",
        [mention_pattern([user])],
    )
    paths = [*query("SELECT file FROM cache.checksums")["file"], *study.raw.rglob("*")]
    names = "\n".join(str(path).removeprefix(str(study.raw)) for path in paths)
    return ForgetPlan(
        workspace,
        user,
        posts.rows(),
        rows_of(workspace.warehouse, [user]),
        mentions.item(),
        releases_holding(study, [user]),
        bool(pseudonyms.named_in(names, [user])),
        len(runs_naming(study, pseudonyms, [user])),
    )


def _candidates(workspace: Workspace, written: str) -> list[str]:
    """The pseudonyms that the user may mean, the likeliest first."""
    if not (names := spellings(written)):
        raise StudyError("Give a username.")
    users = [workspace.pseudonyms.of(name) for name in names]
    if not re.fullmatch(f"[0-9a-f]{{{SHORT_ID},16}}", prefix := names[0].lower()):
        return users
    query = " UNION ".join(
        f"SELECT user_id FROM {table} WHERE starts_with(user_id, $1)"
        for table in tables_with(workspace.warehouse, "user_id")
    )
    matches = workspace.warehouse.query(query, [prefix])["user_id"].unique().sort().to_list()
    if len(matches) > 1:
        raise StudyError(f"{prefix} begins the pseudonyms {some(matches)}. Give the whole one.")
    return users + ([prefix] if len(prefix) == 16 else matches)


@contextmanager
def plan_forget(study: Study, name: str, in_advance: bool = False) -> Iterator[ForgetPlan | None]:
    """`name` is a username in any usual spelling, or a pseudonym as the explorer shows it.

    There is no plan for someone who has been forgotten already.
    """
    with open_workspace(study) as workspace:
        candidates, forgotten = _candidates(workspace, name), workspace.forgotten.users
        plans = [_search(workspace, user) for user in candidates]
        plan = next((plan for plan in plans if plan.has_traces), plans[0])
        if forgotten.intersection([plan.user] if plan.has_traces else candidates):
            yield None
        elif plan.has_traces or in_advance or not workspace.records:
            yield plan
        else:
            raise StudyError(
                "The study holds nothing of this name, so nothing was changed. Check the "
                "spelling. To keep out someone whose posts have yet to come, add --in-advance."
            )
