import numpy as np
import polars as pl
import pytest
from test_patterns import comparison

from topology_recovery.behavior.flows import pattern_flows, transition_rates
from topology_recovery.behavior.naming import cluster_names
from topology_recovery.behavior.pattern_checks import (
    first_half,
    impact_intervals,
    order_tests,
    shuffled_windows,
)
from topology_recovery.behavior.patterns import Comparison, mine_patterns
from topology_recovery.behavior.stability import cluster_stability
from topology_recovery.behavior.triggers import term_triggers, variable_triggers
from topology_recovery.behavior.variables import VariableSet
from topology_recovery.clustering import k_means


def segments(users, stages):
    rows = [(f"u{u}", s, 3 * i, 3 * i + 2) for u in range(users) for i, s in enumerate(stages)]
    return pl.DataFrame(rows, ["user_id", "stage", "first_window", "last_window"], orient="row")


def test_order_matters_only_where_the_groups_differ_in_order():
    reversed_ = order_tests(comparison(["123"] * 30, ["213"] * 30), [(1,), (1, 2)])
    assert reversed_["order_matters"].to_list() == [None, True]
    assert reversed_["shuffled_positivity"][1] == pytest.approx(0, abs=0.02)
    composed = order_tests(comparison(["12", "21"] * 15, ["33"] * 30), [(1,), (1, 2)])
    assert composed.row(1) == (pytest.approx(0.5, abs=0.02), pytest.approx(1, abs=0.2), False)


def test_the_impacts_interval_matches_mining_resampled_users_again():
    random = np.random.default_rng(0)
    odds = ([0.5, 0.1, 0.2, 0.2], [0.1, 0.5, 0.2, 0.2])
    groups = [["".join(random.choice(list("1234"), 5, p=p)) for _ in range(150)] for p in odds]
    singles, impacts = [(1,), (2,), (3,), (4,)], []
    for _ in range(200):
        drawn = comparison(*(random.choice(group, 150).tolist() for group in groups))
        impacts.append(_impact_of_three(drawn, singles))
    low, high = impact_intervals(comparison(*groups), singles).row(2)
    assert (low, high) == pytest.approx(
        np.quantile(impacts, [0.025, 0.975]), abs=0.15 * (high - low)
    )


def _impact_of_three(drawn, singles):
    weight = dict(zip((1, 2, 3, 4), drawn.positivity(drawn.holders(singles)), strict=True))
    sides = [(s[:i], s[i + 1 :]) for s in drawn.sequences for i in range(5) if s[i] == 3]
    kept = [
        np.array([weight[x] for side in half if len(side) >= 2 for x in side])
        for half in zip(*sides, strict=True)
    ]
    before, after = (w[w > 0].sum() / -w[w < 0].sum() for w in kept)
    return before - after


def test_a_pattern_that_only_marks_busy_people_is_not_significant():
    random = np.random.default_rng(0)
    in_recovery = np.arange(600) < 300
    activity = random.lognormal(np.where(in_recovery, 0, 0.7), 0.7)
    sequences = [(1, 2) if random.random() < a / (a + 1.5) else (1, 3) for a in activity]
    assert Comparison(sequences, in_recovery, np.ones(600)).significant(0.1) > 0
    patterns = mine_patterns(Comparison(sequences, in_recovery, activity))
    assert patterns["positivity"].max() > 0.1 and patterns["q_value"].min() > 0.05


def test_flows_align_each_user_on_their_first_occurrence():
    flows = pattern_flows(comparison(["12313"], ["31"]), [(1,), (2,), (3,), (1, 2)])
    assert flows.filter(pattern="3").drop("pattern").rows() == [
        ("deterioration", 0, "3", "1", 1),
        ("recovery", -1, "1-2", "3", 1),
        ("recovery", 0, "3", "1", 1),
        ("recovery", 1, "1", "3", 1),
    ]


def test_transition_rates_on_paper():
    groups = pl.DataFrame({"user_id": ["u0", "u1"], "group": "steady"})
    rates = transition_rates(segments(2, [1, 2, 1, 2, 1, 1]), groups).drop("group")
    assert rates.rows() == [(1, 1, 2, 2, 1 / 3), (1, 2, 4, 2, 2 / 3), (2, 1, 4, 2, 1)]


def test_triggers_find_the_variable_and_only_common_words():
    random, stages = np.random.default_rng(0), segments(25, [1, 2])
    windows = pl.DataFrame(
        [(f"u{u}", w) for u in range(25) for w in range(6)],
        ["user_id", "window_index"],
        orient="row",
    )
    after = windows["window_index"].to_numpy() >= 3
    variables = windows.with_columns(
        calm=random.normal(size=150), jump=after * 5 + random.normal(size=150)
    )
    top, other = variable_triggers(stages, variables, VariableSet("calm", ("jump",), ())).to_dicts()
    assert top["variable"] == "jump" and top["low"] > 1.4
    calm = variables["calm"].to_numpy().reshape(25, 6) / variables["calm"].std()
    changes = calm[:, 3:5].mean(axis=1) - calm[:, 1:3].mean(axis=1)
    assert other["high"] == pytest.approx(changes.mean() + 1.96 * changes.std(ddof=1) / 5)
    rare = windows["user_id"].str.slice(1).cast(int) < 19
    texts = [
        f"The weather u/abcdef {'Exams' if a else 'holiday'} {'zebra' * bool(a and r)}"
        for a, r in zip(after, rare, strict=True)
    ]
    terms = term_triggers(stages, windows.with_columns(text=pl.Series(texts)).iter_slices(40))
    z = dict(terms.select("term", "z").rows())
    assert (
        set(z) == {"exams", "holiday", "weather"}
        and z["exams"] > 2 > abs(z["weather"])
        and z["holiday"] < -2
    )


def test_halves_and_shuffles_keep_each_users_windows():
    variables = pl.DataFrame(
        {"user_id": ["a"] * 6 + ["b"] * 6, "window_index": [*range(6)] * 2, "post_count": range(12)}
    )
    early, groups = first_half(
        variables, pl.DataFrame({"user_id": ["a", "b"], "post_count": 99}), 3
    )
    assert early["window_index"].max() == 2 and groups.sort("user_id")["post_count"].to_list() == [
        3,
        21,
    ]
    mixed = shuffled_windows(variables)
    assert mixed.drop("post_count").equals(variables.drop("post_count")) and not mixed.equals(
        variables
    )
    assert sorted(mixed["post_count"][:6]) == list(range(6))


def test_real_clusters_are_stable_and_cuts_through_one_blob_are_not():
    random, users = np.random.default_rng(0), np.arange(400) // 4
    noise = random.normal(size=(400, 6))
    for rows, stable in ((noise + 9 * np.eye(6)[np.arange(400) % 4], True), (noise, False)):
        table = cluster_stability(rows, users, k_means(rows, 4, 0, "rows"), list("abcd"))
        assert (table["stability"].mean() > 0.75) == stable


def test_names_say_what_stands_out_and_differ():
    deviations = np.array([[2, -2, -1], [0.1, 0, 0], [0, 0, 0.2], [-1, 1, 0]])
    assert cluster_names(deviations, ["post_count", "interval_days", "response_count"]) == [
        "frequent posts, few replies",
        "near the average (1)",
        "near the average (2)",
        "few posts",
    ]
