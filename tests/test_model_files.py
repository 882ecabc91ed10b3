"""Models whose files lack something, in a folder or on a hub that goes out of reach."""

import hashlib
import json
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub as hub
import numpy as np
import pytest
import transformers
from helpers import configure, query, refresh
from safetensors.torch import load_file, save_file
from servers import HOST

from topology_recovery.behavior.variables import SCORE_ROLES
from topology_recovery.errors import ModelUnavailable, StudyError
from topology_recovery.resources.compute.encoder import EncoderResource
from topology_recovery.resources.workspace import open_workspace
from topology_recovery.scoring.cards import classifier_card
from topology_recovery.synthetic.corpus import write_corpus
from topology_recovery.text import network
from topology_recovery.text.classifier import Classifier
from topology_recovery.text.encoder import Encoder
from topology_recovery.text.pooling import Pooling, declared_pooling

TEXTS = ["hi", "a rainy day"]
LABELS = {"LABEL_1": 1}
NAME, COMMIT = "lab/model", "c" * 40


@pytest.fixture
def folder(tiny_bert, tmp_path):
    return shutil.copytree(tiny_bert, tmp_path / "model")


def drop_weights(folder, part):
    weights = load_file(path := folder / "model.safetensors")
    save_file({key: value.clone() for key, value in weights.items() if part not in key}, path)


def add_head(folder):
    model = transformers.BertForSequenceClassification.from_pretrained(folder)
    model.save_pretrained(folder)


def declare_first_token_pooling(folder):
    modules = [{"type": "sentence_transformers.models.Pooling", "path": "1_Pooling"}]
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling" / "config.json").write_text('{"pooling_mode": "cls"}')


def test_a_scorer_needs_a_head_that_fits_its_labels(folder):
    with pytest.raises(StudyError, match=r"no classification head.*random.*classifier\.weight"):
        Classifier(str(folder), None, LABELS)
    add_head(folder)
    transformers.AutoConfig.from_pretrained(folder, num_labels=3).save_pretrained(folder)
    with pytest.raises(StudyError, match="no classification head"):
        Classifier(str(folder), None, LABELS)


def test_only_weights_that_affect_the_result_are_required(folder):
    expected = Encoder(str(folder))(TEXTS).values
    add_head(folder)
    drop_weights(folder, "pooler")
    np.testing.assert_array_equal(Encoder(str(folder))(TEXTS).values, expected)
    with pytest.raises(StudyError, match=r"pooler\.dense\.weight.*random"):
        Classifier(str(folder), None, LABELS)
    drop_weights(folder, "layer.1.")
    with pytest.raises(StudyError, match=r"encoder\.layer\.1\..*random"):
        Encoder(str(folder))


def test_a_model_needs_its_vocabulary(folder):
    for path in [*folder.glob("tokenizer*"), *folder.glob("vocab*")]:
        path.unlink()
    with pytest.raises(StudyError, match="no tokenizer files"):
        Encoder(str(folder))


def test_a_model_needs_the_pooling_that_it_declares(folder):
    declare_first_token_pooling(folder)
    shutil.rmtree(folder / "1_Pooling")
    with pytest.raises(StudyError, match=r"lacks 1_Pooling/config\.json"):
        Encoder(str(folder))


def test_random_scores_that_a_study_has_stored_are_refused(study, tiny_bert, monkeypatch):
    scorer = {"models": [str(tiny_bert)], "labels": LABELS, "max_tokens": 32}
    scorers = dict.fromkeys(SCORE_ROLES, scorer)
    configure(study, behavior={"year": 2020}, encoder={"precision": "fp32"}, scorers=scorers)
    write_corpus(study.raw, people=3)
    with monkeypatch.context() as earlier_version:
        earlier_version.setattr(network, "require_trained_weights", lambda *_: None, raising=False)
        refresh(study, ["post_scores"])
    with open_workspace(study) as workspace:
        workspace.warehouse.execute("DELETE FROM meta.pins WHERE name LIKE 'completeness %'")
    assert query(study, "SELECT count(toxicity) FROM post_scores").item() > 0
    with pytest.raises(StudyError, match="no classification head"):
        refresh(study, ["post_scores"])


