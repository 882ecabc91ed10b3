"""The pooling that a model declares in its sentence-transformers files."""

import json
from dataclasses import dataclass
from typing import Any

import torch

from topology_recovery.errors import StudyError
from topology_recovery.text.models import optional_file

_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}


@dataclass(frozen=True)
class Pooling:
    """A model that declares nothing gets the masked mean."""

    modes: tuple[str, ...] = ("mean",)
    normalize: bool = False
    window: int | None = None
    lower_case: bool = False
    prompt: str = ""

    def __call__(self, states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """Token states (batch, tokens, width), padded on the right, to one float32 row each."""
        return torch.cat([_pool(mode, states, mask) for mode in self.modes], dim=1)


def _pool(mode: str, states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    if mode == "cls":
        return states[:, 0].float()
    if mode == "lasttoken":
        return states[torch.arange(len(states)), mask.sum(1) - 1].float()
    if mode == "max":
        return states.masked_fill(mask[..., None] == 0, -torch.inf).amax(1).float()
    weights = (mask * mask.cumsum(1) if mode == "weightedmean" else mask).float()
    total = weights.sum(1, keepdim=True)
    weights = weights / (total.sqrt() if mode == "mean_sqrt_len_tokens" else total)
    # This adds token by token. A matrix product's order of sums can depend on the padding.
    tokens = torch.arange(mask.numel(), device=mask.device).view_as(mask)
    return torch.nn.functional.embedding_bag(
        tokens, states.flatten(0, 1).float(), mode="sum", per_sample_weights=weights
    )


def declared_pooling(model: str, revision: str | None) -> Pooling:
    def read(name: str) -> Any:
        path = optional_file(model, revision, name)
        return json.loads(path.read_bytes()) if path else {}

    modules = {m["type"].rsplit(".", 1)[-1]: m["path"] for m in read("modules.json")}
    if not modules:
        return Pooling()
    config = read(f"{modules['Pooling']}/config.json") if "Pooling" in modules else {}
    if "Pooling" in modules and not config:
        raise StudyError(
            f"{model} lacks {modules['Pooling']}/config.json, which says how it pools. Get a "
            "complete copy of the model."
        )
    general = read("config_sentence_transformers.json")
    prompt = general.get("prompts", {}).get(general.get("default_prompt_name"), "")
    unsupported = sorted(set(modules) - {"Transformer", "Pooling", "Normalize"})
    if prompt and not config.get("include_prompt", True):
        unsupported.append("a prompt left out of the pooling")
    if unsupported:
        raise StudyError(
            f"{model} needs {', '.join(unsupported)}; only a transformer followed by pooling and "
            "normalisation is supported. Choose another encoder.model."
        )
    modes = config.get("pooling_mode") or [m for flag, m in _FLAGS.items() if config.get(flag)]
    transformer = read("sentence_bert_config.json")
    return Pooling(
        modes=(modes,) if isinstance(modes, str) else tuple(modes) or ("mean",),
        normalize="Normalize" in modules,
        window=transformer.get("max_seq_length"),
        lower_case=transformer.get("do_lower_case", False),
        prompt=prompt,
    )
