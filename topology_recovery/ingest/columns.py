"""Which column of a file holds what, from the names that Reddit's tools and scrapers use."""

from collections.abc import Sequence

from topology_recovery.errors import StudyError
from topology_recovery.ingest.source import Source, Tally
from topology_recovery.ingest.tables import column_name

# The best name comes first. Each may also follow "comment", "post" or "submission".
_NAMES = {
    "id": "id utteranceid redditid",
    "thread": "linkid conversationid threadid root",
    "parent": "parentid parent replyto inreplyto parentcommentid",
    "author": "author authorname username user speaker redditor poster userid authorid",
    "community": "subreddit subredditname subredditnameprefixed community communityname sub",
    "kind": "kind type datatype",
    "permalink": "permalink fulllink",
    "url": "url link",
    "utc": "createdutc utc createdatutc datetimeutc timestamputc dateutc timeutc utcdatetimestr "
    "createdtimeutc createddateutc",
    "time": "createdat datetime timestamp created createdtime createddate datecreated creationdate "
    "creationtime publishingdate publishdate publishedat published postedat dateposted posted "
    "date time",
    "title": "title",
    "selftext": "selftext",
    "body": "body",
    "text": "text content contents",
    "synthetic": "synthetic",
}
_TEXTS = {"title", "selftext", "body", "text"}
_DATES = {"createddate", "datecreated", "creationdate", "dateposted", "date", "postdate"}
ROLES = (*_NAMES, "clock")
Columns = dict[str, int]  # role -> place in the header


def _key(name: str) -> str:
    return column_name(name).replace("_", "")


def recognise(header: Sequence[str], source: Source) -> Columns:
    """The place of each role that the header names. `is_complete` says if they are enough."""
    places = {_key(name): place for place, name in reversed(list(enumerate(header)))}

    def find(names: str, prefixes: Sequence[str] = ("",)) -> int | None:
        keys = (prefix + name for prefix in prefixes for name in names.split())
        return next((places[key] for key in keys if key in places), None)

    comment_text = find("commentbody commenttext commentcontent comment")
    if comment_text is not None and find("title selftext") is not None:
        # Each row has a comment and its thread. Names without "comment" are those of the thread.
        columns = {role: find(names, ["comment"]) for role, names in _NAMES.items()}
        columns["thread"] = find("postid submissionid id")
        columns["community"] = find(_NAMES["community"])
    elif comment_text is not None or "commentid" in places:
        columns = {role: find(names, ["comment", ""]) for role, names in _NAMES.items()}
        columns["thread"] = find(f"{_NAMES['thread']} postid submissionid")
    else:
        columns = {role: find(names, ["post", "submission", ""]) for role, names in _NAMES.items()}
        columns["selftext"] = find("selftext postselftext postbody posttext postcontent post")
        only_submissions = find("title posttitle selftext") is not None and not any(
            columns[role] is not None for role in ("parent", "kind")
        )
        if "id" in places and columns["id"] != places["id"] and not only_submissions:
            # With both `id` and `post_id`, the columns named post_* describe the row's thread.
            thread = columns["id"]
            columns = {role: find(names) for role, names in _NAMES.items()} | {"thread": thread}
    if comment_text is not None:
        columns |= {"body": comment_text, "text": None}
    for role, name in source.rule.columns.items():
        if (place := places.get(_key(name))) is not None:
            rivals = {"time": ["utc"], "text": ["body", "selftext"]}.get(role, [])
            columns = {r: p for r, p in columns.items() if p != place and r not in rivals}
            columns[role] = place
    if columns.get("utc") is not None:
        columns["time"] = None  # beside created_utc, `created` and `timestamp` are local times
    elif columns.get("time") in [places[name] for name in _DATES.intersection(places)]:
        columns["clock"] = find("time")
    return {role: place for role, place in columns.items() if place is not None}


def _missing_roles(columns: Columns, source: Source) -> list[str]:
    present = {
        "text": bool(_TEXTS.intersection(columns)),
        "time": "utc" in columns or "time" in columns,
        "author": "author" in columns or bool(source.rule.author),
    }
    return [role for role, is_there in present.items() if not is_there]


def is_complete(columns: Columns, source: Source) -> bool:
    return not _missing_roles(columns, source)


def resembles_posts(columns: Columns, source: Source) -> bool:
    """Text with an author or a time is too much like posts to be skipped."""
    lacking = _missing_roles(columns, source)
    return len(columns) > 1 and lacking in ([], ["time"], ["author"])


def _require_complete(header: Sequence[str], columns: Columns, source: Source) -> None:
    keys = [_key(name) for name in header]
    for role, name in source.rule.columns.items():
        if _key(name) not in keys:
            raise StudyError(
                f'{source.name} has no column "{name}", which ingest.files gives for its {role}.'
            )
    if lacking := _missing_roles(columns, source):
        remedy = f'columns = {{ {lacking[0]} = "COLUMN" }}'
        if lacking == ["author"]:
            remedy += ', or author = "NAME" if one person wrote it all'
        raise StudyError(
            f"{source.name} looks like posts, but no column is known to hold their {lacking[0]}. "
            + source.remedy(f"{remedy}, or skip = true")
        )
    for place in columns.values():
        if keys.count(keys[place]) > 1:
            raise StudyError(
                f'{source.name} has two columns named "{header[place]}". Rename or remove one.'
            )


def post_columns(header: Sequence[str], source: Source, tally: Tally) -> Columns:
    """The columns to read, noted in the tally so that the user can check them."""
    columns = recognise(header, source)
    _require_complete(header, columns, source)
    tally.note = "Columns read: " + ", ".join(header[p] for p in sorted(set(columns.values())))
    tally.time_column = header[columns["utc" if "utc" in columns else "time"]]
    return columns
