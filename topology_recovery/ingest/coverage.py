"""Months that look as if a file were missing or cut short."""

from statistics import median

import polars as pl

MONTHS_COMPARED = 3
USUAL_POSTS = 50  # a month. With fewer, a gap or a fall can be chance
FALL = 1 / 3


def thin_months(counts: pl.DataFrame) -> tuple[list[str], list[str]]:
    """The missing months and those with a sudden fall, against the last three that had posts.

    `counts` has `month`, `submissions` and `comments`. The two kinds come in separate files, so
    each is judged alone.
    """
    missing: dict[str, list[str]] = {}
    fallen: dict[str, list[str]] = {}
    calendar = counts.sort("month").upsample("month", every="1mo").fill_null(0)
    for kind in ("submissions", "comments"):
        earlier: list[int] = []
        for month, count in calendar.select("month", kind).rows():
            usual = median(earlier[-MONTHS_COMPARED:] or [0])
            if usual >= USUAL_POSTS and count < usual * FALL:
                (fallen if count else missing).setdefault(f"{month:%Y-%m}", []).append(kind)
            if count:
                earlier.append(count)

    def named(months: dict[str, list[str]]) -> list[str]:
        return [m if len(kinds) > 1 else f"{m} ({kinds[0]})" for m, kinds in sorted(months.items())]

    return named(missing), named(fallen)
