"""Times as files spell them, to seconds in UTC."""

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import polars as pl

FIRST_MONTH = datetime(2005, 6, 1, tzinfo=UTC)  # when Reddit opened
FIRST_SECOND = int(FIRST_MONTH.timestamp())
DAY = 86_400
# How exact a row's time is. A post takes the time of its copy with the lowest rank.
EXACT, ZONE_ASSUMED, MINUTE_ONLY, DATE_ONLY = range(4)

ORDERS = {"dmy": ["%d %m %Y", "%d %m %y"], "mdy": ["%m %d %Y", "%m %d %y"], "ymd": ["%y %m %d"]}
_UNAMBIGUOUS_LAYOUTS = [
    "%Y %m %d",
    "%Y%m%d",
    "%d %b %Y",
    "%b %d %Y",
    "%Y %b %d",
    "%d %b %y",
    "%b %d %y",
]
_FILLER = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|of|at|t")
_SPELLING = (
    r"^(?<date>.*?)(?:(?:^|[\sT_t,])(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,]\d+)?)?"
    r"\s*(?<half>(?i:[ap])\.?(?i:m)\.?)?\s*"
    r"(?<zone>(?i:z|utc|gmt))?\s*(?:(?<sign>[+-])(?<hours>\d\d?):?(?<minutes>\d\d)?)?"
    r"(?:\s*(?i:utc))?(?:\s+(?<year>\d{4}))?)?$"
)
_GROUPED = r"^\d{1,3}(?:[.,'\s]\d{3}){3,}(?:[.,]\d{1,2})?$"
_EXCEL_EPOCH_DAYS = 25_569


def last_second() -> int:
    """Tomorrow, to allow for a slow clock; but within this month, which is the last partition."""
    later = datetime.now(UTC).replace(day=28, hour=0, minute=0, second=0) + timedelta(days=4)
    return min(int(later.replace(day=1).timestamp()) - 1, int(time.time()) + DAY)


@lru_cache(2**16)
def _midnight(date: str, order: str | None) -> int | None:
    """A date's first second. An ambiguous date, such as 01/02/2020, needs an `order`."""
    words = [w for w in re.findall(r"\d+|[^\W\d_]+", date.lower()) if not _FILLER.fullmatch(w)]
    text = " ".join(word[:3] if word.isalpha() else word for word in words)
    for layout in ORDERS[order] if order else _UNAMBIGUOUS_LAYOUTS:
        with suppress(ValueError):
            if layout != "%Y%m%d" or len(text) == 8:
                return int(datetime.strptime(text, layout).replace(tzinfo=UTC).timestamp())
    return None


def _parts(spelled: pl.Series) -> pl.DataFrame:
    parts = spelled.str.head(100).str.extract_groups(_SPELLING).struct.unnest()
    return parts.with_columns(date=pl.concat_str("date", "year", separator=" ", ignore_nulls=True))


def _numbers(times: pl.Series) -> pl.Series:
    if (numbers := times.cast(pl.Float64, strict=False)).null_count() == times.null_count():
        return numbers
    text = pl.lit(times)
    ungrouped = text.str.replace_all(r"[.,'\s](\d{3})", "$1")
    plain = pl.when(text.str.contains(_GROUPED)).then(ungrouped).otherwise(text)
    return pl.select(plain.str.replace(",", ".").cast(pl.Float64, strict=False)).to_series()


def unordered_dates(times: pl.Series) -> set[str]:
    """The dates, such as 01/02/2020, that cannot be read without knowing the order."""
    dates = _parts(times.filter(_numbers(times).is_null()).drop_nulls())["date"].unique()
    return {date for date in dates if any(_midnight(date, order) for order in ORDERS)}


def possible_orders(dates: Iterable[str]) -> list[str]:
    """The orders that put every date in Reddit's lifetime. Those that read alike count as one."""
    last = last_second()

    def reading(date: str, order: str) -> int | None:
        second = _midnight(date, order)
        return second if second and FIRST_SECOND <= second <= last else None

    readings = [row for date in dates if any(row := [reading(date, order) for order in ORDERS])]
    by_result = {tuple(row[i] for row in readings): order for i, order in enumerate(ORDERS)}
    return [order for result, order in by_result.items() if all(result)]


def parse_times(times: pl.Series, order: str | None, zone: str | None) -> pl.DataFrame:
    """`seconds` (null if unreadable) and `time_rank`. `zone` is that of times which name none."""
    number = pl.lit(_numbers(times))
    # Seconds, milli-, micro- or nanoseconds: for Reddit's years, the size tells which.
    since_1970 = pl.coalesce(
        pl.when(number.is_between(1e9 * unit, 1e10 * unit)).then(number / unit)
        for unit in (1, 1e3, 1e6, 1e9)
    )
    frame = pl.select(
        epoch=since_1970.cast(pl.Int64),
        serial=pl.when(number.is_between(30_000, 100_000)).then(number - _EXCEL_EPOCH_DAYS),
    )
    rank_without_zone = EXACT if zone else ZONE_ASSUMED
    if not frame["epoch"].has_nulls():
        return frame.select(seconds="epoch", time_rank=pl.lit(rank_without_zone))
    parts = _parts(times.set(frame["epoch"].is_not_null(), None))
    dates = parts["date"].drop_nulls().unique()
    midnights = pl.Series(
        [_midnight(d, None) or _midnight(d, order) for d in dates], dtype=pl.Int64
    )

    def integer(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False).fill_null(0)

    afternoon = pl.col("half").str.contains("(?i)p").cast(pl.Int64)
    hour = (integer("hour") % 12 + 12 * afternoon).fill_null(integer("hour"))
    clock = pl.when(hour < 24, integer("minute") < 60, integer("second") < 61).then(
        hour * 3600 + integer("minute") * 60 + integer("second")
    )
    local = pl.coalesce(
        (pl.col("serial") * DAY).round().cast(pl.Int64),
        pl.col("date").replace_strict(dates, midnights, default=None, return_dtype=pl.Int64)
        + clock,
    )
    offset = integer("hours") * 3600 + integer("minutes") * 60
    offset = pl.when(pl.col("sign") == "-").then(-offset).otherwise(offset)
    has_zone = pl.col("zone").is_not_null() | pl.col("sign").is_not_null()
    date_only = ~has_zone & (local % DAY == 0)
    moment = pl.from_epoch(local.clip(0, 10**10))
    in_zone = moment.dt.replace_time_zone(zone or "UTC", ambiguous="earliest", non_existent="null")
    return frame.hstack(parts).select(
        seconds=pl.coalesce(
            "epoch",
            pl.when(has_zone | date_only).then(local - offset).otherwise(in_zone.dt.epoch("s")),
        ),
        time_rank=pl.when(pl.col("epoch").is_not_null())
        .then(rank_without_zone)
        .when(date_only)
        .then(DATE_ONLY)
        .when(pl.col("serial").is_null() & pl.col("second").is_null())
        .then(MINUTE_ONLY)
        .when(has_zone)
        .then(EXACT)
        .otherwise(rank_without_zone),
    )
