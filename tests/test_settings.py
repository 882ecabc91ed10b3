import re
import tomllib
from pathlib import Path

import pytest

from topology_recovery.errors import StudyError
from topology_recovery.settings_file import load_settings, parse_settings, render_settings
from topology_recovery.study import DAGSTER_YAML


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"topology": {"neighbours": 3}}, "Did you mean topology.neighbors"),
        ({"behaviour": {"year": 2020}}, r"Did you mean behavior\?"),
        ({"topology": {"year": 2020}}, "Did you mean behavior.year"),
        ({"topology": {"seeds": 0}}, "topology.seeds = 0"),
        ({"behavior": {"start": "2020-01-01"}}, "both start and end"),
        ({"scorers": {"toxicity": {"models": ["a/b"]}}}, "what each label is worth"),
    ],
)
def test_mistakes_name_the_key(values, message):
    with pytest.raises(StudyError, match=message):
        parse_settings(values)


def test_overrides_beat_the_file_which_beats_the_preset(tmp_path):
    (path := tmp_path / "study.toml").write_text(
        'preset = "paper"\n[topology]\nseeds = 2\nneighbors = 9'
    )
    topology = load_settings(path, {"topology": {"neighbors": 7}}).topology
    assert (topology.communities, topology.seeds, topology.neighbors) == (["depression"], 2, 7)


def test_community_names_match_in_any_spelling():
    assert parse_settings({"communities": {"crisis": ["r/SuicideWatch"]}}) == parse_settings({})


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_every_commented_line_of_a_new_file_is_valid(preset):
    text = render_settings({"preset": preset})
    assert parse_settings(tomllib.loads(text)) == parse_settings({"preset": preset})
    uncommented = re.sub(r"(?m)^# (?!year)(\w+ = )", r"\1", text)
    assert (
        parse_settings(tomllib.loads(uncommented)).scorers
        == parse_settings({"preset": preset}).scorers
    )


def test_the_checkout_has_the_studies_dagster_settings():
    assert (Path(__file__).parents[1] / "dagster.yaml").read_text().endswith(DAGSTER_YAML)


def test_one_key_of_a_scorer_changes_that_key_alone(tmp_path):
    (path := tmp_path / "study.toml").write_text(
        'preset = "paper"\n[scorers]\ndepression = { max_tokens = 64 }\n'
        'sought_emotion = { head = "mine.npz" }\ntoxicity = { head = "kind.npz" }\n'
        'custom = { sleep = { head = "sleep.npz" } }'
    )
    changes = {"sought_emotion": {"max_tokens": 32}, "custom": {"sleep": {"reads": "reply"}}}
    scorers = load_settings(path, {"scorers": changes}).scorers
    published = parse_settings({"preset": "paper"}).scorers.depression
    assert scorers.depression == published.model_copy(update={"max_tokens": 64})
    assert (scorers.sought_emotion.head, scorers.custom["sleep"].head) == ("mine.npz", "sleep.npz")
    assert (scorers.toxicity.head, scorers.toxicity.models) == ("kind.npz", [])
