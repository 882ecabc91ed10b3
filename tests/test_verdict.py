"""The residual test against statsmodels and planted truths, and the report that it opens."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from helpers import configure, history, query, refresh, write_dump
from polars.testing import assert_frame_equal
from scipy import stats
from scipy.special import expit

from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.questions.answer import verdict
from topology_recovery.questions.covariates import covariates
from topology_recovery.questions.improvement import improvement_tables, join_people
from topology_recovery.questions.residual_test import Residuals
from topology_recovery.release.blocks import Results
from topology_recovery.release.numbers import list_numbers
from topology_recovery.release.reader import Release
from topology_recovery.release.verdict_report import verdict_section
from topology_recovery.topology.features import FEATURES
from topology_recovery.validation.baselines import SENTIMENT


def invent(seed, users=600, late=0.0, early=0.0):
    """Post count and community drive both the reports and the features. Beyond that, FI is
    higher by `late` SD in those who report late, and by `early` in those who report early."""
    random = np.random.default_rng(seed)
    count, community = 10 + random.lognormal(2, 1, users).round(), random.integers(3, size=users)
    chance = expit(np.log(count) + community - 6)
    reports = random.random((2, users)) < chance
    noise = random.normal(size=(3, users))
    return pl.DataFrame(
        {
            "user_id": [f"user{n}" for n in range(users)],
            "post_count": count,
            "span_days": random.uniform(90, 700, users),
            "mean_characters": random.lognormal(5, 1, users),
            "main_community": np.array(["calm", "sleep", "work"])[community],
            "submission_share": random.random(users),
            **{name: random.normal(size=users) for name in SENTIMENT},
            "late_reports": reports[0].astype(int),
            "early_reports": reports[1].astype(int),
            "loop_persistence": np.exp(np.log(count) + community / 2 + noise[0] / 2),
            "flare_index": np.log(count) + noise[1] + late * reports[0] + early * reports[1],
            "recovery_velocity": noise[2] ** 3,
        }
    )


def residuals(people, adjusted=True):
    given = covariates(people, SENTIMENT)[:, : None if adjusted else 0]
    outcome = people["late_reports"].to_numpy().astype(float)
    return Residuals.of(outcome, people.select(FEATURES).to_numpy(), given)


def test_effects_and_p_values_match_a_regression_in_statsmodels():
    people = invent(0, late=0.4)
    people = people.with_columns(flare_index=pl.when(pl.col("span_days") > 200).then("flare_index"))
    ours, products = residuals(people), np.zeros((2, len(people), 3))
    for column, name in enumerate(FEATURES):
        known = people[name].is_not_null().to_numpy()
        own = people.filter(known)
        scores = stats.norm.ppf(own[name].rank().to_numpy() / (len(own) + 1))
        # The spline's columns add up to one, and so do the communities', so one can go.
        design, label = covariates(people, SENTIMENT)[known, :-1], own["late_reports"].to_numpy()
        full = sm.OLS(scores, np.column_stack([label, design])).fit()
        expected = full.params[0] / np.sqrt(full.scale)
        assert ours.effects().estimate[column] == pytest.approx(expected)
        first, second = (sm.OLS(values, design).fit() for values in (scores, label))
        product = first.resid * second.resid
        leverage = first.get_influence().hat_matrix_diag
        products[:, known, column] = product, product / np.sqrt(1 - leverage)
    sums, covariance = products[0].sum(axis=0), products[1].T @ products[1]
    singly = stats.chi2.sf(sums**2 / np.diag(covariance), 1)
    assert ours.effects().p_values == pytest.approx(singly)
    assert ours.joint_p_value() == pytest.approx(
        stats.chi2.sf(sums @ np.linalg.solve(covariance, sums), 3)
    )


def test_confounding_raises_no_false_alarm_and_the_stated_effect_is_found():
    seeds = range(300)
    null = [residuals(invent(seed)) for seed in seeds]
    assert 0.02 < np.mean([test.joint_p_value() <= 0.05 for test in null]) < 0.07
    unadjusted = [residuals(invent(seed), adjusted=False) for seed in range(30)]
    assert np.mean([test.joint_p_value() <= 0.05 for test in unadjusted]) > 0.9
    stated = [test.detectable_effect() for test in null]
    planted = [residuals(invent(seed, late=stated[seed])) for seed in seeds]
    assert np.mean([test.joint_p_value() <= 0.05 for test in planted]) == pytest.approx(
        0.8, abs=0.07
    )
    sizes = [test.effects().estimate[1] for test in planted]
    assert np.mean(sizes) == pytest.approx(np.mean(stated), abs=0.03)


def test_only_a_study_with_power_has_no_evidence():
    assert verdict(0.05, 2.0) == "adds signal" and verdict(0.051, 0.5) == "no evidence"
    assert verdict(0.051, 0.51) == verdict(np.nan, np.inf) == "too few users to tell"


@pytest.mark.parametrize(("early", "expected"), [(0.8, "same"), (0.3, "weaker"), (0.0, "weaker")])
def test_the_reversed_label_tells_improving_from_reporting(early, expected):
    tables = improvement_tables(invent(1, 1500, late=0.8, early=early))
    assert tables["verdicts"].select("verdict", "reversed").row(0) == ("adds signal", expected)
    assert ("may not be about improving" in shown(tables)["verdict"]) == (expected == "same")


def test_with_few_early_reports_it_stays_open_whether_it_is_about_improving():
    tables = improvement_tables(invent(1, late=1.0).with_columns(early_reports=0))
    assert "is open" in shown(tables)["verdict"] and "reversed.untested" in shown(tables)


def test_no_measure_of_the_verdict_is_a_finding_without_it():
    held_back = 0
    for seed in range(60):
        tables = improvement_tables(invent(seed, late=0.3))
        effects = tables["effects"].filter(question="improvement")
        if tables["verdicts"]["verdict"][0] != "adds signal":
            assert effects["q_value"].min() > 0.05
            assert shown(tables)["verdict.findings"].startswith("None of the three")
            held_back += effects["p_value"].min() * 3 <= 0.05
    assert held_back


def test_an_effect_in_one_community_is_shown_there():
    people = invent(2, 3000)
    is_planted = (pl.col("main_community") == "work") & (pl.col("late_reports") > 0)
    rare = pl.when(pl.int_range(pl.len()) < 25).then(pl.lit("rare")).otherwise("main_community")
    people = people.with_columns(pl.col("flare_index") + is_planted, main_community=rare)
    tables = improvement_tables(people)
    rows = tables["community_effects"].filter(question="improvement", measure="flare_index")
    estimates = dict(rows.select("community", "estimate").rows())
    assert estimates.pop("rare") is None and rows["users"].sum() == tables["verdicts"]["users"][0]
    assert estimates == pytest.approx({"calm": 0, "sleep": 0, "work": 1}, abs=0.25)
    numbers = shown(tables)
    assert numbers["communities.work.fi"].startswith(f"{estimates['work']:.2f} [")
    assert "communities.rare.fi" not in numbers
    assert numbers["communities.rare.improved"] in ("0", "fewer than 5")


@pytest.mark.parametrize(
    "change",
    [
        {"main_community": pl.col("late_reports").cast(pl.String)},
        {name: pl.lit(1.0) for name in FEATURES},
        {name: pl.lit(None, pl.Float64) for name in FEATURES},
        {"late_reports": pl.int_range(pl.len()) < 9},
        {"early_reports": pl.lit(1)},
    ],
)
def test_where_nothing_can_be_tested_there_is_no_result(change):
    tables = improvement_tables(invent(3).with_columns(**change))
    row = tables["verdicts"].select("verdict", "p_value", "detectable_effect").row(0)
    assert row == ("too few users to tell", None, None)
    assert list(shown(tables)) == ["verdict", "verdict.untested"]


def test_a_feature_that_nobody_has_leaves_the_others_their_test():
    people = invent(4, late=0.8).with_columns(recovery_velocity=pl.lit(None, pl.Float64))
    tables = improvement_tables(people.with_columns(post_count=20, main_community=None))
    assert shown(tables)["verdict.findings"].count("Flare Index is higher") == 1
    assert tables["effects"].filter(measure="recovery_velocity")["estimate"].is_null().all()


def test_ids_and_the_order_of_rows_change_no_digit():
    people = invent(5, late=0.5)
    renamed = people.with_columns(pl.col("user_id").reverse()).sample(
        fraction=1, shuffle=True, seed=0
    )
    tables = [
        improvement_tables(join_people(own, own.select("user_id"))) for own in (people, renamed)
    ]
    for name, table in tables[0].items():
        assert_frame_equal(table, tables[1][name], check_exact=True)


def shown(tables):
    """The numbers and statements of the report's opening, by id."""
    manifest = {
        "tables": {name: {"asset": "verdicts"} for name in tables},
        "assets": {"verdicts": {"shortfall": None}},
    }
    section = verdict_section(Results(manifest, tables.__getitem__))
    return {name: number["value"] for name, number in list_numbers([section]).items()}


