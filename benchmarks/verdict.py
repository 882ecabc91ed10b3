"""The verdict's false alarms and power, with labels drawn on a study's real features.

python benchmarks/verdict.py STUDY [DRAWS]

Each draw takes a sample of the cohort, of whom one in eleven is expected to be improved. The odds
rise in proportion to post count, and have a random factor for each community. A planted effect
multiplies them by exp(d z), which shifts the improved by d: z is LP, FI or SRV in turn, in SD among
people alike in the covariates.
"""

import sys
from collections import Counter

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import expit

import topology_recovery as tr
from topology_recovery.questions.covariates import covariates
from topology_recovery.questions.improvement import TABLES_READ, improvement_tables, join_people
from topology_recovery.questions.residual_test import Residuals, normal_scores
from topology_recovery.questions.verdicts import LEVEL
from topology_recovery.topology.features import FEATURES
from topology_recovery.validation.baselines import SENTIMENT

SIZES = (200, 400, 1100)
SHARE_IMPROVED = 1 / 11
PLANTED_PAIRS = ((0.5, 0.5), (0.3, 0.3), (0.5, 0.0))  # in the label, and in its reverse
SEED = 20270104


class Draw:
    def __init__(self, cohort: pl.DataFrame, size: int, number: int) -> None:
        self.random = np.random.default_rng([SEED, size, number])
        self.people = cohort[self.random.choice(len(cohort), size, replace=False)]
        self.covariates = covariates(self.people, SENTIMENT)
        self.features = self.people.select(FEATURES).to_numpy()
        community = self.people["main_community"].fill_null("").rank("dense").to_numpy()
        factors = self.random.normal(size=community.max() + 1)
        self.log_odds = np.log(self.people["post_count"].to_numpy()) + factors[community]
        scores = np.nan_to_num(normal_scores(self.features[:, number % len(FEATURES)]))
        residuals = scores - self.covariates @ np.linalg.lstsq(self.covariates, scores)[0]
        self.planted = residuals / residuals.std(ddof=np.linalg.matrix_rank(self.covariates))

    def labels(self, effect: float) -> np.ndarray:
        log_odds = self.log_odds + effect * self.planted
        shift = brentq(lambda x: expit(log_odds + x).mean() - SHARE_IMPROVED, -60, 60)
        return self.random.random(len(log_odds)) < expit(log_odds + shift)

    def test(self, effect: float, is_adjusted: bool = True) -> Residuals:
        given = self.covariates if is_adjusted else self.covariates[:, :0]
        return Residuals.of(self.labels(effect).astype(float), self.features, given)

    def tables(self, late_effect: float, early_effect: float) -> dict[str, pl.DataFrame]:
        reports = {
            "late_reports": self.labels(late_effect).astype(int),
            "early_reports": self.labels(early_effect).astype(int),
        }
        return improvement_tables(self.people.with_columns(**reports))


def rates(cohort: pl.DataFrame, size: int, draws: int) -> str:
    rows = []
    for number in range(draws):
        draw = Draw(cohort, size, number)
        null = draw.test(0)
        stated = null.detectable_effect()
        tests = [null, draw.test(0, is_adjusted=False), draw.test(0.5), draw.test(min(stated, 5))]
        rows.append([*(test.joint_p_value() <= LEVEL for test in tests), stated])
    false, unadjusted, power, at_stated = np.mean(np.array(rows)[:, :4], axis=0)
    stated = np.median(np.array(rows)[:, 4])
    cells = [f"{size:,}", f"{false:.1%}", f"{unadjusted:.0%}", f"{power:.2f}", f"{stated:.2f} SD"]
    return f"| {' | '.join(cells)} | {at_stated:.2f} |"


def whole_answers(cohort: pl.DataFrame, draws: int) -> None:
    """Through the function that the asset calls, with as many early reports as late ones."""
    findings, reverses = 0, {pair: Counter() for pair in PLANTED_PAIRS}
    for number in range(draws):
        draw = Draw(cohort, SIZES[-1], number)
        tables = draw.tables(0, 0)
        q_values = tables["effects"].filter(question="improvement")["q_value"]
        findings += min(tables["verdicts"]["p_value"][0], q_values.min()) <= LEVEL
        for pair, counts in reverses.items():
            counts[draw.tables(*pair)["verdicts"]["reversed"][0]] += 1
    print(f"\nWith no effect, a verdict or any measure is a finding in {findings / draws:.1%}.")
    for (late, early), counts in reverses.items():
        del counts[None]
        shares = ", ".join(f"{word} {n / counts.total():.0%}" for word, n in counts.most_common())
        print(f"With d = {late}, and {early} in the reversed label, that is called: {shares}.")


def main() -> None:
    cohort = join_people(*map(tr.open_release(sys.argv[1]).table, TABLES_READ))
    draws = int(sys.argv[2]) if len(sys.argv) > 2 else 2000
    print("| Users | False alarms | Unadjusted | Power at 0.5 SD | Stated effect | Power at it |")
    for size in SIZES:
        print(rates(cohort, size, draws), flush=True)
    whole_answers(cohort, draws // 2)


if __name__ == "__main__":
    main()
