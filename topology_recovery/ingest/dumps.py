"""JSON files to cells: the dumps, ConvoKit's utterances, and saved API answers."""

import codecs
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import polars as pl

from topology_recovery.errors import StudyError
from topology_recovery.ingest import streams
from topology_recovery.ingest.columns import post_columns, recognise, resembles_posts
from topology_recovery.ingest.source import NotPosts, Source, Tally
from topology_recovery.progress import Advance
from topology_recovery.threads import interleaved

MAX_DOCUMENT_BYTES = 256 * 2**20
MAX_TITLES_BYTES = 2 * 2**30
_SAMPLE_LINES = 200
_BATCH_ROWS = 30_000
_BATCH_BYTES = 48 * 2**20
# One dump can change its keys midway, and hold both kinds of post.
_DUMP_KEYS = "id author subreddit created_utc title selftext body parent_id link_id synthetic"
_UNREADABLE = ("not valid JSON", "not UTF-8 text")
_IDS = ("id", "parent", "thread")

# Given a dump's lines, which of them may be wanted. The others are never parsed.
Screen = Callable[[pl.Series], pl.Series]


class _Meta(msgspec.Struct, gc=False):
    subreddit: str | None = None
    permalink: str | None = None
    title: str | None = None


class _Conversation(msgspec.Struct, gc=False):
    meta: _Meta | None = None
    title: str | None = None  # where corpora before ConvoKit 2.3 have it


class _Malformed(ValueError):
    """The message is stored and shown, so it never quotes the record."""


def _decode(decoder: msgspec.json.Decoder[Any], text: bytes | str) -> Any:
    try:
        try:
            return decoder.decode(text)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            # Reddit cuts texts in the middle of an emoji, and pandas writes NaN. Only the standard
            # parser accepts those.
            text = text if isinstance(text, str) else text.decode()
            mended = json.dumps(json.loads(text, parse_constant=lambda _: None), ensure_ascii=False)
            return decoder.decode(
                mended.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            )
    except msgspec.ValidationError as error:
        raise _Malformed(str(error)) from None
    except UnicodeError:
        raise _Malformed("not UTF-8 text") from None
    except RecursionError:
        raise _Malformed("nested too deeply") from None
    except ValueError:
        raise _Malformed("not valid JSON") from None


class _Parser:
    """Decodes only the keys that have a role."""

    def __init__(self, keys: Sequence[str], source: Source, tally: Tally) -> None:
        columns = post_columns(keys, source, tally)
        self._places = {role: f"key{place}" for role, place in columns.items()}
        names = {f"key{place}": keys[place] for place in columns.values()}
        fields: list[Any] = [(name, str | int | float | bool | None, None) for name in names]
        self._titles = _titles(source) if source.titles else None
        self._has_meta = "meta" in keys and "community" not in columns
        if self._has_meta:
            fields.append(("meta", _Meta | None, None))
        self._record = msgspec.defstruct("Record", fields, rename=names, gc=False)
        self._decoder = msgspec.json.Decoder(self._record)

    def cells(self, lines: Iterable[tuple[int, bytes | str]]) -> pl.DataFrame:
        numbers: list[int] = []
        records, problems = [], {}
        for number, line in lines:
            if line and not line.isspace():
                try:
                    records.append(_decode(self._decoder, line))
                except _Malformed as error:
                    problems[len(numbers)] = str(error)
                    records.append(self._record())
                numbers.append(number)
        values = {role: list(map(attrgetter(key), records)) for role, key in self._places.items()}
        for role in values.keys() & _IDS:
            # Some dumps hold the number that the base-36 id stands for.
            values[role] = [np.base_repr(v, 36) if type(v) is int else v for v in values[role]]
        if self._has_meta:
            values["community"] = [r.meta and r.meta.subreddit for r in records]
        if self._titles is not None and "id" in values:
            values["title"] = [self._titles.get(post_id) for post_id in values["id"]]
        values["problem"] = list(map(problems.get, range(len(numbers))))
        return pl.DataFrame(
            [pl.Series("line", numbers, pl.Int64), *(_text(*column) for column in values.items())]
        )


def _text(name: str, values: list[Any]) -> pl.Series:
    return pl.Series(
        name, [v if v is None or type(v) is str else str(v) for v in values], pl.String
    )


def _titles(source: Source) -> dict[str, str | None]:
    assert source.titles
    if source.titles.stat().st_size > MAX_TITLES_BYTES:
        raise StudyError(
            f"The conversations.json beside {source.name} is above the limit of "
            f"{MAX_TITLES_BYTES // 2**30} GiB. Split the corpus, or use the dumps."
        )
    try:
        decoder = msgspec.json.Decoder(dict[str, _Conversation])
        threads = _decode(decoder, source.titles.read_bytes())
    except _Malformed as error:
        raise streams.damaged(source, f"the conversations.json beside it: {error}") from None
    return {key: (entry.meta or entry).title for key, entry in threads.items()}


