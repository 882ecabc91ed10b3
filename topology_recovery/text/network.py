"""Running a transformer over many texts: what the encoder and the classifiers share."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch.nn.attention import SDPBackend, sdpa_kernel

from topology_recovery.errors import StudyError, UnsuitedPrecision
from topology_recovery.text import onednn
from topology_recovery.text.accuracy import probes
from topology_recovery.text.batching import Framing, Windows, batch_end, split_windows
from topology_recovery.text.completeness import require_trained_weights, require_vocabulary
from topology_recovery.text.devices import (
    BATCH_TOKENS,
    choose_device,
    default_precision,
    is_out_of_memory,
    number_type,
    to_device,
)
from topology_recovery.text.models import resolve_revision, unavailable

LOG = logging.getLogger("topology_recovery")


@dataclass(frozen=True)
class Encoded:
    values: np.ndarray  # (texts, width) float32
    token_counts: np.ndarray  # (texts,)
    was_cut: np.ndarray  # (texts,)


class Network(ABC):
    """A transformer that gives one row of numbers per text, whatever its batch."""

    def __init__(
        self,
        loader: Any,
        name: str,
        revision: str | None,
        max_tokens: int,
        device: str,
        precision: str | None,
        batch_tokens: int | None,
    ) -> None:
        self.name = name
        self.max_tokens = max_tokens
        self.device = choose_device(device)
        self.precision = precision or default_precision(self.device)
        self.batch_tokens = batch_tokens or BATCH_TOKENS[self.device.type]
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        # One commit for every file, even if a branch moves meanwhile.
        self.revision = revision = None if Path(name).is_dir() else resolve_revision(name, revision)
        dtype = number_type(self.precision, self.device)
        try:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision)
            model, loading = loader.from_pretrained(
                name,
                revision=revision,
                dtype=dtype,
                output_loading_info=True,
                ignore_mismatched_sizes=True,  # to refuse them below, in plain words
            )
        except OSError as error:
            raise unavailable(name) from error
        require_trained_weights(name, model, loading)
        require_vocabulary(name, self.tokenizer)
        self.model = self._adapt(model.to(self.device).eval())
        self.framing = Framing.of(self.tokenizer)
        # RoBERTa and its kin count positions from their padding index, so they hold fewer.
        unused = getattr(getattr(model.base_model, "embeddings", None), "padding_idx", -1) + 1
        positions = getattr(model.config, "max_position_embeddings", max_tokens) - unused
        self.window = min(self.tokenizer.model_max_length, positions)

    def _accelerate(self) -> None:
        """The last step of opening, since int8 is set up by running the finished network."""
        if self.device.type == "cpu" and onednn.suits(self.model):
            onednn.accelerate(
                self.model, (lambda: self(probes(0))) if self.precision == "int8" else None
            )
        elif self.precision == "int8":
            raise UnsuitedPrecision(
                f"{self.name} cannot run in int8 on {self.device}: that needs a model of BERT's "
                'kind and an x86 CPU. Set encoder.device to "cpu" there, or choose another '
                "encoder.precision, which encodes every text again."
            )

    @abstractmethod
    def _forward(self, ids: np.ndarray, mask: np.ndarray) -> torch.Tensor:
        """One float32 row per window."""

    def _adapt(self, model: Any) -> Any:
        return model

    def _prepare(self, texts: Sequence[str]) -> list[str]:
        return list(texts)

    def _finish(self, values: np.ndarray) -> np.ndarray:
        return values

    def __call__(self, texts: Sequence[str]) -> Encoded:
        return self._run(self.tokenize(texts))

    def stream(self, chunks: Iterable[Sequence[str]]) -> Iterator[Encoded]:
        """Encode chunk after chunk, tokenising the next while the model works on this one."""
        with ThreadPoolExecutor(1) as pool:
            waiting = None
            for chunk in chunks:
                ready, waiting = waiting, pool.submit(self.tokenize, chunk)
                if ready:
                    yield self._run(ready.result())
            if waiting:
                yield self._run(waiting.result())

    def tokenize(self, texts: Sequence[str]) -> Windows:
        limit = self.max_tokens - self.framing.size
        backend = self.tokenizer.backend_tokenizer
        backend.no_padding()
        backend.enable_truncation(limit + 1)  # one more, to see that the text went on
        encodings = backend.encode_batch_fast(self._prepare(texts), add_special_tokens=False)
        return split_windows((e.ids for e in encodings), self.window - self.framing.size, limit)

    @torch.inference_mode()
    def _run(self, windows: Windows) -> Encoded:
        widths = windows.lengths + self.framing.size
        rows, start = [], 0
        while start < len(widths):
            end = batch_end(widths, start, self.batch_tokens)
            try:
                rows.append(self._batch(windows, slice(start, end)))
                start = end
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                self._shrink(end - start, int(widths[start]))
        by_window = torch.cat(rows).cpu().numpy()
        if not np.isfinite(by_window).all():
            raise UnsuitedPrecision(
                f'{self.name} overflows in {self.precision}. Set encoder.precision to "bf16" or '
                '"fp32" in study.toml.'
            )
        values = self._finish(_mean_by_text(by_window, windows))
        return Encoded(values, windows.token_counts, windows.was_cut)

    def _batch(self, windows: Windows, rows: slice) -> torch.Tensor:
        ids = self.framing.pad(windows, rows)
        mask = np.arange(ids.shape[1]) < windows.lengths[rows, None] + self.framing.size
        return self._forward(ids, mask)

    def _padded_pass(self, ids: np.ndarray, mask: np.ndarray) -> torch.Tensor:
        """The model's first output: token states, or a classifier's logits."""
        # cuDNN's attention plans anew for every shape, and almost every batch has a new one.
        with sdpa_kernel(
            [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
        ):
            output: torch.Tensor = self.model(
                input_ids=to_device(ids, self.device), attention_mask=to_device(mask, self.device)
            )[0]
        return output

    def _shrink(self, rows: int, width: int) -> None:
        if rows == 1:
            raise StudyError(
                f"{self.name} runs out of memory on {self.device} with one text of {width} "
                "tokens. Free some memory, or set another encoder.device in study.toml."
            )
        self.batch_tokens = rows * width // 2
        LOG.warning(f"Out of memory on {self.device}: batches now hold {self.batch_tokens} tokens")


def _mean_by_text(by_window: np.ndarray, windows: Windows) -> np.ndarray:
    """The mean of each text's windows, weighted by their tokens."""
    weights = np.maximum(windows.lengths, 1) / np.maximum(windows.token_counts, 1)[windows.owners]
    weighted = torch.from_numpy(by_window * weights[:, None].astype(np.float32))
    total = torch.zeros(len(windows.token_counts), by_window.shape[1])
    return total.index_add_(0, torch.from_numpy(windows.owners), weighted).numpy()
