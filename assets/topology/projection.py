"""The 3-D space, and each user's path through it."""

import logging

import numpy as np
import polars as pl

from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.topology.embeddings import embeddings
from topology_recovery.assets.topology.spaces import load_vectors, sample_texts
from topology_recovery.fits import Arrays
from topology_recovery.progress import track
from topology_recovery.resources.warehouse import checkpoints
from topology_recovery.resources.warehouse.tables import Query, Table
from topology_recovery.versions import cache_key

LOG = logging.getLogger("topology_recovery")
DRIFT_LIMIT = 0.2
DRIFT_TEXTS = 200
_PLACES_WITHOUT_A_FIT = """DELETE FROM cache.positions
                           WHERE split_part(model_id, ' ', 1) NOT IN (SELECT id FROM meta.fits)"""

PROJECTION = Table(
    "projection",
    "a text that the projection was fitted on, under one seed",
    """
    text_hash  UBIGINT  Identifies the text
    seed       INTEGER  UMAP's seed
    x          FLOAT    Position; the axes have no meaning
    y          FLOAT    Position
    z          FLOAT    Position
    """,
)
TRAJECTORIES = Table(
    "trajectories",
    "a post under one projection seed",
    """
    user_id  VARCHAR  The author's pseudonym
    seed     INTEGER  UMAP's seed
    step     INTEGER  Position among their posts; a post left empty leaves a gap
    day      DOUBLE   Days since their first post
    x        FLOAT    Position; the axes have no meaning
    y        FLOAT    Position
    z        FLOAT    Position
    """,
    public=True,
)


@table_asset(
    PROJECTION,
    group="topology",
    parents=[embeddings],
    settings=[
        "study.seed",
        "topology.neighbors",
        "topology.min_dist",
        "topology.seeds",
        "topology.fit_sample",
        "topology.freeze_at_texts",
    ],
    fitted=True,
)
def projection(step: Step) -> Result:
    """One UMAP layout per seed. Once frozen, new posts are placed in it and move no old one."""
    topology = step.settings.topology
    seeds = step.settings.study.seed + np.arange(topology.seeds)

    def fit(earlier: Arrays | None) -> Arrays:
        from topology_recovery.topology.projection import fit_projection, require_texts

        hashes = sample_texts(step.query("SELECT text_hash FROM embeddings"), topology.fit_sample)
        if earlier and np.array_equal(earlier["hashes"], hashes):
            return earlier  # as after `forget`, which must move nobody
        require_texts(len(hashes), topology.neighbors)
        LOG.info(
            f"Fitting UMAP on {len(hashes):,} texts. Its first use after installing compiles "
            "code for a minute or more."
        )
        vectors = load_vectors(step, step.record(embeddings).facts["model_id"], hashes)
        with track("Fitting UMAP", len(seeds)) as advance:
            arrays = fit_projection(
                vectors, topology.neighbors, topology.min_dist, seeds.tolist(), advance
            )
        return {"hashes": hashes, "seeds": seeds, **arrays}

    texts = step.record(embeddings).facts["distinct texts"]
    arrays = step.fit(fit, size=texts, freeze_at=topology.freeze_at_texts).arrays
    x, y, z = arrays["positions"].reshape(-1, 3).T
    hashes = arrays["hashes"]
    rows = {"text_hash": hashes.repeat(len(seeds)), "seed": np.tile(seeds, len(hashes))}
    return Result({PROJECTION: pl.DataFrame(rows | {"x": x, "y": y, "z": z})})


def place_texts(vectors: np.ndarray, fitted: np.ndarray, positions: np.ndarray) -> pl.DataFrame:
    """The columns of `cache.positions`."""
    from topology_recovery.topology.neighbors import nearest
    from topology_recovery.topology.projection import PLACEMENT_NEIGHBORS, place

    neighbors = nearest(vectors, fitted, PLACEMENT_NEIGHBORS)
    coordinates = place(neighbors, positions).reshape(len(vectors), -1)
    return pl.DataFrame({"coordinates": coordinates, "distance": neighbors[1][:, 0]})


@table_asset(
    TRAJECTORIES,
    group="topology",
    parents=[projection, embeddings],
    checks={"no_drift": "New posts resemble those that the projection was fitted on."},
)
def trajectories(step: Step) -> Result:
    """A text that was not fitted is placed from its nearest fitted texts, and stays there."""
    fit = step.fit_of(projection)
    placement_id = cache_key("placement", fit.id)
    unfitted = step.sql("SELECT text_hash FROM embeddings ANTI JOIN projection USING (text_hash)")
    unplaced = checkpoints.missing("cache.positions", placement_id, unfitted)
    model_id = step.record(embeddings).facts["model_id"]
    fitted = None
    for rows, vectors in checkpoints.vectors(step.warehouse, model_id, unplaced, "Placing posts"):
        fitted = load_vectors(step, model_id, fit.arrays["hashes"]) if fitted is None else fitted
        placed = rows.hstack(place_texts(vectors, fitted, fit.arrays["positions"]))
        checkpoints.store(step.warehouse, "cache.positions", placement_id, placed)
    count, far = step.query(
        """SELECT count(*), coalesce(avg((distance > ?)::INTEGER), 0)
           FROM cache.positions SEMI JOIN embeddings USING (text_hash) WHERE model_id = ?""",
        float(fit.arrays["far"]),
        placement_id,
    ).row(0)
    points = step.sql(
        """SELECT user_id, seed, step, day, x, y, z FROM embeddings JOIN (
               FROM projection UNION ALL BY NAME
               SELECT text_hash, $1 + i AS seed, coordinates[3 * i + 1] AS x,
                      coordinates[3 * i + 2] AS y, coordinates[3 * i + 3] AS z
               FROM cache.positions, range($2) AS seeds(i) WHERE model_id = $3
           ) USING (text_hash) ORDER BY user_id, seed, step""",
        int(fit.arrays["seeds"][0]),
        len(fit.arrays["seeds"]),
        placement_id,
    )
    drift = (
        f"{far:.0%} of the placed texts are farther from the fitted ones than 95% of those are "
        f"from each other (limit {DRIFT_LIMIT:.0%}). Run `topology-recovery refit`."
    )
    return Result(
        {TRAJECTORIES: points},
        facts={"texts placed": count, "share far from the fit": round(far, 4)},
        warnings={"no_drift": drift if far > DRIFT_LIMIT and count >= DRIFT_TEXTS else None},
        statements=[Query(_PLACES_WITHOUT_A_FIT)],
    )
