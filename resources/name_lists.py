"""The study's private lists of names, as the assets read them."""

from collections.abc import Iterable

from topology_recovery.ingest.exclusions import Exclusions
from topology_recovery.ingest.name_lists import NameList
from topology_recovery.resources.warehouse.safeguards import needs_consent
from topology_recovery.resources.workspace import Workspace


def bots_list(workspace: Workspace) -> NameList:
    return NameList.read(workspace.study.bots_file, workspace.pseudonyms)


def deleted_list(workspace: Workspace) -> NameList:
    return NameList.read(workspace.study.deleted_accounts_file, workspace.pseudonyms)


def consent_list(workspace: Workspace) -> NameList | None:
    study, is_lifted = workspace.study, workspace.settings.ingest.without_consent
    if not needs_consent(study, workspace.warehouse, is_lifted):
        return None
    return NameList.read(study.consent_file, workspace.pseudonyms)


def listed_bots(workspace: Workspace) -> list[str]:
    return workspace.once(bots_list).users


def is_bot_sql(parameter: str) -> str:
    """Whether a post's author is a bot: by their name, or by bots.txt. It is never null.

    `parameter` is the query's placeholder for `listed_bots`, such as `?` or `$3`.
    """
    return f"(is_bot OR coalesce(user_id IN {parameter}::VARCHAR[], false))"


def listed_as_deleted(workspace: Workspace) -> list[str]:
    return workspace.once(deleted_list).users


def exclusions(workspace: Workspace) -> Exclusions:
    consent = workspace.once(consent_list)
    return Exclusions(workspace.pseudonyms, workspace.forgotten, consent.users if consent else None)


def unmatched_consent(workspace: Workspace, authors: Iterable[str], where: str) -> str | None:
    """A forgotten person's line is no mistake."""
    consent, forgotten = workspace.once(consent_list), workspace.once(exclusions).forgotten
    return consent.unmatched({*authors, *forgotten.users}, where) if consent else None
