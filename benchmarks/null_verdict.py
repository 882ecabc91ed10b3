"""The verdict on synthetic corpora whose labels depend on nothing but post count.

python benchmarks/null_verdict.py [SEEDS]
"""

import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import duckdb

from topology_recovery import open_study
from topology_recovery.cli.demo import synthetic_study

PEOPLE = 180
FIRST_SEED = 100


def main() -> None:
    seeds, added, differed = int(sys.argv[1]) if len(sys.argv) > 1 else 20, 0, 0
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        with tempfile.TemporaryDirectory() as folder:
            study = synthetic_study(Path(folder), PEOPLE, seed, null=True)
            with redirect_stdout(sys.stderr):
                open_study(folder).run(["verdicts", "feature_statistics"])
            with duckdb.connect(study.warehouse, read_only=True) as connection:
                verdicts, statistics = (
                    connection.table(name).pl() for name in ("verdicts", "feature_statistics")
                )
        verdict, p_value = verdicts.select("verdict", "p_value").row(0)
        raw = statistics.filter(
            feature="loop_persistence", subgroup="all", statistic="cohens_d", adjusted=False
        ).row(0, named=True)
        added, differed = added + (verdict == "adds signal"), differed + (raw["p_value"] < 0.05)
        print(f"seed {seed}: {verdict} (p {p_value:.3f}); LP's raw d is {raw['estimate']:+.2f}")
    print(f'"adds signal" in {added} of {seeds}; raw LP differs at p < 0.05 in {differed}')


if __name__ == "__main__":
    main()
