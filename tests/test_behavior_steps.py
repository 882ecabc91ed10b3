"""The three sources of the behaviour steps' inputs: an asset, a release, and a live choice."""

from types import SimpleNamespace
from unittest.mock import patch

import pytest
from helpers import stored_study

from topology_recovery.assets.behavior.inputs import declared_inputs
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.graph import NODES
from topology_recovery.behavior.stages import Segmenter
from topology_recovery.behavior.steps.catalog import TABLE_STEPS
from topology_recovery.explorer.behavior_views import overview
from topology_recovery.explorer.live import Behaviors
from topology_recovery.release.reader import Release
from topology_recovery.review.verify import Verification


@pytest.fixture
def old_release(tmp_path):
    release = Release(stored_study(1, tmp_path).all_releases()[-1])
    yield release
    release.close()


def test_every_table_that_needs_no_posts_has_a_step():
    without_step = {table.name for asset in TABLE_STEPS for table in NODES[asset].tables} ^ {
        name for steps in TABLE_STEPS.values() for name in steps
    }
    assert without_step == {"trigger_terms"}


def test_a_step_cannot_read_what_its_asset_does_not_declare():
    workspace = SimpleNamespace(setting=lambda key: None)
    inputs = declared_inputs(Step(NODES["behavior_sequences"], workspace, None, None, "run"))
    assert inputs.settings.keys() == {"behavior.merge_types"}
    for read in (inputs.table, inputs.facts, inputs.fit):
        with pytest.raises(KeyError, match="stages"):
            read("stages")


def test_a_setting_that_an_old_asset_did_not_record_is_taken_from_its_release(old_release):
    assert "behavior.merge_stages" not in old_release.asset("cluster_stability")["settings"]
    verification = Verification(old_release)
    text = "\n".join(verification.lines())
    assert set(verification.passed) >= TABLE_STEPS.keys(), text


def test_live_refits_segment_the_sequences_only_once(old_release):
    behaviors = Behaviors(old_release)
    with patch.object(Segmenter, "_segment", autospec=True, side_effect=Segmenter._segment) as cut:
        assert len(overview(behaviors.analysis({"stages": 3}))["stages"]) == 3
        assert len(overview(behaviors.analysis({"proactive_types": 3}))["stages"]) == 6
        assert len(overview(behaviors.analysis({"stages": 5}))["stages"]) == 5
    assert cut.call_count == 1
