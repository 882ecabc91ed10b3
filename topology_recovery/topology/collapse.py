"""Edge collapse: a much smaller graph with the same Vietoris-Rips persistence.

This is the backward algorithm of Glisse and Pritam, *Swap, Shift and Trim to Edge Collapse a
Filtration*, with neighbourhoods as bit sets. An edge is dominated while one common neighbour of
its ends is adjacent to all the others. Until that ends it adds no topology, so it can enter later,
or never.
"""

from typing import Any

import numpy as np
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

_NEVER = np.iinfo(np.int32).max
_ONE = np.uint64(1)


@intrinsic
def _lowest_bit(context: Any, word: Any) -> Any:
    """The place of a word's lowest set bit, as one machine instruction."""

    def emit(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.uint64), emit


@njit(cache=True, nogil=True)
def _dominator(
    common: np.ndarray, now: int, times: np.ndarray, early: np.ndarray, late: np.ndarray,
    candidates: np.ndarray,
) -> int:  # fmt: skip
    """A member of `common` that is adjacent to all the others at time `now`, or -1."""
    words = len(common)
    for word in range(words):
        candidates[word] = common[word]
    for place in range(words):
        while candidates[place]:
            vertex = 64 * place + _lowest_bit(candidates[place])
            candidates[place] &= candidates[place] - _ONE
            stranger = -1
            for word in range(words):
                doubtful = common[word] & ~early[vertex, word]
                while doubtful and stranger < 0:
                    other = 64 * word + _lowest_bit(doubtful)
                    doubtful &= doubtful - _ONE
                    if times[vertex, other] > now:
                        stranger = other
            if stranger < 0:
                return vertex
            for word in range(words):  # a dominator has to know the stranger
                candidates[word] &= early[stranger, word] | late[stranger, word]
    return -1


@njit(cache=True, nogil=True)
def _entry_times(ends: np.ndarray, count: int) -> np.ndarray:
    """For edges (edges, 2) in order of entry, the edge with which each must enter."""
    words = (count + 63) // 64
    times = np.full((count, count), _NEVER, np.int32)
    # Neighbours by the edges before the present one, and by the later ones that were kept.
    early, late = np.zeros((count, words), np.uint64), np.zeros((count, words), np.uint64)
    common, scratch = np.zeros(words, np.uint64), np.zeros(words, np.uint64)
    for vertex in range(count):
        times[vertex, vertex] = -1
        early[vertex, vertex >> 6] |= _ONE << np.uint64(vertex & 63)
    for edge in range(len(ends)):
        for side in range(2):
            u, v = ends[edge, side], ends[edge, 1 - side]
            times[u, v] = edge
            early[u, v >> 6] |= _ONE << np.uint64(v & 63)
    entries = np.empty(len(ends), np.int32)
    coming, comes_at = np.empty(count, np.int64), np.empty(count, np.int64)
    for edge in range(len(ends) - 1, -1, -1):
        u, v = ends[edge, 0], ends[edge, 1]
        bit_u, bit_v = _ONE << np.uint64(u & 63), _ONE << np.uint64(v & 63)
        early[u, v >> 6] ^= bit_v
        early[v, u >> 6] ^= bit_u
        waiting = 0
        for word in range(words):
            common[word] = early[u, word] & early[v, word]
            later = (early[u, word] | late[u, word]) & (early[v, word] | late[v, word])
            later ^= common[word]
            while later:
                coming[waiting] = other = 64 * word + _lowest_bit(later)
                comes_at[waiting] = max(times[u, other], times[v, other])
                later &= later - _ONE
                waiting += 1
        now = edge
        while now != _NEVER:
            chief = _dominator(common, now, times, early, late, scratch)
            if chief < 0:
                break
            since, now = now, _NEVER
            for i in range(waiting):
                if since < comes_at[i] < min(now, times[chief, coming[i]]):
                    now = comes_at[i]
            for i in range(waiting):
                if comes_at[i] <= now:
                    common[coming[i] >> 6] |= _ONE << np.uint64(coming[i] & 63)
        entries[edge] = times[u, v] = times[v, u] = now
        if now != _NEVER:
            late[u, v >> 6] |= bit_v
            late[v, u >> 6] |= bit_u
    return entries


@njit(cache=True, nogil=True)
def _short_edges(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ends and lengths, up to the length at which one point sees all and the complex is a cone."""
    count = len(points)
    ends = np.empty((count * (count - 1) // 2, 2), np.int64)
    lengths, reach, edge = np.empty(len(ends)), np.zeros(count), 0
    for u in range(count):
        for v in range(u):
            square = 0.0
            for axis in range(points.shape[1]):
                square += (points[u, axis] - points[v, axis]) ** 2
            ends[edge, 0], ends[edge, 1], lengths[edge] = u, v, np.sqrt(square)
            reach[u], reach[v] = max(reach[u], lengths[edge]), max(reach[v], lengths[edge])
            edge += 1
    cone, kept = reach.min(), 0
    for edge in range(len(ends)):
        ends[kept, 0], ends[kept, 1], lengths[kept] = ends[edge, 0], ends[edge, 1], lengths[edge]
        kept += lengths[edge] <= cone
    return ends[:kept], lengths[:kept]


def collapsed_edges(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ends (edges, 2) and the lengths at which they enter, in rising order."""
    ends, lengths = _short_edges(points)
    order = lengths.argsort()
    ends, lengths = ends.take(order, axis=0), lengths[order]
    entries = _entry_times(ends, len(points))
    order = entries.argsort()[: np.count_nonzero(entries != _NEVER)]
    return ends.take(order, axis=0), lengths[entries[order]]
