"""The fine-tuned baseline of Table 1."""

from functools import partial

import numpy as np
import polars as pl

from topology_recovery.assets.framework.experiments import (
    SECONDS_PER_TUNED_TOKEN,
    about,
    record_run,
    runs_of,
    stored,
)
from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.topology.cohort import cohort_posts
from topology_recovery.assets.topology.embeddings import embeddings
from topology_recovery.assets.validation.users import USER_PARENTS, read_users
from topology_recovery.progress import track
from topology_recovery.release.manifest import RUNS
from topology_recovery.resources.warehouse.tables import Table

FINE_TUNED_PREDICTIONS = Table(
    "fine_tuned_predictions",
    "a labelled user, once the experiment `fine_tuned` has run",
    """
    user_id      VARCHAR  The user's pseudonym
    probability  DOUBLE   Of `improved`: the mean over their posts, out of fold
    """,
)


@table_asset(
    FINE_TUNED_PREDICTIONS,
    group="experiments",
    parents=[embeddings, cohort_posts, *USER_PARENTS],
    settings=[
        "study.seed",
        "validation.folds",
        "validation.fine_tune_epochs",
        "validation.fine_tune_posts",
    ],
    experiments={
        "fine_tuned": "Fine-tune the encoder inside each fold. Costs about ten times the "
        "encoding of the posts that it learns from, for each epoch."
    },
)
def fine_tuned_predictions(step: Step) -> Result:
    """The encoder learns each user's label from their posts, afresh inside each fold."""
    from topology_recovery.validation.classification import assign_folds

    validation = step.settings.validation
    users = read_users(step, "Validation", validation.folds)
    folds = assign_folds(users["improved"].to_numpy(), validation.folds, step.settings.study.seed)
    users = users.select("user_id", "improved", fold=folds)
    predicted = [
        stored(step, fold, partial(_predict, step, users, fold) if step.experiment else None)
        for fold in range(validation.folds)
    ]
    tokens = step.query(
        """SELECT sum(tokens) FROM (
               SELECT avg(least(token_count, 128)) * least(count(*), ?) AS tokens
               FROM embeddings GROUP BY user_id)""",
        validation.fine_tune_posts,
    ).item() * (validation.folds - 1) * validation.fine_tune_epochs  # fmt: skip
    cost = (
        f"{validation.folds} fine-tunings on {tokens:,.0f} tokens in all: "
        f"{about(tokens * SECONDS_PER_TUNED_TOKEN)} with the default encoder, and a small part "
        "of that on a GPU."
    )
    notes = {"cost of fine_tuned": cost}
    if None in predicted:
        return Result(notes=notes)
    rows = [row for fold in predicted for row in fold]
    return Result(
        {FINE_TUNED_PREDICTIONS: pl.DataFrame(rows, ["user_id", "probability"], orient="row")},
        notes=notes | {RUNS: {"fine_tuned": runs_of(step, range(validation.folds))}},
    )


def _predict(step: Step, users: pl.DataFrame, fold: int) -> list[tuple[str, float]]:
    from topology_recovery.text.fine_tuning import fine_tune_and_predict

    validation, encoder = step.settings.validation, step.record(embeddings).facts["encoder"]
    posts = step.query(
        """SELECT user_id, text FROM cohort_posts WHERE text NOT NULL
           QUALIFY row_number() OVER (PARTITION BY user_id ORDER BY hash_text(text)) <= ?
                OR user_id IN (SELECT unnest(?::VARCHAR[]))""",
        validation.fine_tune_posts,
        users.filter(fold=fold)["user_id"].to_list(),
    )
    posts = posts.join(users, "user_id").sort("text", "improved")
    train, test = posts.filter(pl.col("fold") != fold), posts.filter(fold=fold)
    task = f"Fine-tuning, fold {fold + 1} of {validation.folds}"
    with track(task, len(train) * validation.fine_tune_epochs) as advance:
        probabilities: np.ndarray = fine_tune_and_predict(
            step.encoder.source(encoder["name"]),
            encoder["revision"],
            train["text"].to_list(),
            train["improved"].to_numpy(),
            test["text"].to_list(),
            epochs=validation.fine_tune_epochs,
            seed=step.settings.study.seed + fold,
            device=step.encoder.device,
            advance=advance,
        )
    record_run(step, fold)
    return test.select("user_id", p=probabilities).group_by("user_id").mean().rows()
