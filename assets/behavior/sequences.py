"""Variables per window, their types, and the behaviour sequences made of them."""

from dataclasses import asdict
from functools import partial

from topology_recovery.assets.behavior.groups import behavior_groups
from topology_recovery.assets.behavior.inputs import declared_inputs
from topology_recovery.assets.behavior.period import behavior_period, read_period
from topology_recovery.assets.behavior.posts import behavior_posts
from topology_recovery.assets.behavior.ready_made import (
    VARIABLE_SETTINGS,
    ready_made,
    variable_names,
)
from topology_recovery.assets.behavior.scores import post_scores
from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.behavior.steps.inputs import variables_of
from topology_recovery.behavior.steps.types import (
    describe_types,
    diagnose_types,
    fit_type_clusters,
    label_windows,
    type_drift,
)
from topology_recovery.behavior.types import drop_scarce_replies
from topology_recovery.behavior.variables import VariableSet, window_variables
from topology_recovery.resources.input_files import variables_checksum
from topology_recovery.resources.warehouse.tables import Table

DRIFT_LIMIT = 1.5

BEHAVIOR_VARIABLES = Table(
    "behavior_variables",
    "a user's window",
    """
    user_id               VARCHAR  The user's pseudonym
    window_index          INTEGER  From 0
    depression            DOUBLE   Mean expected level of their posts, from 1 to 3
    post_count            DOUBLE   Their posts
    interval_days         DOUBLE   Mean length of a silence: window / (items + 1)
    sought_information    DOUBLE   Mean over their posts
    sought_emotion        DOUBLE   Mean over their posts
    toxicity              DOUBLE   Mean over the posts that they replied to
    response_count        DOUBLE   Direct replies by others, per post
    response_time         DOUBLE   Mean hours to a post's first reply
    received_information  DOUBLE   Mean over those replies
    received_emotion      DOUBLE   Mean over those replies
    """,
    public=True,
    flexible=True,
)
BEHAVIOR_TYPES = Table(
    "behavior_types",
    "a variable within a behaviour type",
    """
    side      VARCHAR  `proactive` or `reactive`
    type      VARCHAR  p1, p2, ... or r1, r2, ..., or the reserved `inactive` and `unanswered`
    name      VARCHAR  What sets the type apart, in words
    windows   INTEGER  Windows of this type
    users     INTEGER  Users with such a window
    variable  VARCHAR  A variable of this side
    mean      DOUBLE   Its mean over those windows
    centroid  DOUBLE   Its fitted centre, in standard deviations
    """,
    public=True,
)
DIAGNOSTICS_LAYOUT = """
    clustering  VARCHAR    `proactive`, `reactive` or `stages`
    k           INTEGER    Number of clusters
    silhouette  DOUBLE     Mean, on at most 2,000 rows
    similarity  DOUBLE     Largest cosine between two centroids
    shares      DOUBLE[]   Each cluster's share of the rows, largest first
    """
TYPE_DIAGNOSTICS = Table(
    "type_diagnostics", "a choice of k for types", DIAGNOSTICS_LAYOUT, public=True
)
BEHAVIOR_SEQUENCES = Table(
    "behavior_sequences",
    "a user's window",
    """
    user_id         VARCHAR  The user's pseudonym
    window_index    INTEGER  From 0
    depression      DOUBLE   The status variable, under its own name; null if not observed
    proactive_type  VARCHAR  p1, p2, ... or `inactive`
    reactive_type   VARCHAR  r1, r2, ... or `unanswered`; null in a study without replies
    """,
    public=True,
    flexible=True,
)


@table_asset(
    BEHAVIOR_VARIABLES,
    group="behavior",
    parents=[post_scores, behavior_posts, behavior_groups, behavior_period],
    settings=[
        "behavior.variables",
        "behavior.window_days",
        "behavior.reactive_types",
        *VARIABLE_SETTINGS,
    ],
    files=variables_checksum,
    checks={"has_replies": "The study has data on what users receive."},
)
def behavior_variables(step: Step) -> Result:
    """The paper's ten variables, or the ready-made ones. A mean over no posts is null."""
    if step.settings.behavior.variables:
        _, variables = ready_made(step)
        second_half = (min(variables["window_index"]) + max(variables["window_index"]) + 1) // 2
    else:
        days, members = step.settings.behavior.window_days, step.read(behavior_groups)["user_id"]
        links, scores = step.read(behavior_posts), step.read(post_scores)
        variables = window_variables(
            links,
            scores,
            members,
            read_period(step).windows(days),
            days,
            step.record(post_scores).facts["roles"],
        )
        second_half = read_period(step).second_half(days)
    named = VariableSet.choose(variables, *variable_names(step))
    variable_set = drop_scarce_replies(variables, named, step.settings.behavior.reactive_types)
    unanswered = "There is too little data on replies for reactive types, so that side is absent."
    return Result(
        {BEHAVIOR_VARIABLES: variables},
        facts={"variables": asdict(variable_set), "second half from window": second_half},
        warnings={"has_replies": None if variable_set.reactive else unanswered},
    )


@table_asset(
    BEHAVIOR_TYPES,
    TYPE_DIAGNOSTICS,
    group="behavior",
    parents=[behavior_variables],
    settings=[
        "study.seed",
        "behavior.proactive_types",
        "behavior.reactive_types",
        "behavior.log_counts",
        "behavior.merge_types",
        "behavior.freeze_at_users",
    ],
    fitted=True,
    checks={"no_drift": "The frozen types still fit the windows."},
)
def behavior_types(step: Step) -> Result:
    """k-means on each side's standardised variables. Empty windows have a reserved type."""
    from topology_recovery.release.plots import as_png, type_heatmap

    inputs = declared_inputs(step)
    variables, variable_set = variables_of(inputs)
    step.fit(
        partial(fit_type_clusters, inputs),
        size=variables["user_id"].n_unique(),
        freeze_at=step.settings.behavior.freeze_at_users,
        shape=variable_set,
    )
    types, drift = describe_types(inputs), type_drift(inputs)
    drifted = (
        f"Windows lie {drift:.1f} times as far from their type as when the types were frozen "
        f"(limit {DRIFT_LIMIT}). Run `topology-recovery refit`."
    )
    return Result(
        {BEHAVIOR_TYPES: types, TYPE_DIAGNOSTICS: diagnose_types(inputs)},
        facts={"drift": round(drift, 3)},
        notes={"plot": as_png(type_heatmap(types))},
        warnings={"no_drift": drifted if drift > DRIFT_LIMIT else None},
    )


@table_asset(
    BEHAVIOR_SEQUENCES,
    group="behavior",
    parents=[behavior_types, behavior_variables],
    settings=["behavior.merge_types"],
)
def behavior_sequences(step: Step) -> Result:
    """The paper's behaviour event: status, proactive type and reactive type."""
    sequences = label_windows(declared_inputs(step))
    inactive = (sequences["proactive_type"] == "inactive").sum() / len(sequences)
    return Result({BEHAVIOR_SEQUENCES: sequences}, facts={"share inactive": round(inactive, 4)})
