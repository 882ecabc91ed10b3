"""The stretch of time that the behaviour analysis covers."""

import polars as pl

from topology_recovery.assets.behavior.ready_made import (
    READY_MADE,
)
from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.ingest.posts import raw_posts
from topology_recovery.behavior.period import (
    Period,
    coverage_warning,
    gaps_warning,
    latest_stretch,
)
from topology_recovery.errors import NotEnoughData
from topology_recovery.resources.warehouse.tables import Table

BEHAVIOR_PERIOD = Table(
    "behavior_period",
    "the period of the behaviour analysis",
    """
    starts_at       TIMESTAMP  Its first moment, in UTC
    ends_at         TIMESTAMP  The first moment after it
    observed_from   TIMESTAMP  Where the files' posts begin within it
    observed_until  TIMESTAMP  Where they end
    """,
)


def read_period(step: Step) -> Period:
    step.require(behavior_period)
    start, end, first, last = step.read(behavior_period).row(0)
    return Period(start, end, (first, last))


@table_asset(
    BEHAVIOR_PERIOD,
    group="behavior",
    parents=[raw_posts],
    settings=["behavior.year", "behavior.start", "behavior.end", "behavior.variables"],
    needs_first_parent=False,
    checks={
        "covered": "The files reach over the whole period.",
        "no_gaps": "No month within it is missing.",
    },
)
def behavior_period(step: Step) -> Result:
    """By default the latest twelve complete months, so it moves as months are added."""
    behavior = step.settings.behavior
    if behavior.variables:
        return READY_MADE
    step.require(raw_posts)
    extent = "SELECT min(created_at), max(created_at), count(*) FROM raw_posts"
    if behavior.year:
        period = Period.of_year(behavior.year)
    elif behavior.start and behavior.end:
        period = Period.of_days(behavior.start, behavior.end)
    else:
        by_month = step.query(f"{extent} GROUP BY month ORDER BY 1").rows()
        period = Period.latest(*latest_stretch(by_month))
    within = f"{extent} WHERE created_at >= ? AND created_at < ? GROUP BY month ORDER BY 1"
    if not (months := step.query(within, period.start, period.end).rows()):
        raise NotEnoughData(
            f"No post is from the behaviour period, {period.start:%Y-%m} on. Change behavior.year, "
            "or its start and end."
        )
    first, last = period.covered(months[0][0], months[-1][1]).observed or (period.start, period.end)
    row = {
        "starts_at": period.start,
        "ends_at": period.end,
        "observed_from": first,
        "observed_until": last,
    }
    is_covered = (first, last) == (period.start, period.end)
    return Result(
        {BEHAVIOR_PERIOD: pl.DataFrame([row])},
        warnings={
            "covered": None if is_covered else coverage_warning(first, months[-1][1]),
            "no_gaps": gaps_warning([month[0] for month in months]),
        },
        facts={"from": f"{period.start:%Y-%m-%d}", "before": f"{period.end:%Y-%m-%d}"},
    )
