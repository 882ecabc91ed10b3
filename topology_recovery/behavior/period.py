"""The stretch of time that the behaviour analysis covers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from itertools import groupby
from math import ceil
from statistics import fmean

from topology_recovery.errors import NotEnoughData

DAYS_PER_MONTH = 365.25 / 12
# A small corpus may have no post in the first or last days of a month that its files cover.
QUIET_DAYS = timedelta(days=4)
STRAY_SHARE = 0.1
LONGEST_GAP_MONTHS = 2

Month = tuple[datetime, datetime, int]  # its first post, its last, and how many it has


def _month_number(moment: date) -> int:
    return moment.year * 12 + moment.month - 1


def _month_start(number: int) -> datetime:
    return datetime(number // 12, number % 12 + 1, 1)


def latest_stretch(months: Sequence[Month]) -> tuple[datetime, datetime]:
    """The first and last post of the latest stretch of months, so that stray posts move no period.

    An unbroken run of months is stray if it is far thinner than the run with most posts. A stretch
    is made of the others, across short gaps. It must be that run's, or hold three months.
    """
    numbered = groupby(enumerate(months), lambda m: _month_number(m[1][0]) - m[0])
    runs = [[month for _, month in run] for _, run in numbered]
    busiest = max(runs, key=lambda run: sum(month[2] for month in run))
    least = STRAY_SHARE * fmean(month[2] for month in busiest)
    stretches: list[list[Month]] = []
    for run in (run for run in runs if fmean(month[2] for month in run) >= least):
        last_post = stretches[-1][-1][1] if stretches else datetime.min
        if _month_number(run[0][0]) - _month_number(last_post) > LONGEST_GAP_MONTHS + 1:
            stretches.append([])
        stretches[-1] += run
    stretch = next(s for s in reversed(stretches) if busiest[0] in s or len(s) >= 3)
    return stretch[0][0], stretch[-1][1]


def empty_months(posts: Sequence[datetime]) -> list[datetime]:
    """Given a post of each month that has any, the months between them that have none."""
    seen = {_month_number(post) for post in posts}
    return [_month_start(n) for n in range(min(seen), max(seen)) if n not in seen]


def gaps_warning(posts: Sequence[datetime]) -> str | None:
    if not (gaps := ", ".join(f"{month:%Y-%m}" for month in empty_months(posts))):
        return None
    return f"The files hold no post from {gaps}, which will look like silence. Add those months."


def coverage_warning(first: datetime, last: datetime) -> str:
    return (
        f"The files cover only {first:%Y-%m} to {last:%Y-%m} of the behaviour period, or "
        "part of that. Windows outside it are left out, and groups may change as posts are added."
    )


@dataclass(frozen=True)
class Period:
    """From `start` up to, but not including, `end`. In UTC."""

    start: datetime
    end: datetime
    observed: tuple[datetime, datetime] | None = None

    @classmethod
    def of_days(cls, first: date, last: date) -> "Period":
        start, end = (datetime(day.year, day.month, day.day) for day in (first, last))
        return cls(start, end + timedelta(days=1))

    @classmethod
    def of_year(cls, year: int) -> "Period":
        return cls(datetime(year, 1, 1), datetime(year + 1, 1, 1))

    @classmethod
    def latest(cls, first_post: datetime, last_post: datetime) -> "Period":
        """The latest twelve complete months, or as many as there are.

        A month is complete if the posts reach into its first and its last four days.
        """
        end = _month_number(last_post + QUIET_DAYS)
        start = max(_month_number(first_post - QUIET_DAYS) + 1, end - 12)
        if end - start < 2:
            raise NotEnoughData(
                f"The behaviour analysis needs two complete months of posts; there are "
                f"{max(end - start, 0)}."
            )
        return cls(_month_start(start), _month_start(end))

    @property
    def months(self) -> float:
        if self.start.day == self.end.day == 1:
            return _month_number(self.end) - _month_number(self.start)
        return (self.end - self.start).days / DAYS_PER_MONTH

    @property
    def middle(self) -> datetime:
        """Where the second half begins: 1 July for a calendar year."""
        if self.start.day == self.end.day == 1 and self.months % 2 == 0:
            return _month_start(_month_number(self.start) + int(self.months) // 2)
        return self.start + (self.end - self.start) / 2

    def covered(self, first_post: datetime, last_post: datetime) -> "Period":
        """The part between the first and last post. Outside it, silence says nothing."""
        days = Period.of_days(first_post, last_post)
        first = self.start if first_post - QUIET_DAYS < self.start else days.start
        last = self.end if last_post + QUIET_DAYS >= self.end else days.end
        if not first < self.middle < last:
            raise NotEnoughData(
                f"The files reach from {first_post:%Y-%m} to {last_post:%Y-%m}, and the behaviour "
                f"period needs posts on both sides of its middle, {self.middle:%Y-%m-%d}. Add "
                "files, or change behavior.year."
            )
        return replace(self, observed=(first, last))

    @property
    def observed_months(self) -> float:
        return Period(*self.observed).months if self.observed else self.months

    def second_half(self, window_days: int) -> int:
        """The first window that reaches into the second half."""
        return (self.middle - self.start).days // window_days

    def windows(self, window_days: int) -> range:
        """Whole, observed windows only: a short one would look like a fall in activity."""
        first, last = ((end - self.start).days for end in self.observed or (self.start, self.end))
        return range(ceil(first / window_days), last // window_days)