def test_a_main_community_needs_five_users_and_names_no_profile(study):
    places = ["Sleep"] * 3 + ["sleep"] * 2 + ["rare"] * 4 + [f"u_person{n}" for n in range(9, 14)]
    posts = [
        post | {"subreddit": place if number < 5 else "also"}
        for person, place in enumerate(places)
        for number, post in enumerate(history(f"person{person}"))
    ]
    posts[0] = posts[0] | {"title": "A walk", "selftext": posts[0].pop("body")}
    write_dump(study.raw / "posts.json", posts)
    configure(study, behavior={"year": 2020})
    refresh(study, ["posting_habits"])
    habits = {user: rest for user, *rest in query(study, "FROM posting_habits").rows()}
    names = Pseudonyms(study.key())
    assert [habits[names.of(f"person{n}")] for n in (0, 4, 5, 13)] == [
        ["sleep", 0.1],
        ["sleep", 0],
        [None, 0],
        ["u_someone", 0],
    ]


def test_an_older_release_is_worded_as_it_was_made(demo):
    """`verify` compares a report of format 1, which has no ids, sentence by sentence."""
    release = Release(demo.all_releases()[0])
    del release.manifest["tables"]["verdicts"]
    release.manifest["assets"]["validation_metrics"]["facts"] = {"verdict": "no evidence"}
    blocks = [block for section in release.report_sections() for block in section.blocks]
    release.close()
    opening, gain = (block.text for block in blocks if block.key == "verdict")
    assert "did not clearly predict" in opening and gain.endswith("].")
    assert "Adjusted p" in next(block.header for block in blocks if block.key == "differences")


def test_a_measure_that_few_cases_have_gets_no_effect():
    people = invent(6, 1500)
    place = pl.col("late_reports").cum_sum()
    lacks = (pl.col("late_reports") > 0) & (place > 1)
    sparse = people.with_columns(recovery_velocity=pl.when(~lacks).then("recovery_velocity"))
    numbers = shown(improvement_tables(sparse))
    assert "No evidence" in numbers["verdict"] and "communities.work.fi" in numbers
    assert not [name for name in numbers if "recovery-velocity.effect" in name or "srv" in name]
    lacks &= pl.col("main_community") == "work"
    sparse = people.with_columns(recovery_velocity=pl.when(~lacks).then("recovery_velocity"))
    numbers = shown(improvement_tables(sparse))
    assert "communities.sleep.srv" in numbers and "communities.work.srv" not in numbers
