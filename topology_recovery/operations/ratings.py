"""Handing sequences to raters, and taking in their ratings."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from topology_recovery.assets.validation.labels import improvement_labels
from topology_recovery.errors import StudyError
from topology_recovery.files import is_present
from topology_recovery.operations.outputs import require_outside_inputs
from topology_recovery.operations.run import up_to_date
from topology_recovery.resources.warehouse.erasure import store_ratings
from topology_recovery.study import Study
from topology_recovery.validation.annotation import (
    RATING_COLUMNS,
    choose_sequences,
    rated_users,
    read_ratings,
    sequences_page,
)


def export_sequences(study: Study, output: Path, count: int) -> int:
    """Returns how many there were to export."""
    if output.exists():
        raise StudyError(f"{output} exists, and may hold ratings. Name a new folder.")
    require_outside_inputs(output, study.raw)
    with up_to_date(study, improvement_labels) as workspace:
        query = workspace.warehouse.query
        users = query("FROM cohort JOIN improvement_labels USING (user_id)")
        sample = choose_sequences(users, count, workspace.pseudonyms)
        posts = query(
            """SELECT p.user_id, list(r.text ORDER BY step) AS texts
               FROM cohort_posts AS p JOIN raw_posts AS r USING (kind, post_id)
               WHERE p.user_id IN ?::VARCHAR[] GROUP BY 1""",
            [sample["user_id"].to_list()],
        )
        sequences = sample.join(posts, "user_id", maintain_order="left").select("sequence", "texts")
        page = sequences_page(sequences.rows(), workspace.is_synthetic)
    output.mkdir(mode=0o700, parents=True)
    (output / ".gitignore").write_text("*\n")
    (output / "PRIVATE-sequences.html").write_text(page, encoding="utf-8")
    store_ratings(
        output / "ratings.csv", sample.select("sequence", rater=pl.lit(""), rating=pl.lit(""))
    )
    return len(sample)


def import_ratings(
    study: Study, files: Sequence[Path]
) -> tuple[pl.DataFrame, list[tuple[Path, str]]]:
    """Returns all of the study's ratings, and the rated sequences that are not in the cohort."""
    uncounted = []
    with up_to_date(study, improvement_labels) as workspace:
        cohort = workspace.warehouse.query("SELECT user_id FROM cohort")["user_id"]
        batches = [read_ratings(study.ratings_file)] if is_present(study.ratings_file) else []
        for path in files:
            if (ratings := read_ratings(path)).is_empty():
                raise StudyError(f"{path} has no rating. Fill in its rater and rating columns.")
            votes = rated_users(ratings, cohort, workspace.pseudonyms)
            if len(unknown := votes.filter(pl.col("user_id").is_null())) == len(votes):
                raise StudyError(f"No sequence in {path} was exported from this study.")
            uncounted += [(path, sequence) for sequence in unknown["sequence"]]
            batches.append(ratings)
        merged = pl.concat(batches).unique(["sequence", "rater"], keep="last").sort(RATING_COLUMNS)
        store_ratings(study.ratings_file, merged)
    return merged, uncounted
