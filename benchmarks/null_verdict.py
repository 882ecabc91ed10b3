"""The verdict on synthetic corpora whose labels depend on nothing but post count.

python benchmarks/null_verdict.py [SEEDS]
"""

import sys
import tempfile
from pathlib import Path

from topology_recovery.assets.validation.associations import feature_statistics
from topology_recovery.assets.validation.metrics import validation_metrics
from topology_recovery.cli.demo import synthetic_study
from topology_recovery.operations.run import up_to_date

PEOPLE = 180
FIRST_SEED = 100


def main() -> None:
    seeds, added, differed = int(sys.argv[1]) if len(sys.argv) > 1 else 20, 0, 0
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        with tempfile.TemporaryDirectory() as folder:
            study = synthetic_study(Path(folder), PEOPLE, seed, null=True)
            with up_to_date(study, feature_statistics, validation_metrics) as workspace:
                verdict = workspace.records["validation_metrics"].facts["verdict"]
                gain = workspace.warehouse.query("FROM auc_gains").filter(
                    baseline="activity_sentiment", split="cross_validation"
                )
                d = workspace.warehouse.query("FROM feature_statistics").filter(
                    feature="loop_persistence", subgroup="all", statistic="cohens_d"
                )
        raw, adjusted = d.sort("adjusted").to_dicts()
        added, differed = added + (verdict == "adds signal"), differed + (raw["p_value"] < 0.05)
        print(
            f"seed {seed}: {verdict} (gain {gain['estimate'].item():+.3f}); LP's d is "
            f"{raw['estimate']:+.2f}, and {adjusted['estimate']:+.2f} adjusted",
            flush=True,
        )
    print(f'"adds signal" in {added} of {seeds}; raw LP differs at p < 0.05 in {differed}')


if __name__ == "__main__":
    main()
