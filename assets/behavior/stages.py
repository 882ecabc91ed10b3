"""Segments, their stages, and what each stage consists of."""

from typing import TYPE_CHECKING

from topology_recovery.assets.behavior.groups import behavior_groups
from topology_recovery.assets.behavior.sequences import (
    DIAGNOSTICS_LAYOUT,
    behavior_sequences,
    behavior_types,
    behavior_variables,
    read_variables,
    type_fit,
)
from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.resources.warehouse.tables import Table

if TYPE_CHECKING:
    from topology_recovery.behavior.stages import Segmenter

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


def segmenter(step: Step) -> "Segmenter":
    from topology_recovery.behavior.stages import Segmenter

    chosen, types = step.settings.behavior, type_fit(step)
    return Segmenter(*read_variables(step), types, chosen.segmentation, chosen.windows_per_break)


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
    from topology_recovery.behavior.stage_tables import fit_described_stages, stage_tables
    from topology_recovery.behavior.stages import with_stage_merges

    method, groups = segmenter(step), step.read(behavior_groups)
    chosen, seed = step.settings.behavior, step.settings.study.seed
    fit = step.fit(
        lambda earlier: fit_described_stages(
            method, method.noise(), groups, chosen.stages, seed, earlier
        ),
        size=len(groups),
        freeze_at=chosen.freeze_at_users,
        # The paper's segmentation reads the types, so merging them changes what a stage is.
        shape=(method.chosen, chosen.merge_types if chosen.segmentation == "paper" else None),
    )
    arrays = with_stage_merges(fit.arrays, chosen.merge_stages)
    staged, summaries, choices, breaks = stage_tables(method, arrays, seed)
    return Result(
        {STAGES: staged, STAGE_SUMMARIES: summaries, STAGE_DIAGNOSTICS: choices}, facts=breaks
    )


@table_asset(
    STAGE_PROFILES,
    group="behavior",
    parents=[stages, behavior_sequences, *SEGMENTER_PARENTS],
    settings=SEGMENTER_SETTINGS,
)
def stage_profiles(step: Step) -> Result:
    """Segments are aligned to three representatives of five windows by weighted derivative DTW."""
    from topology_recovery.behavior.profiles import stage_profiles

    method, sequences = segmenter(step), step.read(behavior_sequences)
    profiles = stage_profiles(sequences, method.events(), step.read(stages), method.chosen.status)
    return Result({STAGE_PROFILES: profiles})
