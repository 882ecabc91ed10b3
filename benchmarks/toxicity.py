"""The built-in toxicity head against unitary/toxic-bert, on a study's posts.

python benchmarks/toxicity.py STUDY [POSTS]
"""

import sys

import duckdb
import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from topology_recovery.operations.scoring import Scoring
from topology_recovery.settings_file import parse_settings
from topology_recovery.study import Study

SAD = (
    r"(?i)\b(sad|depress|lonely|cry|crying|cried|hopeless|miserable|anxious|worthless|hate myself)"
)
SWEARING = r"(?i)(fuck|shit|bitch|\bass\b|asshole|damn|crap|dick|bastard|piss|cunt|stupid|idiot)"


def main() -> None:
    study, count = Study.open(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1000
    with duckdb.connect(study.warehouse, read_only=True) as warehouse:
        query = "SELECT DISTINCT model_text(text) AS t FROM raw_posts WHERE text NOT NULL"
        texts = warehouse.sql(f"{query} ORDER BY md5(t)").pl()["t"]
    head, teacher = (Scoring(study, parse_settings({"preset": p})) for p in ("default", "paper"))
    ours, theirs = (s.scores("toxicity", texts.head(count).to_list()) for s in (head, teacher))
    print(
        f"{len(ours):,} posts: AUC {roc_auc_score(theirs > 0.5, ours):.3f} against toxic-bert's "
        f"labels, Spearman {spearmanr(ours, theirs).statistic:.2f}; above 0.5: "
        f"{np.mean(ours > 0.5):.1%} against {np.mean(theirs > 0.5):.1%}"
    )
    sad = texts.filter(texts.str.contains(SAD) & ~texts.str.contains(SWEARING)).head(count)
    scores = head.scores("toxicity", sad.to_list())
    print(
        f"{len(sad):,} sad posts without swearing: median {np.median(scores):.3f}, "
        f"above 0.5: {np.mean(scores > 0.5):.1%}"
    )


if __name__ == "__main__":
    main()
