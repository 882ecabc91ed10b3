import shutil

import polars as pl
import pytest
import torch
from filelock import FileLock
from helpers import refresh
from transformers import BertConfig, BertModel, BertTokenizer

from topology_recovery.cli.demo import synthetic_study
from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.study import Study


@pytest.fixture
def study(tmp_path):
    return Study.create(tmp_path / "study")


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """A random BERT that reads letter by letter, 32 at a time."""
    folder = tmp_path_factory.mktemp("tiny-bert")
    symbols = list("abcdefghijklmnopqrstuvwxyz0123456789")
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *symbols, *(f"##{s}" for s in symbols)]
    BertTokenizer({t: i for i, t in enumerate(tokens)}, model_max_length=32).save_pretrained(folder)
    torch.manual_seed(0)
    shape = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 32}
    config = BertConfig(
        vocab_size=len(tokens), num_hidden_layers=2, max_position_embeddings=32, **shape
    )
    BertModel(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def demo(tmp_path_factory, worker_id):
    """The demo's study, run once with the real models. Tests that change it use `demo_copy`."""
    shared = tmp_path_factory.getbasetemp()
    shared = shared if worker_id == "master" else shared.parent
    with FileLock(shared / "demo.lock"):
        study = synthetic_study(shared / "demo", people=216, seed=0, null=False)
        refresh(study)
        return Study.open(shutil.copytree(study.folder, tmp_path_factory.mktemp("own") / "demo"))


@pytest.fixture
def demo_copy(demo, tmp_path):
    return Study.open(shutil.copytree(demo.folder, tmp_path / "moved study's folder"))


@pytest.fixture(scope="session")
def truth(demo):
    planted, pseudonyms = pl.read_json(demo.folder / "planted_truth.json"), Pseudonyms(demo.key())
    return planted.with_columns(user_id=pl.Series([pseudonyms.of(n) for n in planted["username"]]))
