"""Erasing a person, after showing what that will do."""

import re

from topology_recovery.cli.annotation import drop_ratings
from topology_recovery.cli.asking import confirm
from topology_recovery.errors import StudyError
from topology_recovery.explorer.notes import delete_note, read_notes
from topology_recovery.files import write_whole
from topology_recovery.ingest.exclusions import Forgotten, post_token
from topology_recovery.resources.erasure import (
    finish_erasure,
    names_a_user,
    releases_holding,
    tables_with,
)
from topology_recovery.resources.tracking import Tracking
from topology_recovery.resources.workspace import Workspace, open_workspace
from topology_recovery.study import Study


def _rows(workspace: Workspace, user: str) -> int:
    warehouse = workspace.warehouse
    with warehouse.connect():
        return sum(
            warehouse.query(f"SELECT count(*) FROM {table} WHERE user_id = ?", [user]).item()
            for table in tables_with(warehouse, "user_id")
        )


def forget(study: Study, name: str, yes: bool) -> None:
    """`name` is a username, or a pseudonym that the study holds."""
    if not name.strip():
        raise StudyError("Give a username.")
    with open_workspace(study) as workspace:
        warehouse, pseudonyms = workspace.warehouse, workspace.pseudonyms
        is_pseudonym = re.fullmatch("[0-9a-f]{16}", name) and _rows(workspace, name)
        user = name if is_pseudonym else pseudonyms.of(name)
        posts = warehouse.query(
            "SELECT DISTINCT kind, post_id FROM cache.file_posts WHERE user_id = ?", [user]
        ).rows()
        _print_plan(workspace, user, len(posts))
        confirm("Erase this person? It cannot be undone.", yes)
        drop_ratings(workspace, user)
        for note in read_notes(notes := study.folder / "notes.json"):
            if user in note["view"] + note["text"]:
                delete_note(notes, note["id"])
        before = Forgotten.read(study.forgotten_file)
        tokens = {post_token(pseudonyms, *post) for post in posts}
        after = Forgotten(before.users | {user}, before.posts | tokens)
        write_whole(study.forgotten_file, after.as_text(), 0o600)
        finish_erasure(study, warehouse, pseudonyms)
    print(f"Done. For a release without them, run `topology-recovery run {study.folder}`.")


def _print_plan(workspace: Workspace, user: str, posts: int) -> None:
    study, rows = workspace.study, _rows(workspace, user)
    releases = ", ".join(release.name for release in releases_holding(study, [user])) or "none"
    if not rows:
        print("The study holds no row of this person. Check the spelling of the name.")
    print(
        f"""This will:
  - delete their {posts:,} posts, their embeddings and scores, and {rows:,} rows in all, with
    ratings and explorer notes on them, and write the warehouse file anew
  - drop their texts from the fitted projection, moving nobody else
  - withdraw the releases that hold them, leaving the aggregate report and manifest: {releases}
  - delete the {Tracking(study, 0).count_models()} classifiers in MLflow, and the experiments' \
stored results
  - keep them out of later runs, by a keyed hash in forgotten.txt
Frozen topics, types and stages are means over many people, and stay until `refit`.
Yours to clean: raw/, backups, exports, trained heads, and copies already shared."""
    )
    files = workspace.warehouse.query("SELECT file FROM cache.checksums")["file"]
    if any(names_a_user(file, workspace.pseudonyms, [user]) for file in files):
        print("A path in raw/ holds their name. Remove it, or the next run stores that path again.")
