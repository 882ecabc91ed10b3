"""What the behaviour analysis finds in a file of ready-made variables, and in data with nothing.

python benchmarks/patterns.py VARIABLES.csv
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from topology_recovery.behavior.patterns import Comparison, mine_patterns
from topology_recovery.behavior.ready_made import read_variables
from topology_recovery.behavior.stages import Segmenter, assign_stages, fit_stages
from topology_recovery.behavior.types import fit_types
from topology_recovery.behavior.variables import VariableSet
from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.synthetic.sequences import groups_by_activity

RUNS = 100


def staged(groups: pl.DataFrame, variables: pl.DataFrame, method: str) -> pl.DataFrame:
    variable_set = VariableSet.choose(variables)
    types = fit_types(variables, variable_set, {"proactive": 5, "reactive": 5}, method != "paper")
    segmenter = Segmenter(variables, variable_set, types, method)
    segments, gaussians = segmenter.segments(segmenter.noise())
    return assign_stages(segments, gaussians, fit_stages(segments, gaussians, groups, 6))


def main() -> None:
    groups, variables = read_variables(Path(sys.argv[1]), Pseudonyms(b""))
    for method in ("paper", "descriptive"):
        stages = staged(groups, variables, method)
        patterns = mine_patterns(Comparison.of(stages, groups)).filter(pl.col("length") > 1)
        strong = patterns.filter(pl.col("positivity").abs() >= 0.15, pl.col("q_value") < 0.05)
        print(
            f"{method}: {len(stages) / len(groups):.2f} segments a user; {len(patterns)} frequent "
            f"multi-stage patterns, {len(strong)} with |positivity| >= 0.15 at q < 0.05"
        )
    shuffled = (groups.with_columns(pl.col("group").shuffle(run)) for run in range(RUNS))
    hits = sum(Comparison.of(stages, mixed).significant(0.1) > 0 for mixed in shuffled)
    print(f"group labels shuffled: {hits} of {RUNS} runs have a pattern at q < 0.05")
    hits = unadjusted = 0
    for run in range(RUNS):
        groups, variables = groups_by_activity(np.random.default_rng(run))
        stages = staged(groups, variables, "descriptive")
        hits += Comparison.of(stages, groups).significant(0.1) > 0
        unadjusted += Comparison.of(stages, groups.with_columns(post_count=1)).significant(0.1) > 0
    print(
        f"synthetic groups that differ only in activity: {hits} of {RUNS} "
        f"({unadjusted} unstratified)"
    )


if __name__ == "__main__":
    main()
