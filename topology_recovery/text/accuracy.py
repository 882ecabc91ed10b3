"""Whether a lossy numeric mode is good enough for a model."""

from pathlib import Path

import numpy as np

MEAN_COSINE = 0.99
WORST_COSINE = 0.97
SCORE_GAP = 0.02


def probes(half: int) -> list[str]:
    """Short and long invented posts. int8 is set up on half 0, and modes are checked on half 1."""
    lines = Path(__file__).with_name("probes.txt").read_text(encoding="utf-8").splitlines()
    posts = lines[1 + half :: 2]
    return [*posts, " ".join(posts[:5]), " ".join(posts[5:])]


def centred_cosines(vectors: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """A model's vectors share a large common part, which would hide the damage."""
    a, b = (values - exact.mean(axis=0) for values in (vectors, exact))
    return np.asarray((a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1))


def is_faithful(values: np.ndarray, exact: np.ndarray) -> bool:
    """For vectors (texts, width), or for a classifier's scores (texts, 1)."""
    if exact.shape[1] == 1:
        return bool(np.abs(values - exact).max() <= SCORE_GAP)
    cosines = centred_cosines(values, exact)
    return bool(cosines.mean() >= MEAN_COSINE and cosines.min() >= WORST_COSINE)
