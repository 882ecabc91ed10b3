"""Hashed words and word pairs, which give the heads what an embedding blurs: wording and tone."""

import re
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

BUCKETS = 2**15
_TOKEN = re.compile(r"\w+|[?!.]")
_APOSTROPHES = str.maketrans("", "", "'’")
_CHARACTERS_READ = 5000


class Terms(NamedTuple):
    """Which buckets occur in which text, each pair once."""

    rows: np.ndarray
    buckets: np.ndarray
    texts: int

    def weights(self, idf: np.ndarray) -> np.ndarray:
        """Each pair's inverse document frequency, scaled so that a text has length one."""
        weights = idf[self.buckets].astype(np.float64)
        return weights / np.sqrt(np.bincount(self.rows, weights**2, self.texts))[self.rows]


def hashed_terms(texts: Sequence[str]) -> Terms:
    words = [_TOKEN.findall(t[:_CHARACTERS_READ].lower().translate(_APOSTROPHES)) for t in texts]
    rows = np.repeat(np.arange(len(texts)), [len(text) for text in words])
    current = np.array([zlib.crc32(word.encode()) for text in words for word in text], np.int64)
    previous = np.where(np.diff(rows, prepend=-1) > 0, 1, np.roll(current, 1))
    pairs = (previous * 1_000_003 + current * 31) >> 7
    cells = np.unique(np.tile(rows, 2) * BUCKETS + np.concatenate([current, pairs]) % BUCKETS)
    return Terms(cells // BUCKETS, cells % BUCKETS, len(texts))
