"""The three passes that cut whole-Reddit dumps down to a study.

Each first screens raw lines with a regular expression, which is several times as fast as parsing
them, and then decides exactly on the few that are left.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.ingest.records import per_distinct
from topology_recovery.ingest.source import Tally
from topology_recovery.ingest.times import FIRST_SECOND, last_second


class Lookup:
    """Maps keys to times in seconds. A Polars join would hash every key again for each batch."""

    def __init__(self, keys: pl.Series, seconds: pl.Series) -> None:
        hashes = keys.hash().to_numpy()
        order = np.argsort(hashes)
        self._hashes = np.append(hashes[order], np.iinfo(np.uint64).max)
        self._seconds = np.append(seconds.to_numpy()[order].astype(float), np.nan)

    def __call__(self, keys: pl.Series) -> np.ndarray:
        """NaN, which fails every comparison, for a key that is not there."""
        hashes = keys.hash().to_numpy()
        places = np.searchsorted(self._hashes, hashes)
        return np.where(self._hashes[places] == hashes, self._seconds[places], np.nan)


def _screen(lines: pl.Series, key: str, is_wanted: Callable[[pl.Series], np.ndarray]) -> pl.Series:
    """Which lines have a wanted value under this JSON key.

    Any match counts, since a crosspost also holds the keys of its original. A line whose value is
    not a plain string is kept, for the parser to decide.
    """
    matches = lines.str.extract_all(rf'"{key}"\s*:\s*(?:"[\w\[\]-]*"|[^n\s])')
    line_of_match = np.repeat(np.arange(len(lines)), matches.list.len().to_numpy())
    values = matches.filter(matches.list.len() > 0).explode().str.extract(r':\s*"(.*)"$')
    wanted = np.zeros(len(lines), bool)
    if len(line_of_match):
        wanted[line_of_match[values.is_null().to_numpy() | is_wanted(values)]] = True
    return pl.Series(wanted)


@dataclass(frozen=True)
class InCommunities:
    """The first pass. It also finds the file's span, and parses any line of an unusual shape."""

    communities: Sequence[str]

    def screen(self, lines: pl.Series, tally: Tally) -> pl.Series:
        times = lines.str.extract_all(r'"created_utc"\s*:\s*"?\d{10}\b')
        seconds = times.explode().str.tail(10).cast(pl.Int64, strict=False)
        tally.cover(seconds.clip(FIRST_SECOND, last_second()))
        names = "|".join(map(re.escape, self.communities))
        usual = (times.list.len() > 0) & lines.str.contains(r'"subreddit"\s*:\s*"[\w.:-]+"')
        return ~usual | lines.str.contains(rf'"subreddit"\s*:\s*"(?i:{names})"')

    def keep(self, rows: pl.DataFrame) -> pl.Series:
        return rows["community"].str.to_lowercase().is_in(self.communities).fill_null(False)


@dataclass(frozen=True)
class ByMembers:
    """The second pass: what the authors in those communities wrote elsewhere."""

    first: InCommunities
    since: Lookup  # by pseudonym
    pseudonyms: Pseudonyms

    def screen(self, lines: pl.Series, tally: Tally) -> pl.Series:
        def is_member(names: pl.Series) -> np.ndarray:
            return ~np.isnan(self.since(per_distinct(names, self.pseudonyms.of)))

        return _screen(lines, "author", is_member)

    def keep(self, rows: pl.DataFrame) -> pl.Series:
        theirs = rows["seconds"].to_numpy() >= self.since(rows["user_id"])
        return pl.Series(theirs) & ~self.first.keep(rows)


@dataclass(frozen=True)
class InConversation:
    """The third pass: the posts that members answered, and the direct replies to theirs."""

    second: ByMembers
    answered_since: Lookup  # both by kind and id, as in "comment abc"
    replies_until: Lookup

    def screen(self, lines: pl.Series, tally: Tally) -> pl.Series:
        def among(lookup: Lookup) -> Callable[[pl.Series], np.ndarray]:
            def test(ids: pl.Series) -> np.ndarray:
                bare = ids.str.to_lowercase().str.replace("^t[13]_", "")
                return ~np.isnan(np.fmax(lookup("comment " + bare), lookup("submission " + bare)))

            return test

        answered = _screen(lines, "id", among(self.answered_since))
        return answered | _screen(lines, "parent_id", among(self.replies_until))

    def keep(self, rows: pl.DataFrame) -> pl.Series:
        seconds = rows["seconds"].to_numpy()
        answered = seconds >= self.answered_since(rows["kind"] + " " + rows["post_id"])
        reply = seconds <= self.replies_until(rows["parent_kind"] + " " + rows["parent_id"])
        earlier = self.second.first.keep(rows) | self.second.keep(rows)
        return pl.Series(answered | reply) & ~earlier
