"""Trying a setting destroys no fit, and `forget` reaches every fit that is kept."""

from unittest.mock import Mock, patch

import duckdb
import numpy as np
import pytest
from helpers import (
    configure,
    history,
    query,
    records,
    refresh,
    stored_study,
    write_dump,
    write_variables,
)

from topology_recovery.cli.forget import forget
from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.operations.fits import refit
from topology_recovery.resources.workspace import view_workspace

READY = {"variables": "v.csv", "stages": 3, "reactive_types": 2, "freeze_at_users": 0}


def fit_id(study, asset):
    refresh(study, [asset])
    return records(study)[asset]["facts"]["fit_id"]


@pytest.fixture
def grown(study):
    """Its stages were frozen on fewer people than it has now, so a new fit would differ."""
    configure(study, behavior=READY)
    write_variables(study.folder / "v.csv", users=30, windows=12)
    refresh(study, ["stages"])
    write_variables(study.folder / "v.csv", users=33, windows=12, seed=1)
    refresh(study, ["stages"])
    return study


def test_a_setting_that_is_taken_back_gives_back_the_frozen_fit(grown):
    frozen, stages = fit_id(grown, "stages"), query(grown, "FROM stages")
    configure(grown, behavior=READY | {"stages": 5})
    assert fit_id(grown, "stages") != frozen
    configure(grown, behavior=READY)
    assert fit_id(grown, "stages") == frozen and query(grown, "FROM stages").equals(stages)
    refit(grown)
    assert fit_id(grown, "stages") != frozen
    assert len(query(grown, "FROM meta.fits WHERE asset = 'stages'")) == 1


def test_a_setting_that_does_not_apply_replaces_no_fit_at_the_next_data(grown):
    frozen = fit_id(grown, "stages")
    configure(grown, behavior=READY | {"min_posts_per_month": 3})  # which only posts would meet
    assert fit_id(grown, "stages") == frozen
    write_variables(grown.folder / "v.csv", users=36, windows=12, seed=2)
    assert fit_id(grown, "stages") == frozen


def test_a_threshold_that_is_taken_back_freezes_and_thaws_nothing_for_good(grown):
    frozen = fit_id(grown, "stages")
    configure(grown, behavior=READY | {"freeze_at_users": 100})
    assert fit_id(grown, "stages") != frozen and not records(grown)["stages"]["facts"]["fit_frozen"]
    configure(grown, behavior=READY)
    assert fit_id(grown, "stages") == frozen


def test_an_upgrade_keeps_a_fit_that_a_setting_had_not_yet_met(tmp_path):
    study = stored_study(1, tmp_path)
    frozen = records(study)["stages"]["facts"]["fit_id"]
    with duckdb.connect(study.warehouse) as connection:
        connection.execute("UPDATE meta.fits SET basis = 'before that setting'")
    fitted = Mock(side_effect=AssertionError("it was fitted anew"))
    with patch("topology_recovery.behavior.steps.stages.fit_stage_clusters", fitted):
        assert fit_id(study, "stages") == frozen


def write_people(study, name, *people):
    body = "I went for a long walk in the park with the dog."
    posts = [p for person in people for p in history(person, body=f"{person} {{}}: {body}")]
    write_dump(study.raw / name, posts)


def test_every_kept_projection_comes_back_and_forgets(study, tiny_bert):
    def project(**topology):
        encoder = {"model": str(tiny_bert), "precision": "fp32"}
        configure(study, encoder=encoder, topology={"freeze_at_texts": 0, "seeds": 1} | topology)
        refresh(study, ["trajectories"])
        return query(study, "FROM trajectories")

    write_people(study, "a.json", "ann", "bob", "cat")
    project()
    write_people(study, "b.json", "dan")
    frozen = project()
    assert not project(min_dist=0.5).equals(frozen)
    bob = Pseudonyms(study.key()).of("bob")
    theirs = query(study, f"SELECT text_hash FROM embeddings WHERE user_id = '{bob}'")["text_hash"]
    forget(study, "bob", yes=True)
    kept = view_workspace(study).warehouse.fits("projection")
    assert [len(fit.arrays["hashes"]) for fit in kept] == [30, 20]
    assert not any(np.isin(fit.arrays["hashes"], theirs).any() for fit in kept)
    assert project().equals(frozen.filter(frozen["user_id"] != bob))


def test_forgetting_keeps_the_vectors_of_others_whose_files_are_away(study, tiny_bert):
    configure(study, encoder={"model": str(tiny_bert), "precision": "fp32"})
    write_people(study, "a.json", "ann", "bob")
    write_people(study, "b.json", "cat", "dan")
    refresh(study, ["embeddings"])
    (study.raw / "b.json").unlink()
    refresh(study, ["embeddings"], accept_loss=True)
    for name, left in (("bob", 30), ("cat", 20)):
        forget(study, name, yes=True)
        assert len(query(study, "FROM cache.vectors")) == left
