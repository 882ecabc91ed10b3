"""Cutting texts into windows, and grouping windows into batches with little padding."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

MOST_PADDING = 0.125


@dataclass(frozen=True)
class Windows:
    """The token windows of some texts, longest first."""

    tokens: np.ndarray  # every text's token ids, end to end, without special tokens
    starts: np.ndarray  # (windows,) offsets into `tokens`
    lengths: np.ndarray  # (windows,)
    owners: np.ndarray  # (windows,) index of the text
    token_counts: np.ndarray  # (texts,) tokens read
    was_cut: np.ndarray  # (texts,) whether the text went on beyond the limit


def split_windows(token_ids: Iterable[list[int]], window: int, limit: int) -> Windows:
    """Split each text's first `limit` tokens into equal windows of at most `window`.

    Equal windows avoid a last one of a few tokens, which would carry no context.
    """
    # Taking one list at a time keeps the interpreter free for the thread that feeds the device.
    flat, sizes = array("i"), []
    for ids in token_ids:
        flat.fromlist(ids)
        sizes.append(len(ids))
    flat.append(0)  # lets an empty text be gathered like any other
    tokens, totals = np.frombuffer(flat, np.intc), np.array(sizes, np.int64)
    read_lengths = np.minimum(totals, limit)
    counts = np.maximum(1, -(-read_lengths // window))  # rounded up
    owners = np.repeat(np.arange(len(totals)), counts)
    position = np.arange(len(owners)) - np.repeat(np.cumsum(counts) - counts, counts)
    first = read_lengths[owners] * position // counts[owners]
    lengths = read_lengths[owners] * (position + 1) // counts[owners] - first
    starts = (np.cumsum(totals) - totals)[owners] + first
    order = np.argsort(-lengths, kind="stable")
    return Windows(
        tokens, starts[order], lengths[order], owners[order], read_lengths, totals > limit
    )


def batch_end(widths: np.ndarray, start: int, budget: int) -> int:
    """Where the batch that begins at `start` ends, for widths in falling order."""
    candidates = widths[start : start + max(1, budget // max(1, widths[start]))]
    return start + int(np.count_nonzero(candidates >= widths[start] * (1 - MOST_PADDING)))


@dataclass(frozen=True)
class Framing:
    """The special tokens that a tokenizer puts around a text."""

    before: list[int]
    after: list[int]
    padding: int

    @classmethod
    def of(cls, tokenizer: Any) -> "Framing":
        bare = tokenizer("a", add_special_tokens=False)["input_ids"]
        framed = tokenizer("a")["input_ids"]
        at = framed.index(bare[0])
        return cls(framed[:at], framed[at + len(bare) :], tokenizer.pad_token_id or 0)

    @property
    def size(self) -> int:
        return len(self.before) + len(self.after)

    def pad(self, windows: Windows, rows: slice) -> np.ndarray:
        """Token ids (rows, longest) of framed windows, padded on the right."""
        starts, lengths = windows.starts[rows, None], windows.lengths[rows, None]
        columns = np.arange(lengths.max() + self.size) - len(self.before)
        ids = np.where(
            columns < lengths, windows.tokens.take(starts + columns, mode="clip"), self.padding
        )
        ids[:, : len(self.before)] = self.before
        ends = lengths + len(self.before) + np.arange(len(self.after))
        np.put_along_axis(ids, ends, np.array(self.after, ids.dtype), axis=1)
        return ids
