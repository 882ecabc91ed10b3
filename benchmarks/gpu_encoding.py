"""Check the encoder on this machine's best device, and time it against sentence-transformers.

    PYTHONPATH=. python benchmarks/gpu_encoding.py [--posts 487293] [--tiny]

It needs only torch, transformers and sentence-transformers, and no network: the model is a
randomly initialised BERT-base, and the posts are synthetic, about 180 tokens long on average.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from transformers import BertConfig, BertModel, BertTokenizer

from topology_recovery.text.accuracy import centred_cosines, is_faithful
from topology_recovery.text.devices import CHECKPOINT_TEXTS
from topology_recovery.text.encoder import Encoder

MAX_TOKENS = 512


def random_bert(folder: Path, tiny: bool) -> list[str]:
    random = np.random.default_rng(0)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    words = sorted({"".join(random.choice(letters, random.integers(2, 7))) for _ in range(30_000)})
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    tokenizer = BertTokenizer({w: i for i, w in enumerate(vocabulary)}, model_max_length=MAX_TOKENS)
    tokenizer.save_pretrained(folder)
    shape = {"hidden_size": 48, "num_hidden_layers": 2, "intermediate_size": 96} if tiny else {}
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=len(vocabulary), **shape)).save_pretrained(folder)
    return words


def random_posts(words: list[str], count: int) -> list[str]:
    """Lengths have the median and the long tail of real posts in r/depression."""
    random, pool = np.random.default_rng(1), np.array(words, object)
    lengths = np.clip(random.lognormal(np.log(137), 0.89, count), 1, 2000).astype(int)
    return [" ".join(pool[random.integers(len(pool), size=length)]) for length in lengths]


def agreement(vectors: np.ndarray, reference: np.ndarray) -> str:
    cosines = centred_cosines(vectors, reference)
    assert is_faithful(vectors, reference), (cosines.mean(), cosines.min())
    return f"centred cosine {cosines.mean():.5f} on average, {cosines.min():.5f} at worst"


def check(model: str, posts: list[str]) -> None:
    reference = SentenceTransformer(model).encode(posts)
    exact = Encoder(model, max_tokens=MAX_TOKENS, precision="fp32")(posts).values
    gap = np.abs(exact - reference).max()
    assert gap < 1e-4, gap
    print(f"fp32 against sentence-transformers: largest difference {gap:.1e}")
    encoder = Encoder(model, max_tokens=MAX_TOKENS)
    together = encoder(posts).values
    print(f"{encoder.device}, {encoder.precision}: {agreement(together, reference)}")
    alone = np.vstack([encoder([post]).values for post in posts[:100]])
    print(f"alone against in a batch: {agreement(alone, together[:100])}")
    if encoder.device.type == "cuda":
        torch.cuda.empty_cache()
        allowed, budget = torch.cuda.memory_reserved() + 2**28, encoder.batch_tokens
        torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
        squeezed = encoder(posts).values
        torch.cuda.set_per_process_memory_fraction(1.0)
        assert encoder.batch_tokens < budget, "memory did not run out"
        print(f"after running out of memory: {agreement(squeezed, reference)}")


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def race(model: str, posts: list[str], output: Path) -> None:
    """Both go from strings to vectors on disk, after a warm-up."""
    encoder = Encoder(model, max_tokens=MAX_TOKENS)
    dtype = torch.float32 if encoder.device.type == "cpu" else torch.bfloat16
    peer = SentenceTransformer(model, model_kwargs={"dtype": dtype})

    def ours(texts: list[str]) -> None:
        ordered, size = sorted(texts, key=len), CHECKPOINT_TEXTS[encoder.device.type]
        chunks = (ordered[start : start + size] for start in range(0, len(ordered), size))
        for index, encoded in enumerate(encoder.stream(chunks)):
            np.save(output / f"ours-{index}.npy", encoded.values)

    def theirs(texts: list[str], batch_size: int) -> None:
        np.save(output / "peer.npy", peer.encode(texts, batch_size=batch_size))

    trial = posts[: max(100, len(posts) // 30)]
    ours(trial)
    theirs(trial, 128)
    best = min((64, 128, 256, 512, 1024), key=lambda size: seconds(theirs, trial, size))
    own, peers = seconds(ours, posts), seconds(theirs, posts, best)
    print(f"{len(posts):,} synthetic posts: {own:.1f} s, {len(posts) / own:,.0f} posts/s")
    print(f"sentence-transformers, {dtype}, batch {best}: {peers:.1f} s; ratio {peers / own:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=487_293)
    parser.add_argument("--tiny", action="store_true", help="a small model, to try it on a CPU")
    arguments = parser.parse_args()
    print(torch.cuda.get_device_name() if torch.cuda.is_available() else "no CUDA device")
    with tempfile.TemporaryDirectory() as model, tempfile.TemporaryDirectory() as output:
        posts = random_posts(random_bert(Path(model), arguments.tiny), arguments.posts)
        check(model, posts[:2000])
        race(model, posts, Path(output))


if __name__ == "__main__":
    main()
