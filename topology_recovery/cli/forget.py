"""Erasing a person, after showing what that will do."""

import re
from dataclasses import dataclass
from pathlib import Path

from topology_recovery.cli.asking import confirm
from topology_recovery.errors import StudyError
from topology_recovery.ingest.exclusions import Forgotten, post_token
from topology_recovery.ingest.name_lists import spellings
from topology_recovery.ingest.pseudonyms import SHORT_ID
from topology_recovery.notes import is_about, read_notes
from topology_recovery.resources.erasure import notes_files
from topology_recovery.resources.row_erasure import mention_pattern, rows_of, tables_with
from topology_recovery.resources.run_history import runs_naming
from topology_recovery.resources.tracking import Tracking
from topology_recovery.resources.withdrawal import releases_holding
from topology_recovery.resources.workspace import Workspace, open_workspace
from topology_recovery.study import Study
from topology_recovery.wording import command, counted, some


@dataclass(frozen=True)
class _Traces:
    """What a study holds of one person."""

    user: str
    posts: list[tuple[str, str]]
    rows: int
    mentions: int
    releases: list[Path]
    is_in_a_path: bool
    runs: int

    def __bool__(self) -> bool:
        return any((self.rows, self.mentions, self.releases, self.is_in_a_path, self.runs))


def _traces(workspace: Workspace, user: str) -> _Traces:
    study, query, pseudonyms = workspace.study, workspace.warehouse.query, workspace.pseudonyms
    posts = query("SELECT DISTINCT kind, post_id FROM cache.file_posts WHERE user_id = ?", [user])
    mentions = query(
        """SELECT count(DISTINCT (kind, post_id)) FROM cache.file_posts
           WHERE regexp_matches(text, $1) OR regexp_matches(community, $1)""",
        [mention_pattern([user])],
    )
    paths = [*query("SELECT file FROM cache.checksums")["file"], *study.raw.rglob("*")]
    names = "\n".join(str(path).removeprefix(str(study.raw)) for path in paths)
    return _Traces(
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
    if not re.fullmatch(f"[0-9a-f]{{{SHORT_ID},16}}", start := names[0].lower()):
        return users
    held = " UNION ".join(
        f"SELECT user_id FROM {table} WHERE starts_with(user_id, $1)"
        for table in tables_with(workspace.warehouse, "user_id")
    )
    matches = workspace.warehouse.query(held, [start])["user_id"].unique().sort().to_list()
    if len(matches) > 1:
        raise StudyError(f"{start} begins the pseudonyms {some(matches)}. Give the whole one.")
    return users + ([start] if len(start) == 16 else matches)


def forget(study: Study, name: str, yes: bool, in_advance: bool = False) -> None:
    """`name` is a username in any usual spelling, or a pseudonym as the explorer shows it."""
    with open_workspace(study) as workspace:
        pseudonyms, candidates = workspace.pseudonyms, _candidates(workspace, name)
        before = workspace.forgotten
        searched = [_traces(workspace, user) for user in candidates]
        traces = next(filter(None, searched), searched[0])
        if traces.user in before.users or (not traces and before.users & {*candidates}):
            print("This person has been forgotten already.")
            return
        if traces:
            _print_plan(workspace, traces)
        elif in_advance or not workspace.records:
            print("The study holds nothing of this name. This will keep it out of later runs.")
        else:
            raise StudyError(
                "The study holds nothing of this name, so nothing was changed. Check the "
                "spelling. To keep out someone whose posts have yet to come, add --in-advance."
            )
        confirm("Forget this person? It cannot be undone.", yes)
        tokens = frozenset(post_token(pseudonyms, *post) for post in traces.posts)
        (before | Forgotten(frozenset([traces.user]), tokens)).write(
            study.forgotten_file, pseudonyms
        )
        workspace.uphold_safeguards()
    print(f"Done. To bring the study up to date, run `{command('run', study.folder)}`.")


def _print_plan(workspace: Workspace, traces: _Traces) -> None:
    study = workspace.study
    notes = sum(
        is_about(note, workspace.pseudonyms, [traces.user])
        for path in notes_files(study)
        for note in read_notes(path)
    )
    steps = []
    if traces.rows or traces.releases:
        steps += [
            f"delete their {counted(len(traces.posts), 'post')}, with embeddings, scores and "
            f"ratings: {counted(traces.rows, 'row')} in all",
            "drop their texts from every kept projection, moving nobody else",
            f"delete the {counted(Tracking(study, 0).count_models(), 'classifier')} in MLflow, "
            "and the experiments' stored results",
        ]
    if traces.releases:
        names = some((release.name for release in traces.releases), None)
        steps.append(f"withdraw the releases that hold them, and delete their tables: {names}")
    if traces.mentions:
        steps.append(f"take their pseudonym out of {counted(traces.mentions, 'post')}")
    if notes:
        steps.append(f"delete {counted(notes, 'explorer note')} on them")
    if traces.runs:
        steps.append(f"delete {counted(traces.runs, 'Dagster run')} with their name")
    steps.append("keep them out of later runs, by a keyed hash in forgotten.txt")
    print("This will:", *steps, sep="\n  - ")
    print("Frozen topics, types and stages are means over many people, and stay until `refit`.")
    print("Yours to clean: raw/, backups, exports, trained heads, and copies already shared.")
    if traces.is_in_a_path:
        print("A path in raw/ holds their name. Remove it, or the next run stores that path again.")
