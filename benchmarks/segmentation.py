"""F1 at finding planted breaks, and the share of pure-noise sequences that get one.

python benchmarks/segmentation.py
"""

import logging
from collections.abc import Callable

import numpy as np
from hmmlearn.hmm import GaussianHMM

from topology_recovery.behavior.break_test import noise_scale, supported_breaks
from topology_recovery.behavior.segmentation import ggs, interpolated, paper_bounds
from topology_recovery.synthetic.sequences import break_f1, planted_breaks

SEQUENCES = 500
HMM_SEQUENCES = 100


def hmm_breaks(rows: np.ndarray) -> list[int]:
    """One to four states with a shared variance and sticky transitions, chosen by BIC."""
    seen = np.flatnonzero(~np.isnan(rows).any(axis=1))
    observed, best = rows[seen], (np.inf, np.zeros(len(seen)))
    for states in range(1, min(4, len(seen) // 2) + 1):
        model = GaussianHMM(states, "diag", params="m", init_params="m", random_state=0)
        model.startprob_ = np.full(states, 1 / states)
        model.transmat_ = 0.9 * np.eye(states) + 0.1 / states
        model.covars_ = np.ones((states, rows.shape[1]))
        model.means_weight = 1e-3
        bic = -2 * model.fit(observed).score(observed) + model.means_.size * np.log(len(seen))
        best = min(best, (bic, model.predict(observed)), key=lambda candidate: candidate[0])
    return (seen[:-1][np.diff(best[1]) != 0] + 1).tolist()


def five_breaks(lam: float) -> Callable[[np.ndarray], list[int]]:
    return lambda rows: ggs(interpolated(rows), 5, lam, -np.inf)[1:-1]


METHODS = {
    "supported breaks": supported_breaks,
    "authors' rule": lambda rows: paper_bounds(interpolated(rows))[1:-1],
    "HMM": hmm_breaks,
    **{f"five breaks, lambda {lam:g}": five_breaks(lam) for lam in (1e-4, 1, 5, 20)},
}


def main() -> None:
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    print(
        f"{'F1 / noise split':<30}"
        + "".join(f"{f'{v} variables, {e:.0%} empty':>26}" for v in (3, 10) for e in (0, 0.5))
    )
    for name, method in METHODS.items():
        cells = []
        for variables in (3, 10):
            for empty in (0, 0.5):
                random, breaks_by_shift = np.random.default_rng(1), {}
                for shift in (0, 2):
                    made = [
                        planted_breaks(random, variables, shift, empty) for _ in range(SEQUENCES)
                    ]
                    scale = noise_scale([rows for rows, _ in made])
                    made = made[: HMM_SEQUENCES if name == "HMM" else None]
                    breaks_by_shift[shift] = [method(rows / scale) for rows, _ in made]
                f1 = break_f1(breaks_by_shift[2], [truth for _, truth in made])
                cells.append(f"{f1:.2f} / {np.mean([bool(b) for b in breaks_by_shift[0]]):.0%}")
        print(f"{name:<30}" + "".join(f"{cell:>26}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
