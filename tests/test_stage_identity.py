import polars as pl
import pytest
from helpers import configure, query, records, write_variables

from topology_recovery.cli.run import refresh
from topology_recovery.errors import StudyError
from topology_recovery.synthetic.corpus import write_corpus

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
    chosen = {"status": "anxiety", "proactive": ["steps walked", "sleep"], "reactive": []}
    configure(study, behavior=READY | chosen)
    assert "high anxiety" in (refresh(study) / "report.html").read_text()
    assert query(study, "FROM behavior_sequences").columns[2:] == [
        "anxiety",
        "proactive_type",
        "reactive_type",
    ]
    assert query(study, "SELECT min(q_value) FROM patterns").item() < 0.001


def test_a_growing_default_period_keeps_frozen_stages(study, tmp_path):
    configure(study, behavior={"freeze_at_users": 0})
    write_corpus(tmp_path / "all", people=9)
    fits = []
    for pattern in ("R?_2020-0[1-8].zst", "R?_2020-09.zst"):
        for path in (tmp_path / "all").glob(pattern):
            path.rename(study.raw / path.name)
        refresh(study, ["stages"])
        fits.append(
            [records(study)[name]["facts"]["fit_id"] for name in ("behavior_period", "stages")]
        )
    assert fits[0][0] != fits[1][0] and fits[0][1] == fits[1][1]
