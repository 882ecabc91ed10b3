"""BERT's forward pass over texts laid end to end, so that no work is spent on padding."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn.attention.varlen import varlen_attn
from torch.nn.functional import scaled_dot_product_attention

from topology_recovery.text.devices import to_device

Attend = Callable[[torch.Tensor], torch.Tensor]


def can_pack(model: Any) -> bool:
    config = model.config
    absolute = getattr(config, "position_embedding_type", "absolute") == "absolute"
    return bool(config.model_type == "bert" and absolute and not config.is_decoder)


class _Layer(torch.nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        attention = layer.attention.self
        parts = (attention.query, attention.key, attention.value)
        self.heads = attention.num_attention_heads
        self.qkv = torch.nn.Linear(1, 1)
        self.qkv.weight = torch.nn.Parameter(torch.cat([part.weight for part in parts]))
        self.qkv.bias = torch.nn.Parameter(torch.cat([part.bias for part in parts]))
        self.mix, self.widen, self.narrow = layer.attention.output, layer.intermediate, layer.output

    def forward(self, states: torch.Tensor, attend: Attend) -> torch.Tensor:
        attended = attend(self.qkv(states).view(len(states), 3, self.heads, -1))
        states = self.mix(attended.reshape(len(states), -1), states)
        result: torch.Tensor = self.narrow(self.widen(states), states)
        return result


class PackedBert(torch.nn.Module):
    """Takes its layers from a Hugging Face BertModel, and gives the same token states."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.config, self.embeddings = model.config, model.embeddings
        self.layers = torch.nn.ModuleList(_Layer(layer) for layer in model.encoder.layer)
        self.eval()

    def forward(self, ids: np.ndarray, mask: np.ndarray) -> torch.Tensor:
        """States (texts, tokens, width) for right-padded ids; zero under the padding."""
        weight = self.embeddings.word_embeddings.weight
        places = np.flatnonzero(mask)
        packed = np.stack([ids.ravel()[places], places % ids.shape[1], places])
        tokens, positions, slots = to_device(packed, weight.device)[:, None]
        states = self.embeddings(tokens, torch.zeros_like(tokens), positions)[0]
        head_width = weight.shape[1] // self.config.num_attention_heads
        attend = _attention(mask.sum(axis=1), states, head_width)
        for layer in self.layers:
            states = layer(states, attend)
        padded = states.new_zeros(mask.size, states.shape[1]).index_copy_(0, slots[0], states)
        result: torch.Tensor = padded.view(*mask.shape, -1)
        return result


def _attention(lengths: np.ndarray, states: torch.Tensor, head_width: int) -> Attend:
    """Attention within each text: (tokens, 3, heads, width) to (tokens, heads, width)."""
    ends = np.append(0, np.cumsum(lengths))
    suits_flash = states.dtype != torch.float32 and head_width % 8 == 0
    if states.is_cuda and suits_flash and torch.cuda.get_device_capability(states.device)[0] >= 8:
        bounds, longest = to_device(ends, states.device).int(), int(lengths.max())
        flash: Any = varlen_attn
        return lambda qkv: flash(*qkv.unbind(1), bounds, bounds, longest, longest)
    # Texts come sorted by length, and a run of equal lengths is a batch that needs no mask.
    runs = np.flatnonzero(np.diff(lengths, prepend=-1, append=-1)).tolist()

    def attend(qkv: torch.Tensor) -> torch.Tensor:
        results = []
        for first, last in itertools.pairwise(runs):
            run = qkv[ends[first] : ends[last]].unflatten(0, (last - first, -1))
            query, key, value = run.permute(2, 0, 3, 1, 4)
            attended = scaled_dot_product_attention(query, key, value)
            results.append(attended.transpose(1, 2).flatten(0, 1))
        return torch.cat(results)

    return attend
