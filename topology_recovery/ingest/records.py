"""One line of a Pushshift or Arctic Shift dump to one post."""

import json
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
import numpy as np

FIRST_MONTH = datetime(2005, 6, 1, tzinfo=UTC)  # when Reddit opened
MAX_TEXT_CHARACTERS = 200_000  # Reddit allows 40,000, and escaping can multiply them by five
_KINDS = {"t1_": "comment", "t3_": "submission"}
_NOBODY = {"", "[deleted]", "[removed]"}


class MalformedRecord(ValueError):
    """The message is stored and shown, so it never quotes the record."""


class _Record(msgspec.Struct):
    id: str | int
    created_utc: int | float | str
    author: str | int | None = None
    subreddit: str | None = None
    body: str | msgspec.UnsetType | None = msgspec.UNSET
    title: str | None = None
    selftext: str | None = None
    parent_id: str | int | None = None
    link_id: str | int | None = None
    synthetic: bool = False


class Post(NamedTuple):
    """A record as the file has it: the author's name and the Markdown are still there."""

    post_id: str
    kind: str
    author: str | None
    community: str | None
    created_at: float
    title: str | None
    body: str | None
    parent_id: str | None
    parent_kind: str | None
    thread_id: str | None
    synthetic: bool


_DECODER = msgspec.json.Decoder(_Record)
_FIRST_SECOND = FIRST_MONTH.timestamp()


def parse_line(line: bytes, now: float) -> Post:
    record = _decode(line)
    post_id, _ = _reddit_id(record.id)
    if not post_id:
        raise MalformedRecord("id is empty")
    parent_id = parent_kind = None
    if record.title is not None:
        kind, body, thread_id = "submission", record.selftext, post_id
    elif record.body is not msgspec.UNSET:
        kind, body, thread_id = "comment", record.body, _reddit_id(record.link_id)[0]
        parent_id, parent_kind = _reddit_id(record.parent_id)
        if parent_id and not parent_kind:
            parent_kind = "submission" if parent_id == thread_id else "comment"
    else:
        raise MalformedRecord("neither a title nor a body, so not a post")
    if len(body or "") + len(record.title or "") > MAX_TEXT_CHARACTERS:
        raise MalformedRecord(f"text above the limit of {MAX_TEXT_CHARACTERS:,} characters")
    created_at = _seconds(record.created_utc)
    if not _FIRST_SECOND <= created_at <= now:
        raise MalformedRecord("created_utc is not between June 2005 and now, in seconds")
    author = "" if record.author is None else str(record.author).strip()
    return Post(
        post_id,
        kind,
        None if author in _NOBODY else author,
        record.subreddit or None,
        created_at,
        record.title,
        body,
        parent_id or None,
        parent_kind,
        thread_id or None,
        record.synthetic,
    )


def _decode(line: bytes) -> _Record:
    try:
        try:
            return _DECODER.decode(line)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            # Reddit cuts texts in the middle of an emoji, which only the standard parser accepts.
            lenient = json.dumps(json.loads(line.decode()), ensure_ascii=False)
            return _DECODER.decode(
                lenient.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            )
    except msgspec.ValidationError as error:
        raise MalformedRecord(str(error)) from None
    except UnicodeError:
        raise MalformedRecord("not UTF-8 text") from None
    except RecursionError:
        raise MalformedRecord("nested too deeply") from None
    except ValueError:
        raise MalformedRecord("not valid JSON") from None


def _reddit_id(value: str | int | None) -> tuple[str, str | None]:
    """The id without its prefix, and the kind that the prefix gave."""
    if isinstance(value, int):  # some dumps hold the number that the base-36 id stands for
        return np.base_repr(value, 36).lower(), None
    kind = _KINDS.get(value[:3]) if value else None
    return (value or "")[3 if kind else 0 :], kind


def _seconds(value: float | str) -> float:
    if not isinstance(value, str):
        return value
    try:
        return float(value)
    except ValueError:
        try:
            moment = datetime.fromisoformat(value.removesuffix(" UTC"))
        except ValueError:
            raise MalformedRecord("created_utc is neither seconds nor an ISO 8601 time") from None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