def test_a_study_checks_a_model_once_for_each_use(study, tiny_bert, monkeypatch):
    configure(study, encoder={"precision": "fp32"})
    with open_workspace(study) as workspace:
        model = EncoderResource(workspace).identify(str(tiny_bert), None, 32)
        with pytest.raises(StudyError, match="no classification head"):
            EncoderResource(workspace).identify(str(tiny_bert), None, 32, LABELS)
        monkeypatch.delattr(EncoderResource, "load")
        assert EncoderResource(workspace).identify(str(tiny_bert), None, 32) == model


@pytest.fixture
def mirror(folder, tmp_path, monkeypatch):
    """Serves `folder` as a hub, into an empty cache. Unlike the hub's, its 404 names no commit,
    so the client keeps no record of it. Requests for paths with a word in `faults` get its status.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            files = {
                path.relative_to(folder).as_posix(): path.read_bytes()
                for path in folder.rglob("*.*")
            }
            body = files.get(re.sub(r".*/resolve/\w+/", "", self.path))
            if re.search(r"/tree/\w+\?", self.path):
                listing = [{"type": "file", "path": f, "size": 1, "oid": "0"} for f in files]
                body = json.dumps(listing).encode()
            usual = 404 if body is None else 200
            status = next((s for word, s in faults.items() if word in self.path), usual)
            body = body if status == 200 else b""
            self.send_response(status)
            self.send_header("Content-Length", len(body))
            if status == 200:
                self.send_header("X-Repo-Commit", COMMIT)
                self.send_header("ETag", hashlib.sha1(body).hexdigest())
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

    faults = {}
    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        address = f"http://{HOST}:{server.server_port}"
        template = hub.constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(
            hub.constants.ENDPOINT, address
        )
        monkeypatch.setattr(hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(hub.constants, "ENDPOINT", address)
        # Both libraries keep a client, which would hold on to the other address.
        monkeypatch.setattr(hub.hf_api.api, "endpoint", address)
        monkeypatch.setattr(transformers.utils.hub, "_hf_api", None, raising=False)
        monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", False)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield faults
        server.shutdown()


def go_offline():
    hub.constants.HF_HUB_OFFLINE = True  # `mirror` puts it back


@pytest.mark.parametrize("declares_pooling", [False, True])
def test_a_model_that_was_used_once_works_offline(folder, mirror, declares_pooling):
    if declares_pooling:
        declare_first_token_pooling(folder)
    expected = Encoder(str(folder))(TEXTS).values
    Encoder(NAME)
    go_offline()
    np.testing.assert_array_equal(Encoder(NAME)(TEXTS).values, expected)


def test_a_model_that_was_only_downloaded_works_offline(mirror):
    hub.snapshot_download(NAME, revision=COMMIT)
    go_offline()
    assert Encoder(NAME, COMMIT).pooling == Pooling()


@pytest.mark.parametrize("is_listed", [False, True])
def test_pooling_is_not_guessed_offline(folder, mirror, is_listed):
    declare_first_token_pooling(folder)
    hub.hf_hub_download(NAME, "config.json", revision=COMMIT)
    if is_listed:
        hub.snapshot_download(NAME, revision=COMMIT, ignore_patterns="modules.json")
    go_offline()
    with pytest.raises(ModelUnavailable, match=r"modules\.json.*hf download lab/model"):
        declared_pooling(NAME, COMMIT)


@pytest.mark.parametrize("status", [403, 404])
def test_a_listed_file_that_cannot_be_had_is_not_taken_for_absent(folder, mirror, status):
    declare_first_token_pooling(folder)
    mirror["modules.json"] = status
    with pytest.raises(ModelUnavailable, match=r"has a file modules\.json"):
        declared_pooling(NAME, COMMIT)


def test_a_mirror_need_not_list_files(mirror):
    mirror["/tree/"] = 404
    assert declared_pooling(NAME, COMMIT) == Pooling()


def test_a_model_card_out_of_reach_stops_no_scorer(folder, mirror):
    (folder / "README.md").write_text("license: mit")
    hub.hf_hub_download(NAME, "config.json", revision=COMMIT)
    go_offline()
    assert classifier_card([(NAME, NAME, COMMIT)])["licence"].startswith("unknown")
