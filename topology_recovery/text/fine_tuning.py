"""Fine-tuning every weight of a transformer to tell two labels apart."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
import transformers

from topology_recovery.text.devices import choose_device

BATCH_TEXTS = 16
LEARNING_RATE = 5e-5
MAX_TOKENS = 128


def fine_tune_and_predict(
    model: str,
    revision: str | None,
    train: Sequence[str],
    labels: np.ndarray,
    test: Sequence[str],
    *,
    epochs: int = 2,
    seed: int = 0,
    device: str = "auto",
    learning_rate: float = LEARNING_RATE,
    advance: Callable[[float], None] = lambda _: None,
) -> np.ndarray:
    """Start from the pretrained weights, and give each test text's probability of the label.

    Both labels weigh the same in the loss. `advance` is told of each training text seen.
    """
    target, random = choose_device(device), np.random.default_rng(seed)
    torch.manual_seed(seed)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(model, revision=revision)
    network = transformers.AutoModelForSequenceClassification.from_pretrained(
        model, revision=revision, num_labels=2, ignore_mismatched_sizes=True, dtype=torch.float32
    ).to(target)
    limit = min(MAX_TOKENS, tokenizer.model_max_length)

    def logits(texts: Sequence[str], rows: np.ndarray) -> torch.Tensor:
        inputs = tokenizer(
            [texts[row] for row in rows],
            padding=True,
            truncation=True,
            max_length=limit,
            return_tensors="pt",
        )
        with torch.autocast(target.type, torch.bfloat16, enabled=target.type == "cuda"):
            result: torch.Tensor = network(**inputs.to(target)).logits.float()
        return result

    batches = [rows for _ in range(epochs) for rows in _batches(train, random)]
    optimizer = torch.optim.AdamW(
        network.parameters(), learning_rate, weight_decay=0.01, fused=True
    )
    schedule = transformers.get_linear_schedule_with_warmup(
        optimizer, len(batches) // 10, len(batches)
    )
    truth = torch.tensor(labels, dtype=torch.long, device=target)
    weights = len(truth) / (2 * torch.bincount(truth, minlength=2).float())
    network.train()
    for rows in batches:
        losses = torch.nn.functional.cross_entropy(
            logits(train, rows), truth[rows], weights, reduction="none"
        )
        losses.mean().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        advance(len(rows))
    network.eval()
    probabilities = np.empty(len(test))
    with torch.inference_mode():
        for rows in _batches(test, random):
            probabilities[rows] = logits(test, rows).softmax(1)[:, 1].cpu().numpy()
    return probabilities


def _batches(texts: Sequence[str], random: np.random.Generator) -> list[np.ndarray]:
    """The indices of batches in random order. Texts in a batch have about the same length."""
    lengths = np.array([len(text) for text in texts])
    order = np.argsort(lengths * random.uniform(0.9, 1.1, len(texts)))
    batches = np.array_split(order, math.ceil(len(texts) / BATCH_TEXTS))
    return [batches[index] for index in random.permutation(len(batches))]
