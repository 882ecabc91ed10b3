"""Reddit's Markdown to the author's own words."""

import html
import re
from collections.abc import Callable

import polars as pl

from topology_recovery.ingest.pseudonyms import MENTION, Pseudonyms

_ENTITY = r"&#?\w{1,8};"
_REMOVED_NOTICE = (
    r"(?i)^\[\s*(removed|deleted)( by (reddit|user|moderator))?\s*\]$"
    r"|^\[ ?removed by reddit on account of"
)
_REWRITES = [
    (r"\r\n?", "\n"),
    (r"[\x00-\x08\x0b-\x1f\x7f\u200b\ufeff]", ""),
    (r">!(.*?)!<", "$1"),  # a spoiler, which looks like a quotation
    (r"(?m)^[ \t]*>.*$", ""),  # other people's words
    (r"\\([[:punct:]])", "$1"),
    (r"!?\[([^\[\]\n]*)\]\((?:https?://|www\.|/|giphy|img|emote|mailto:)[^)\s]*\)", "$1"),
    (r"(?i)\b(?:https?://|www\.)\S+", ""),
    (r"\*{1,3}([^*\s](?:[^*\n]*[^*\s])?)\*{1,3}", "$1"),
    (r"~~|`+|(?m)^#{1,6}[ \t]+", ""),
    (r"[ \t\u00a0]+", " "),
    (r" ?\n\s*", "\n"),
]


def _unescape(text: str) -> str:
    # Reddit escapes the ampersand of entities that its editor wrote, so there are two layers.
    for _ in range(2):
        text = re.sub(_ENTITY, lambda match: html.unescape(match[0]), text)
    return text


def _rewrite_matches(texts: pl.Series, pattern: str, rewrite: Callable[[str], str]) -> pl.Series:
    """Call Python only for the few texts that need it."""
    rows = texts.str.contains(pattern).arg_true()
    return texts.scatter(rows, [rewrite(t) for t in texts[rows]]) if len(rows) else texts


def plain_text(markdown: pl.Series, pseudonyms: Pseudonyms) -> pl.Series:
    """Text without markup, links, quoted lines or usernames; null where nothing is left."""
    texts = _rewrite_matches(markdown.clone(), _ENTITY, _unescape).str.normalize("NFC")
    for pattern, replacement in _REWRITES:
        texts = texts.str.replace_all(pattern, replacement)
    texts = _rewrite_matches(texts.str.strip_chars(), MENTION, pseudonyms.in_text)
    return texts.set((texts.str.contains(_REMOVED_NOTICE) | (texts == "")).fill_null(False), None)
