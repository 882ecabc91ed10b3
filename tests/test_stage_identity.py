from calendar import monthrange

import polars as pl
import pytest
from helpers import comment, configure, query, records, refresh, write_dump, write_variables

from topology_recovery.errors import StudyError

BODY = ["I feel so empty and tired today.", "We had a lovely walk by the river."]
READY = {"variables": "v.csv", "stages": 3, "proactive_types": 3, "reactive_types": 2}


def names(study):
    stages = query(study, "SELECT DISTINCT stage::VARCHAR, name FROM stage_summaries").rows()
    return dict(stages + query(study, "SELECT DISTINCT type, name FROM behavior_types").rows())


def keep_windows(path, full, count):
    """With the last two windows the groups swap, so a fresh fit would reverse the numbers."""
    swap = {"recovery": "deterioration", "deterioration": "recovery"} if count == 20 else {}
    rows = pl.read_csv(full).filter(pl.col("window") < count)
    rows.with_columns(pl.col("group").replace(swap)).write_csv(path)


@pytest.mark.parametrize("freeze_at_users", [0, 1000])
def test_a_further_month_leaves_numbers_meaning_what_they_meant(study, tmp_path, freeze_at_users):
    configure(study, behavior=READY | {"freeze_at_users": freeze_at_users})
    full, states = write_variables(tmp_path / "full.csv"), []
    for count in (18, 20):
        keep_windows(study.folder / "v.csv", full, count)
        refresh(study, ["stages"])
        centers = query(study, "FROM stage_summaries").pivot(
            "variable", index="stage", values="deviation"
        )
        states.append(
            (
                names(study),
                records(study)["stages"]["facts"]["fit_id"],
                centers.drop("stage").to_numpy(),
            )
        )
    (old_names, old_fit, old), (new_names, new_fit, new) = states
    assert ((new[:, None] - old) ** 2).sum(axis=2).argmin(axis=1).tolist() == [0, 1, 2]
    assert (old_fit == new_fit) == (freeze_at_users == 0)
    assert old_names == new_names or freeze_at_users


def test_merging_changes_no_other_number_and_fits_nothing(study):
    write_variables(study.folder / "v.csv")
    configure(study, behavior=READY | {"freeze_at_users": 0})
    refresh(study, ["stages"])
    before, fit = query(study, "FROM stages"), records(study)["stages"]["facts"]["fit_id"]
    configure(study, behavior=READY | {"merge_stages": [[2, 1]], "merge_types": [["p2", "p3"]]})
    refresh(study)
    assert query(study, "FROM stages").equals(before.with_columns(pl.col("stage").replace(2, 1)))
    assert records(study)["stages"]["facts"]["fit_id"] == fit
    assert set(names(study)) == {"1", "3", "inactive", "p1", "p2", "unanswered", "r1", "r2"}
    assert not query(study, "FROM patterns")["pattern"].str.contains("2").any()
    configure(study, behavior=READY | {"merge_stages": [[1, 7]]})
    with pytest.raises(StudyError, match="merge_stages names number 7"):
        refresh(study)


def test_ones_own_variables(study):
    table = pl.read_csv(write_variables(study.folder / "v.csv"))
    table = table.rename({"depression": "Anxiety", "post_count": "Steps Walked"}).with_columns(
        sleep=pl.col("window") % 3
    )
    table.write_csv(study.folder / "v.csv")
    roles = {"status": "anxiety", "proactive": ["steps walked", "sleep"], "reactive": []}
    configure(study, behavior=READY | roles)
    assert "high anxiety" in (refresh(study) / "report.html").read_text()
    assert query(study, "FROM behavior_sequences").columns[2:] == [
        "anxiety",
        "proactive_type",
        "reactive_type",
    ]
    assert query(study, "SELECT min(q_value) FROM patterns").item() < 0.001


def test_the_default_period_follows_the_data_and_keeps_frozen_stages(study):
    def add(year, months, people):
        posts = [
            comment(f"{name}{year}{month}{day}", name, f"{year}-{month:02}-{day:02}", BODY[day % 2])
            for name in people
            for month in months
            for day in (1, 2 + (month * len(name)) % 25, monthrange(year, month)[1])
        ]
        write_dump(study.raw / f"{year}-{months[0]}.json", posts)
        refresh(study, ["stages"])
        facts = {name: record["facts"] for name, record in records(study).items()}
        users = len(query(study, "FROM behavior_groups"))
        return facts["behavior_period"]["from"], users, facts["stages"]["fit_id"]

    behavior = {"freeze_at_users": 0, "min_posts_per_month": 1, "stages": 2, "proactive_types": 2}
    configure(study, behavior=behavior)
    start, users, fit = add(2019, range(1, 13), ["ann", "beth"])
    assert (start, users) == ("2019-01-01", 2)
    assert add(2020, range(1, 13), ["ann", "beth", "carla"]) == ("2020-01-01", 3, fit)
    configure(study, behavior=behavior | {"year": 2019})
    assert add(2021, [1], ["ann"])[:2] == ("2019-01-01", 2)