def _keys(lines: Iterable[bytes]) -> list[str]:
    keys: dict[str, None] = {}
    decoder = msgspec.json.Decoder(dict[str, msgspec.Raw])
    for line in islice(filter(bytes.strip, lines), _SAMPLE_LINES):
        with suppress(_Malformed):
            keys |= dict.fromkeys(_decode(decoder, line))
    return list(keys)


def _document_records(source: Source) -> list[msgspec.Raw] | None:
    """The records of a file that is one JSON list, alone or under a key. None if it is not one."""
    content = streams.head(source, MAX_DOCUMENT_BYTES + 1).removeprefix(codecs.BOM_UTF8)
    if len(content) > MAX_DOCUMENT_BYTES:
        raise StudyError(
            f"{source.name} is one JSON document above the limit of {MAX_DOCUMENT_BYTES // 2**20} "
            "MiB. Give it one record a line, for example with `jq -c '.[]'`."
        )
    try:
        whole = _decode(msgspec.json.Decoder(list[msgspec.Raw] | dict[str, msgspec.Raw]), content)
    except _Malformed:
        return None
    if isinstance(whole, list):
        return whole
    lists = [value for value in whole.values() if bytes(memoryview(value)[:1]) == b"["]
    if resembles_posts(recognise(list(whole), source), source) or not lists:
        return [msgspec.Raw(content)]
    return msgspec.json.decode(max(lists, key=len), type=list[msgspec.Raw])


def read_json(
    source: Source, tally: Tally, advance: Advance, screen: Screen | None
) -> Iterator[pl.DataFrame]:
    head = streams.head(source).removeprefix(codecs.BOM_UTF8).lstrip()
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise StudyError(f"{source.name} is UTF-16 text. Save it as UTF-8, as JSON requires.")
    lines = head.split(b"\n", 10 * _SAMPLE_LINES)
    keys = [] if head[:1] == b"[" else _keys(lines)
    has_posts = resembles_posts(recognise(keys, source), source)
    is_json_lines = has_posts or (bool(keys) and len(head.rstrip()) > len(lines[0]))
    if not is_json_lines and (records := _document_records(source)) is not None:
        yield from _read_document(source, records, tally)
        return
    is_dump = {"id", "author", "created_utc"} <= set(keys) or not has_posts
    if is_dump:
        keys = list(dict.fromkeys([*keys, *_DUMP_KEYS.split()]))
        tally.format = "dump"
    else:
        tally.format = "convokit" if "speaker" in keys else "json"
    parser, next_line = _Parser(keys, source, tally), 1
    waiting: list[tuple[int, bytes | str]] = []
    size, chunk = 0, b""
    for chunk in interleaved([streams.chunks(source, advance)], 1):  # decompresses on a thread
        if len(waiting) >= _BATCH_ROWS or size > _BATCH_BYTES:
            yield parser.cells(waiting)
            waiting, size = [], 0
        chunk = chunk.removeprefix(codecs.BOM_UTF8) if next_line == 1 else chunk
        count, wanted = _wanted_lines(chunk, next_line, screen if is_dump else None, tally)
        waiting += wanted
        size += sum(len(line) for _, line in wanted)
        next_line += count
    cells = parser.cells(waiting)
    unreadable_last_line = cells.filter(pl.col("problem").is_in(_UNREADABLE), line=next_line - 1)
    if len(unreadable_last_line) and not chunk.endswith(b"\n") and next_line > 2:
        raise streams.damaged(source, f"line {next_line - 1} stops in mid-record")
    yield cells


def _wanted_lines(
    chunk: bytes, first_line: int, screen: Screen | None, tally: Tally
) -> tuple[int, list[tuple[int, bytes | str]]]:
    """A chunk's number of lines, and those of them to parse, with their numbers."""
    if screen:
        with suppress(pl.exceptions.ComputeError):  # not UTF-8: the parser will say which line
            texts = pl.read_lines(chunk).to_series()
            wanted = screen(texts)
            wanted[-1] = True  # so that a file which stops in mid-record is noticed
            tally.read += len(texts) - int(wanted.sum())
            numbers = wanted.arg_true().cast(pl.Int64) + first_line
            return len(texts), list(zip(numbers, texts.filter(wanted), strict=True))
    lines = chunk.removesuffix(b"\n").split(b"\n")
    return len(lines), list(enumerate(lines, first_line))


def _read_document(
    source: Source, records: list[msgspec.Raw], tally: Tally
) -> Iterator[pl.DataFrame]:
    keys = _keys(map(bytes, records))
    if not resembles_posts(recognise(keys, source), source):
        raise NotPosts("JSON without a list of posts", may_hold_posts=len(records) > 1)
    tally.format = "json"
    parser, numbered = _Parser(keys, source, tally), enumerate(map(bytes, records), 1)
    while batch := list(islice(numbered, _BATCH_ROWS)):
        yield parser.cells(batch)
