"""Segments, their stages, and what each stage consists of."""

from functools import partial

from topology_recovery.assets.behavior.groups import behavior_groups
from topology_recovery.assets.behavior.inputs import declared_inputs
from topology_recovery.assets.behavior.sequences import (
    DIAGNOSTICS_LAYOUT,
    behavior_sequences,
    behavior_types,
    behavior_variables,
)
from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.behavior.steps.inputs import variables_of
from topology_recovery.resources.warehouse.tables import Table

STAGES = Table(
    "stages",
    "a user's segment",
    """
    user_id       VARCHAR  The user's pseudonym
    stage         INTEGER  From 1, the most positive when fitted
    first_window  INTEGER  Its first window
    last_window   INTEGER  Its last window, included
    supported     BOOLEAN  Whether the break before it is more than noise; null for the first
    """,
    public=True,
)
STAGE_SUMMARIES = Table(
    "stage_summaries",
    "a variable within a stage",
    """
    stage      INTEGER  The stage
    name       VARCHAR  What set it apart when it was fitted, in words
    segments   INTEGER  Its segments
    users      INTEGER  Users with such a segment
    variable   VARCHAR  A behaviour variable
    mean       DOUBLE   Its mean over the stage's windows
    deviation  DOUBLE   From the mean of all windows when fitted, in standard deviations
    """,
    public=True,
)
STAGE_DIAGNOSTICS = Table(
    "stage_diagnostics", "a choice of k for stages", DIAGNOSTICS_LAYOUT, public=True
)
STAGE_PROFILES = Table(
    "stage_profiles",
    "a status level or type at one position of a stage",
    """
    stage     INTEGER  The stage
    position  INTEGER  1 to 5 after alignment; 0 for the stage as a whole
    channel   VARCHAR  `status`, `proactive` or `reactive`
    value     VARCHAR  The level or type
    share     DOUBLE   Of the channel at this position
    users     INTEGER  Users behind it
    """,
    public=True,
)

SEGMENTER_PARENTS = [behavior_types, behavior_variables]
SEGMENTER_SETTINGS = ["behavior.segmentation", "behavior.windows_per_break", "behavior.merge_types"]


@table_asset(
    STAGES,
    STAGE_SUMMARIES,
    STAGE_DIAGNOSTICS,
    group="behavior",
    parents=[behavior_sequences, *SEGMENTER_PARENTS, behavior_groups],
    settings=[
        "study.seed",
        "behavior.stages",
        "behavior.merge_stages",
        "behavior.freeze_at_users",
        *SEGMENTER_SETTINGS,
    ],
    fitted=True,
)
def stages(step: Step) -> Result:
    """Greedy Gaussian Segmentation of each sequence, then k-means over all segments."""
    from topology_recovery.behavior.steps.stages import (
        count_breaks,
        describe_stages,
        diagnose_stages,
        fit_stage_clusters,
        label_segments,
    )

    inputs, settings = declared_inputs(step), step.settings.behavior
    _, variable_set = variables_of(inputs)
    step.fit(
        partial(fit_stage_clusters, inputs),
        size=len(inputs.table("behavior_groups")),
        freeze_at=settings.freeze_at_users,
        # The paper's segmentation reads the types, so merging them changes what a stage is.
        shape=(variable_set, settings.merge_types if settings.segmentation == "paper" else None),
    )
    return Result(
        {
            STAGES: label_segments(inputs),
            STAGE_SUMMARIES: describe_stages(inputs),
            STAGE_DIAGNOSTICS: diagnose_stages(inputs),
        },
        facts=count_breaks(inputs),
    )


@table_asset(
    STAGE_PROFILES,
    group="behavior",
    parents=[stages, behavior_sequences, *SEGMENTER_PARENTS],
    settings=SEGMENTER_SETTINGS,
)
def stage_profiles(step: Step) -> Result:
    """Segments are aligned to three representatives of five windows by weighted derivative DTW."""
    from topology_recovery.behavior.steps.stages import profile_stages

    return Result({STAGE_PROFILES: profile_stages(declared_inputs(step))})
