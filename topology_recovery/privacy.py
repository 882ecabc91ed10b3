"""Small-cell suppression and rounding, for everything that may be published."""

from collections.abc import Sequence

SMALLEST_CELL = 5


def is_small(count: int) -> bool:
    """Whether a count singles out too few people to be shown. Zero singles out nobody."""
    return 0 < count < SMALLEST_CELL


def people(count: int) -> str:
    return f"fewer than {SMALLEST_CELL}" if is_small(count) else f"{count:,}"


def about(count: int, step: int = SMALLEST_CELL) -> str:
    """To the nearest `step`, so that one person more or less seldom shows."""
    if count < SMALLEST_CELL:
        return people(count)
    return f"about {(count + step // 2) // step * step:,}"


def roughly(count: int) -> str:
    """To two digits, for posts and windows, of which one person has many."""
    return about(count, max(SMALLEST_CELL, 10 ** (len(str(count)) - 2)))


def hidden_cells(counts: Sequence[int]) -> list[bool]:
    """Which cells to hide among counts whose total is public.

    A lone hidden cell could be had by subtraction, so the next smallest goes with it.
    """
    hidden = [is_small(count) for count in counts]
    others = [index for index, count in enumerate(counts) if count >= SMALLEST_CELL]
    if sum(hidden) == 1 and others:
        hidden[min(others, key=counts.__getitem__)] = True
    return hidden
