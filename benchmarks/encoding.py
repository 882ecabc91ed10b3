"""Encoding and scoring on the CPU, against sentence-transformers and a pass per published model.

    python benchmarks/encoding.py [FOLDER]

The posts are those of the files in FOLDER. Without one they are synthetic.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from harness import HEADER, row, timed

from topology_recovery.ingest.folder import stamps, survey
from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.ingest.reader import read_posts
from topology_recovery.ingest.source import Tally
from topology_recovery.synthetic.corpus import write_corpus
from topology_recovery.text.accuracy import centred_cosines, is_faithful
from topology_recovery.text.models import DEFAULT_ENCODER

BERT_BASE = "google-bert/bert-base-uncased"
# Name, token limit and posts.
ENCODERS = [(DEFAULT_ENCODER, 256, 3000), (BERT_BASE, 512, 500)]
LARGE = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16}
# The papers' passes: MentalBERT and toxic-bert, four support models taken to be of that size too,
# and the two large depression models.
PUBLISHED = [({}, 512, 6), (LARGE | {"intermediate_size": 4096}, 300, 2)]


def sample_posts(folder: Path, count: int) -> list[str]:
    sources = survey(folder, stamps(folder), [], [])
    posts = pl.concat(b for s in sources for b in read_posts(s, Pseudonyms(b""), Tally()))
    texts = posts["text"].drop_nulls().unique().sort()
    return texts.sample(min(count, len(texts)), shuffle=True, seed=0).to_list()


def fastest_encoder(name: str, limit: int) -> Callable[[list[str]], np.ndarray]:
    import torch

    from topology_recovery.text.devices import CHECKPOINT_TEXTS, fastest_precision
    from topology_recovery.text.encoder import Encoder

    precision = fastest_precision(torch.device("cpu"))
    encoder, size = (
        Encoder(name, max_tokens=limit, device="cpu", precision=precision),
        CHECKPOINT_TEXTS["cpu"],
    )

    def encode(texts: list[str]) -> np.ndarray:
        chunks = (texts[start : start + size] for start in range(0, len(texts), size))
        return np.vstack([encoded.values for encoded in encoder.stream(chunks)])

    encode(["Warming up."])
    return encode


def ours(name: str, limit: int, texts: list[str]) -> Callable[[], np.ndarray]:
    encode = fastest_encoder(name, limit)
    return lambda: encode(texts)


def peer(name: str, limit: int, texts: list[str], dtype: str) -> Callable[[], np.ndarray]:
    from sentence_transformers import SentenceTransformer

    from topology_recovery.text.models import optional_file

    folder = str(Path(str(optional_file(name, None, "config.json"))).parent)
    model = SentenceTransformer(folder, device="cpu", model_kwargs={"dtype": dtype})
    model.max_seq_length = limit
    # Its batches are of texts sorted by length, so a trial needs the full set's neighbours.
    ordered = sorted(texts, key=len)
    middle = len(texts) * 3 // 4
    trial = ordered[middle - 32 : middle + 32]

    def seconds(size: int) -> float:
        started = time.perf_counter()
        model.encode(trial, batch_size=size)
        return time.perf_counter() - started

    seconds(8)
    best = min((1, 4, 8, 16, 32), key=seconds)
    return lambda: model.encode(texts, batch_size=best)


def our_scores(texts: list[str]) -> Callable[[], np.ndarray]:
    from topology_recovery.behavior.variables import SCORE_ROLES
    from topology_recovery.text.head import Head, built_in_head
    from topology_recovery.text.lexical import hashed_terms

    encode = fastest_encoder(DEFAULT_ENCODER, 1024)
    heads = [Head.load(built_in_head(variable)) for variable in SCORE_ROLES]

    def work() -> np.ndarray:
        vectors, terms = encode(texts), hashed_terms(texts)
        return np.column_stack([head.scores(vectors, terms) for head in heads])

    return work


def published_shape(shape: dict[str, int], limit: int, texts: list[str]) -> Callable[[], None]:
    """Random weights take as long as trained ones. One text at a time wastes nothing on padding."""
    import torch
    from transformers import AutoTokenizer, BertConfig, BertModel

    tokenizer, model = (
        AutoTokenizer.from_pretrained(BERT_BASE),
        BertModel(BertConfig(**shape)).eval(),
    )

    @torch.inference_mode()
    def work() -> None:
        for text in texts:
            model(**tokenizer(text, truncation=True, max_length=limit, return_tensors="pt"))

    return work


def main(scratch: Path, folder: Path | None = None) -> None:
    import torch

    from topology_recovery.text.devices import fastest_precision

    kind = "real" if folder else "synthetic"
    if not folder:
        write_corpus(folder := scratch, 60, 0, False)
    precision = fastest_precision(torch.device("cpu"))
    for name, limit, count in ENCODERS:
        texts = sample_posts(folder, count)
        own, exact = timed(ours, name, limit, texts), timed(peer, name, limit, texts, "float32")
        cosines = centred_cosines(own.result, exact.result)
        how = f"Centred cosine {cosines.mean():.4f}, at worst {cosines.min():.4f}"
        work = f"{len(texts):,} {kind} posts through {name.split('/')[1]} in {precision}"
        row(work, own, exact, 2, is_faithful(own.result, exact.result), how)
        if precision == "bf16":
            half = timed(peer, name, limit, texts, "bfloat16")
            row("The same, with the peer in bf16 too", own, half, 1.25, True, "")
    texts = sample_posts(folder, 60)
    passes = [(timed(published_shape, shape, limit, texts), n) for shape, limit, n in PUBLISHED]
    total = type(passes[0][0])(
        sum(timing.seconds * n for timing, n in passes), max(timing.peak_gb for timing, _ in passes)
    )
    work = f"An embedding and six scores for {len(texts)} {kind} posts"
    row(work, timed(our_scores, texts), total, 20, True, "Other models: see their quality")


if __name__ == "__main__":
    print(HEADER)
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), *map(Path, sys.argv[1:]))
