import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer

from topology_recovery.errors import StudyError, TransientError
from topology_recovery.resources.compute import encoder as encoder_resource
from topology_recovery.resources.workspace import open_workspace
from topology_recovery.text import onednn
from topology_recovery.text.accuracy import centred_cosines, is_faithful, probes
from topology_recovery.text.batching import batch_end, split_windows
from topology_recovery.text.classifier import Classifier
from topology_recovery.text.devices import choose_device, default_precision
from topology_recovery.text.encoder import Encoder
from topology_recovery.text.models import DEFAULT_ENCODER, DEFAULT_REVISION

NEEDS_X86 = pytest.mark.skipif(not onednn.is_available(), reason="int8 is for x86 processors")
TEXTS = ["", "hi", "a rainy day", "another rainy day", "no", "twenty letters or so here"]


def test_the_default_encoder_matches_sentence_transformers():
    texts = [*TEXTS, "Café ☕ — naïve?!", "I slept badly, and then it rained. " * 25]
    ours = Encoder(DEFAULT_ENCODER, DEFAULT_REVISION, precision="fp32")(texts).values
    theirs = SentenceTransformer(DEFAULT_ENCODER, revision=DEFAULT_REVISION).encode(texts)
    assert np.abs(ours - theirs).max() < 1e-4


@pytest.mark.parametrize(
    "mode", [None, "cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
)
def test_the_declared_pooling_is_used(tiny_bert, tmp_path, mode):
    peer = SentenceTransformer(str(tiny_bert))
    if mode:
        peer.save(str(tmp_path))
        pooling = tmp_path / "1_Pooling" / "config.json"
        pooling.write_text(json.dumps(json.loads(pooling.read_text()) | {"pooling_mode": mode}))
        peer = SentenceTransformer(str(tmp_path))
    ours = Encoder(str(tmp_path if mode else tiny_bert), precision="fp32")(TEXTS).values
    assert np.abs(ours - peer.encode(TEXTS)).max() < 1e-4


@pytest.mark.parametrize("family", ["Roberta", "MPNet"])
def test_other_families_match_and_stay_within_their_positions(tiny_bert, tmp_path, family):
    folder = shutil.copytree(tiny_bert, tmp_path / "model")
    shape = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 32}
    config = getattr(transformers, f"{family}Config")(
        vocab_size=80, max_position_embeddings=32, **shape
    )
    getattr(transformers, f"{family}Model")(config).save_pretrained(folder)
    values = Encoder(str(folder), precision="fp32")([*TEXTS, "long " * 50]).values
    assert np.abs(values[:-1] - SentenceTransformer(str(folder)).encode(TEXTS)).max() < 1e-4


def test_a_long_post_is_the_mean_of_its_windows_up_to_the_limit(tiny_bert):
    encoder = Encoder(str(tiny_bert), max_tokens=62, precision="fp32")
    first, second = "abc " * 10, "xyz " * 10
    encoded = encoder([first, second, first + second, first + second + "unread"])
    np.testing.assert_allclose(encoded.values[2:], [encoded.values[:2].mean(axis=0)] * 2, atol=1e-5)
    assert encoded.was_cut.tolist() == [False, False, False, True]
    assert encoded.token_counts.tolist() == [30, 30, 60, 60]


def test_batches_keep_the_budget_with_little_padding():
    lengths = np.random.default_rng(0).lognormal(4.9, 0.9, 2000).astype(int)
    windows = split_windows([[1] * n for n in lengths], window=254, limit=1022)
    assert (
        np.bincount(windows.owners, windows.lengths).tolist() == np.minimum(lengths, 1022).tolist()
    )
    start = padded = 0
    while start < len(windows.lengths):
        end = batch_end(windows.lengths, start, 4096)
        assert (end - start) * windows.lengths[start] <= 4096
        padded, start = padded + (end - start) * windows.lengths[start], end
    assert padded / windows.lengths.sum() < 1.03


def test_batches_shrink_after_running_out_of_memory(tiny_bert, monkeypatch):
    encoder, texts = Encoder(str(tiny_bert), precision="fp32"), [f"text {n}" for n in range(10, 60)]
    expected, forward, room = encoder(texts).values, encoder._forward, [40]

    def small_device(ids, mask):
        if ids.size > room[0]:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return forward(ids, mask)

    monkeypatch.setattr(encoder, "_forward", small_device)
    np.testing.assert_allclose(encoder(texts).values, expected, atol=1e-5)
    room[0] = 1
    with pytest.raises(StudyError, match="out of memory"):
        encoder(texts)


