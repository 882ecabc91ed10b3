import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.metrics import roc_auc_score
from statsmodels.stats import inter_rater
from statsmodels.stats.contingency_tables import Table2x2
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.weightstats import CompareMeans

from topology_recovery.validation import statistics as ours
from topology_recovery.validation.associations import associations

RANDOM = np.random.default_rng(0)
COUNT = 10 + RANDOM.lognormal(2.5, 1, 600).round()
SPAN = RANDOM.uniform(90, 700, 600)
GROUP = RANDOM.random(600) < 1 - 0.99**COUNT
VALUES = COUNT / 50 + RANDOM.normal(0, 0.3, 600)  # goes with the group only through the count
COVARIATES = ours.activity_covariates(COUNT, SPAN)
DESIGN = np.column_stack([np.ones(600), COUNT, np.log(COUNT), np.log1p(SPAN)])


def test_welch_and_cohen():
    peer = CompareMeans.from_data(VALUES[GROUP], VALUES[~GROUP])
    found = ours.mean_difference(VALUES, GROUP)
    assert found[1:] == pytest.approx(
        (*peer.tconfint_diff(usevar="unequal"), peer.ttest_ind(usevar="unequal")[1])
    )
    d = stats.ttest_ind(VALUES[GROUP], VALUES[~GROUP]).statistic * np.sqrt(
        1 / GROUP.sum() + 1 / (~GROUP).sum()
    )
    assert ours.cohens_d(VALUES, GROUP).estimate == pytest.approx(d)


def test_adjusted_difference():
    fit = sm.OLS(VALUES, np.column_stack([GROUP, DESIGN])).fit(cov_type="HC3")
    expected = (fit.params[0], *fit.conf_int()[0], fit.pvalues[0])
    assert ours.mean_difference(VALUES, GROUP, COVARIATES) == pytest.approx(expected)


def test_correlations():
    plain = stats.pearsonr(VALUES, GROUP)
    assert ours.correlation(VALUES, GROUP) == pytest.approx(
        (plain.statistic, *plain.confidence_interval(), plain.pvalue)
    )
    fit = sm.OLS(VALUES, np.column_stack([GROUP, DESIGN])).fit()
    partial = ours.correlation(VALUES, GROUP, COVARIATES)
    assert partial.estimate == pytest.approx(
        fit.tvalues[0] / np.sqrt(fit.tvalues[0] ** 2 + fit.df_resid)
    )
    assert partial.p_value == pytest.approx(fit.pvalues[0])


def test_odds_ratios():
    top = np.quantile(VALUES, 0.75) < VALUES
    table = Table2x2(np.histogram2d(top, GROUP, 2)[0])
    assert ours.odds_ratio(top, GROUP)[:3] == pytest.approx(
        (table.oddsratio, *table.oddsratio_confint())
    )
    fit = sm.Logit(GROUP, np.column_stack([top, DESIGN])).fit(disp=0)
    expected = (*np.exp([fit.params[0], *fit.conf_int()[0]]), fit.pvalues[0])
    assert ours.odds_ratio(top, GROUP, COVARIATES) == pytest.approx(expected)
    assert np.isnan(ours.odds_ratio(top, top & GROUP).estimate)


def test_agreement_and_shares():
    other = GROUP ^ (RANDOM.random(600) < 0.2)
    peer = inter_rater.cohens_kappa(np.histogram2d(GROUP, other, 2)[0])
    assert ours.cohens_kappa(GROUP, other)[:3] == pytest.approx(
        (peer.kappa, peer.kappa_low, peer.kappa_upp)
    )
    votes = np.array([RANDOM.multinomial(3, p) for p in RANDOM.dirichlet([1, 1, 1], 50)])
    assert ours.fleiss_kappa(votes).estimate == pytest.approx(inter_rater.fleiss_kappa(votes))
    assert ours.share(GROUP)[1:3] == pytest.approx(
        proportion_confint(GROUP.sum(), 600, method="wilson")
    )


def test_the_auc_gain_agrees_with_a_bootstrap():
    weak, fold = VALUES.round(1), np.zeros(600)
    strong = weak + 0.3 * GROUP + RANDOM.normal(0, 0.2, 600)

    def gain(rows):
        return roc_auc_score(GROUP[rows], strong[rows]) - roc_auc_score(GROUP[rows], weak[rows])

    found = ours.auc_gain(GROUP, strong, weak, fold)
    draws = [gain(RANDOM.integers(600, size=600)) for _ in range(500)]
    assert found.estimate == pytest.approx(gain(np.arange(600)))
    assert (found.high - found.low) / 2 == pytest.approx(1.96 * np.std(draws), rel=0.12)
    # Five folds of a fifth each have the same variance, times the correction 1 + 5/4.
    folded = ours.auc_gain(GROUP, strong, weak, np.arange(600) % 5)
    assert folded.high - folded.low == pytest.approx(1.5 * (found.high - found.low), rel=0.1)


def test_adjustment_removes_what_only_the_post_count_explains():
    users = pl.DataFrame({"improved": GROUP, "post_count": COUNT, "span_days": SPAN, "lp": VALUES})
    found = pl.DataFrame(associations(users, ["lp"]))
    raw, adjusted = found.filter(statistic="cohens_d").to_dicts()
    assert raw["low"] > 0.2 and adjusted["low"] < 0 < adjusted["high"]
    assert found.filter(statistic="mean_improved")["estimate"][0] == pytest.approx(
        VALUES[GROUP].mean()
    )
