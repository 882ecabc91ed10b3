"""Everything after encoding, at a multiple of the first paper's size, on synthetic vectors.

    python benchmarks/scale.py [SCALE ...]

Up to 1, the whole graph runs with 768 dimensions. Above it, the default 384 are used, and the
validation and the release are left out.
"""

import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from corpus import post_counts, write_dumps
from harness import command, timed

from topology_recovery.assets.topology.embeddings import COHORT_TEXTS, trajectory_encoder
from topology_recovery.resources.scorers import scorers
from topology_recovery.resources.warehouse import checkpoints
from topology_recovery.resources.warehouse.tables import Query
from topology_recovery.resources.workspace import open_workspace
from topology_recovery.study import Study

BEHAVIOR_TEXTS = """SELECT hash_text(text) AS text_hash FROM raw_posts
                    SEMI JOIN behavior_posts USING (kind, post_id) WHERE text NOT NULL"""
LARGE_ASSETS = ["topological_features", "betti_curves", "patterns", "stage_profiles"]
HEADER = "| Users | Posts | Dimensions | Reading and cohort | After encoding | Slowest assets |"


def _dumps(folder: Path, scale: float) -> Callable[[], None]:
    return lambda: write_dumps(folder, scale, pieces=1)


def _vectors(study: Study, width: int) -> Callable[[], None]:
    """In place of the encoder: noise around 50 topics that lie near a 12-dimensional space."""

    def work() -> None:
        with open_workspace(study) as workspace, workspace.warehouse.lingering():
            warehouse = workspace.warehouse
            wanted = [
                (trajectory_encoder(workspace), f"SELECT text_hash FROM ({COHORT_TEXTS})", width),
                (scorers(workspace)["depression"].models[0], BEHAVIOR_TEXTS, 384),
            ]
            for model, texts, size in wanted:
                rng = np.random.default_rng(0)
                topics, axes = rng.normal(size=(50, 12)), rng.normal(size=(12, size))
                lacking = checkpoints.missing("cache.vectors", model.id, Query(texts))
                with warehouse.scratch(lacking) as pending:
                    for rows in warehouse.batches(pending, checkpoints.VECTOR_ROWS):
                        rng = np.random.default_rng(rows["text_hash"][0])
                        inner = rng.choice(topics, len(rows)) + rng.normal(0, 0.6, (len(rows), 12))
                        vectors = (inner @ axes).astype("f") + rng.random((len(rows), size), "f")
                        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
                        rows = rows.with_columns(
                            pl.Series("vector", vectors), token_count=40, was_cut=False
                        )
                        checkpoints.store(warehouse, "cache.vectors", model.id, rows)

    return work


def measure(folder: Path, scale: float) -> None:
    width, encoder = 384, {"precision": "fp32"}
    if scale <= 1:
        width, encoder = 768, encoder | {"model": "stand-in"}
        (folder / "stand-in").mkdir(parents=True)
        (folder / "stand-in/config.json").write_text("{}")
    study = Study.create(folder, {"encoder": encoder, "behavior": {"year": 2020}})
    timed(_dumps, study.raw, scale)
    before = command("run", folder, "--select", "cohort_posts", "behavior_posts")
    timed(_vectors, study, width)
    after = command("run", folder, *(["--select", *LARGE_ASSETS] if scale > 1 else []))
    took = re.findall(
        r"^(\w+) +[\d,]+ rows +([\d.]+) s", before.result + after.result, re.MULTILINE
    )
    slowest = sorted(took, key=lambda asset: -float(asset[1]))[:5]
    counts = post_counts(scale)
    print(
        f"| {len(counts):,} | {counts.sum():,} | {width} | {before} | {after} | "
        f"{', '.join(f'{name} {float(seconds):.0f} s' for name, seconds in slowest)} |",
        flush=True,
    )
    shutil.rmtree(folder)


def main(scratch: Path, scales: list[float]) -> None:
    print(f"\n{HEADER}\n|---|---|---|---|---|---|")
    for scale in scales:
        measure(scratch / f"scale {scale}", scale)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), list(map(float, sys.argv[1:])) or [0.1, 1])