def pretend_gpu(monkeypatch, fault=None):
    def ones(*shape, device=None, real=torch.ones, **options):
        if fault and str(device).startswith("cuda"):
            raise torch.AcceleratorError(f"CUDA error: {fault}\nFor debugging consider passing")
        return real(*shape, **options)

    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "GTX 1080")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (6, 1))


def test_a_gpu_that_torch_has_no_code_for_gives_way_to_the_cpu(tiny_bert, monkeypatch, caplog):
    expected = Encoder(str(tiny_bert), device="cpu")(TEXTS).values
    pretend_gpu(monkeypatch, "no kernel image is available for execution on the device")
    assert choose_device().type == "cpu"
    np.testing.assert_array_equal(Encoder(str(tiny_bert))(TEXTS).values, expected)
    assert caplog.text.count("GTX 1080 (compute capability 6.1)") == 1
    with pytest.raises(StudyError, match=r"no code for the GTX 1080.*encoder\.device"):
        choose_device("cuda")


def test_a_busy_gpu_does_not_give_way(monkeypatch):
    pretend_gpu(monkeypatch, "CUDA-capable device(s) is/are busy or unavailable")
    with pytest.raises(TransientError, match=r"busy or unavailable\. Free it"):
        choose_device()


@pytest.mark.parametrize(
    ("cuda", "mps", "expected"),
    [(True, True, "cuda fp16"), (False, True, "mps fp16"), (False, False, "cpu fp32")],
)
def test_the_best_device_is_chosen(monkeypatch, cuda, mps, expected):
    if cuda:
        pretend_gpu(monkeypatch)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert f"{choose_device()} {default_precision(choose_device())}" == expected
    assert choose_device("cpu").type == "cpu"
    with pytest.raises(StudyError, match=r"encoder\.device"):
        choose_device("cuda:99")


@pytest.mark.parametrize("problem", [None, "multi_label_classification"])
def test_classifier_labels_go_by_name(tiny_bert, tmp_path, problem):
    folder = shutil.copytree(tiny_bert, tmp_path / "model")
    names = {0: "severe", 1: "moderate", 2: "not depression"}
    transformers.BertForSequenceClassification.from_pretrained(
        tiny_bert, id2label=names, problem_type=problem, initializer_range=1.0
    ).save_pretrained(folder)
    values = {"not depression": 1, "moderate": 2, "severe": 3}
    peer = transformers.pipeline("text-classification", str(folder), top_k=None)
    expected = [sum(values[p["label"]] * p["score"] for p in labels) for labels in peer(TEXTS[1:])]
    ours = Classifier(str(folder), None, values, precision="fp32")(TEXTS[1:])
    np.testing.assert_allclose(ours.values[:, 0], expected, atol=1e-4)
    with pytest.raises(StudyError, match='no label "toxic"'):
        Classifier(str(folder), None, {"toxic": 1})


@pytest.mark.parametrize("precision", ["bf16", pytest.param("int8", marks=NEEDS_X86)])
def test_lossy_modes_keep_the_vectors_and_ignore_the_batch(precision):
    texts = probes(1)
    exact = Encoder(precision="fp32")(texts).values
    encoder = Encoder(precision=precision, device="cpu")
    together = encoder(texts).values
    assert is_faithful(together, exact) and not is_faithful(np.roll(together, 1, axis=0), exact)
    alone = np.vstack([encoder([text]).values for text in texts])
    assert centred_cosines(alone, together).min() > 0.999
    if precision == "bf16":
        np.testing.assert_allclose(alone, together, atol=1e-6)


@pytest.mark.parametrize(("faithful", "pinned"), [(True, "bf16"), (False, "fp32")])
def test_a_model_keeps_fp32_unless_it_passes_the_check(
    study, tiny_bert, monkeypatch, faithful, pinned
):
    monkeypatch.setattr(encoder_resource, "suited_precision", lambda _: "bf16")
    for verdict in (faithful, not faithful):  # the second opening finds the pin
        monkeypatch.setattr(encoder_resource, "is_faithful", lambda *_, v=verdict: v)
        with open_workspace(study) as workspace:
            model = encoder_resource.EncoderResource(workspace).identify(str(tiny_bert), None, 32)
        assert model.precision == pinned
