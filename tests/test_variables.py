from datetime import date, datetime, timedelta

import polars as pl
import pytest

from topology_recovery.behavior.groups import assign_groups
from topology_recovery.behavior.period import Period, empty_months, latest_stretch
from topology_recovery.behavior.types import behavior_sequences, fit_types
from topology_recovery.behavior.variables import (
    SCORE_ROLES,
    VariableSet,
    link_posts,
    window_variables,
)
from topology_recovery.errors import NotEnoughData

YEAR = Period.of_year(2020)


def test_periods():
    assert (YEAR.middle, YEAR.months, YEAR.windows(14)) == (datetime(2020, 7, 1), 12, range(26))
    assert Period.of_days(date(2020, 1, 1), date(2020, 12, 31)) == YEAR
    assert Period.latest(datetime(2018, 3, 9), datetime(2020, 12, 31, 5)) == YEAR
    assert Period.latest(datetime(2018, 3, 9), datetime(2021, 1, 20)) == YEAR
    assert Period.latest(datetime(2020, 3, 9), datetime(2021, 1, 20)).start == datetime(2020, 4, 1)


def test_months_without_files_are_not_taken_for_silence():
    partly = YEAR.covered(datetime(2020, 2, 10), datetime(2020, 9, 3))
    assert (partly.windows(14), partly.observed_months) == (
        range(3, 17),
        pytest.approx(6.8, abs=0.01),
    )
    assert YEAR.covered(datetime(2020, 1, 3), datetime(2020, 12, 29)).windows(14) == range(26)
    months = [
        (datetime(y, m, 2), datetime(y, m, 20), 9) for y, m in [(2015, 1), (2020, 1), (2020, 2)]
    ]
    assert latest_stretch(months) == (datetime(2020, 1, 2), datetime(2020, 2, 20))
    assert empty_months([datetime(2020, 1, 9), datetime(2020, 3, 9)]) == [datetime(2020, 2, 1)]
    with pytest.raises(NotEnoughData, match="both sides"):
        YEAR.covered(datetime(2019, 1, 1), datetime(2020, 6, 30))


def test_groups_go_by_the_second_half():
    visits = {
        "left": [(1, "help"), (8, "cats")],
        "stayed": [(1, "help"), (2, "crisis"), (8, "help"), (9, "cats")],
        "worse": [(6, "help"), (7, "crisis"), (9, "help")],
        "vanished": [(1, "help"), (2, "help")],
        "late": [(1, "cats"), (8, "help")],
    }
    rows = [(u, False, c, datetime(2020, m, 1)) for u, posts in visits.items() for m, c in posts]
    posts = pl.DataFrame(rows, ["user_id", "is_bot", "community", "created_at"], orient="row")
    groups, removed = assign_groups(posts, YEAR, ["help"], ["crisis"], 2 / 12)
    assert groups.select("user_id", "group", "early_crisis").rows() == [
        ("left", "recovery", False),
        ("stayed", "steady", True),
        ("worse", "deterioration", False),
    ]
    assert list(removed.values()) == [0, 1, 1, 0]
    assert assign_groups(posts, YEAR, ["help"], ["crisis"], 4 / 12)[0]["user_id"].to_list() == [
        "stayed"
    ]


def variables(rows, kinds=("submission", "comment")):
    """Rows are (id, author, hour, parent, score); an id starting with s is a submission."""

    def kind(post):
        return post and ("submission" if post[0] == "s" else "comment")

    posts = pl.DataFrame(
        [
            (i, kind(i), a, a == "bot", YEAR.start + timedelta(hours=h), p, kind(p))
            for i, a, h, p, _ in rows
        ],
        {
            "post_id": str,
            "kind": str,
            "user_id": str,
            "is_bot": bool,
            "created_at": datetime,
            "parent_id": str,
            "parent_kind": str,
        },
        orient="row",
    )
    values = pl.Series([row[-1] for row in rows], dtype=pl.Float64)
    scores = posts.select("kind", "post_id", **dict.fromkeys(SCORE_ROLES, values))
    me = pl.Series(["me"])
    return window_variables(link_posts(posts, me, YEAR, 14, kinds), scores, me, range(26), 14)


THREAD = [
    ("s1", "me", 0, None, 0.2),
    ("c1", "bot", 0.01, "s1", 0.9),
    ("c2", "me", 1, "s1", 0.4),  # their own follow-up is no response
    ("c3", None, 2, "s1", None),  # a deleted reply still is one
    ("c4", "you", 3, "s1", 0.5),
    ("c5", "them", 4, "c4", 0.9),  # not direct
    ("c6", "me", 5, "c4", 0.6),
    ("c7", "you", 405, "c6", 0.7),  # arrives in the next window
    ("s2", "me", 700, None, 0.1),
]


def test_the_ten_variables_on_paper():
    first, empty, unanswered = variables(THREAD).drop("user_id", "window_index").to_dicts()[:3]
    assert first == pytest.approx(
        {
            "depression": 0.4,
            "post_count": 3,
            "interval_days": 3.5,
            "sought_information": 0.4,
            "sought_emotion": 0.4,
            "toxicity": 0.5,
            "response_count": 1,
            "response_time": (2 + 400) / 2,
            "received_information": 0.6,
            "received_emotion": 0.6,
        }
    )
    assert {k: v for k, v in empty.items() if v is not None} == {
        "post_count": 0,
        "interval_days": 14,
    }
    assert (unanswered["response_count"], unanswered["response_time"]) == (0, None)


def test_comments_are_activity_but_no_posts_in_the_paper():
    first = variables(THREAD, ["submission"]).row(0, named=True)
    assert [first[k] for k in ("post_count", "interval_days", "toxicity", "response_count")] == [
        1,
        3.5,
        0.5,
        2,
    ]


def test_without_replies_the_reactive_side_is_absent_and_empty_windows_are_reserved():
    windows = variables([(f"s{n}", "me", 336 * n, None, n % 2) for n in range(6)])
    variable_set = VariableSet.choose(windows)
    sequences = behavior_sequences(
        windows, variable_set, fit_types(windows, variable_set, {"proactive": 2})
    )
    types = sequences["proactive_type"].to_list()
    assert variable_set.reactive == () and sequences["reactive_type"].count() == 0
    assert types[:6] == types[:2] * 3 and set(types[:2]) == {"p1", "p2"}
    assert set(types[6:]) == {"inactive"}


@pytest.mark.parametrize(
    ("later", "posts", "expected"),
    [
        (range(2, 13), 90, ("2020-01", "2021-12")),  # January's file is missing
        (range(7, 10), 90, ("2021-07", "2021-09")),  # collection began again
        (range(7, 9), 90, ("2020-01", "2020-12")),  # too short, so far
        (range(2, 13), 1, ("2020-01", "2020-12")),  # stray posts
    ],
)
def test_the_default_period_follows_the_data_across_a_gap(later, posts, expected):
    months = [(2020, month, 100) for month in range(1, 13)] + [(2021, m, posts) for m in later]
    stretch = latest_stretch([(datetime(y, m, 1), datetime(y, m, 28), n) for y, m, n in months])
    assert tuple(f"{end:%Y-%m}" for end in stretch) == expected
