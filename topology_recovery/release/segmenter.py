"""The segmentation that a release was made with, for the explorer and `verify` to repeat."""

from topology_recovery.behavior.stages import Segmenter
from topology_recovery.behavior.types import with_merges
from topology_recovery.behavior.variables import VariableSet
from topology_recovery.release.reader import Release


def released_segmenter(release: Release, asset: str) -> Segmenter:
    """The release's variables and fitted types, under the settings that this asset recorded."""
    settings = release.asset(asset)["settings"]
    return Segmenter(
        release.table("behavior_variables"),
        VariableSet.named(release.asset("behavior_variables")["facts"]["variables"]),
        with_merges(release.fit("behavior_types"), settings["behavior.merge_types"]),
        settings["behavior.segmentation"],
        settings["behavior.windows_per_break"],
    )
