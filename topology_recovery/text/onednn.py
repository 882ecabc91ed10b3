"""Faster linear layers for x86 processors, through the oneDNN that ships with PyTorch.

PyTorch sends fp32 products to MKL, which leaves AVX-512 unused on AMD processors, and packs bf16
weights anew at every call.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

# Other families are left alone, since some read their layers' weights directly.
_FAMILIES = ("bert", "roberta", "xlm-roberta", "mpnet")
_USUAL_ROWS = 1024
_WEIGHT_LEVELS = 63  # AVX2 adds pairs of products in 16 bits, which full bytes would overflow


def is_available() -> bool:
    is_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return is_x86 and torch.backends.mkldnn.is_available()


def suits(model: Any) -> bool:
    return is_available() and model.config.model_type in _FAMILIES


class _Linear(torch.nn.Module):
    """torch.nn.Linear with its weights packed once. The results agree up to rounding."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _USUAL_ROWS)
        self.bias = bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        count = inputs.shape[:-1].numel()
        if inputs.dtype == torch.bfloat16 and count < _USUAL_ROWS:
            # With AMX, a few rows are summed in another order, which would tie a text to its batch.
            rows = torch.nn.functional.pad(inputs.flatten(0, -2), (0, 0, 0, _USUAL_ROWS - count))
            return self.forward(rows)[:count].view(*inputs.shape[:-1], -1)
        return torch.ops.mkldnn._linear_pointwise(inputs, self.packed, self.bias, "none", [], "")


def product_with(rows: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """`x @ rows.T` in fp32, for many x. numpy's BLAS leaves AVX-512 unused on some machines too."""
    weights = torch.from_numpy(rows)
    if not is_available():
        return lambda x: (torch.from_numpy(x) @ weights.T).numpy()
    layer = _Linear(weights, None)
    return lambda x: layer(torch.from_numpy(x)).numpy()


class _Int8Linear(torch.nn.Module):
    """Each token has its own scale, so a text's result does not depend on its batch.

    A few input channels are far larger than the rest, and would use up the range. So inputs are
    centred, and half of each channel's size moves into the weights (Xiao et al.'s SmoothQuant).
    """

    def __init__(self, linear: torch.nn.Linear, sample: torch.Tensor) -> None:
        super().__init__()
        weight, center = linear.weight.detach(), sample.mean(dim=0)
        reach = (sample - center).abs().amax(dim=0).clamp(min=1e-3)
        self.factors = (weight.abs().amax(dim=0).clamp(min=1e-6) / reach).sqrt()
        self.shift = -center * self.factors
        self.bias = torch.nn.functional.linear(center, weight, linear.bias).detach()
        smooth = weight / self.factors
        self.scales = smooth.abs().amax(dim=1).clamp(min=1e-12) / _WEIGHT_LEVELS
        levels = (smooth / self.scales[:, None]).round().to(torch.int8)
        self.packed = torch.ops.onednn.qlinear_prepack(levels, None)
        self.zeros = torch.zeros(len(weight), dtype=torch.long)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        smooth = torch.addcmul(self.shift, inputs, self.factors)
        steps = smooth.abs().amax(dim=-1, keepdim=True).clamp_(min=1e-12).div_(127)
        levels = smooth.div_(steps).add_(128.5).to(torch.uint8)
        products = torch.ops.onednn.qlinear_pointwise(
            *(levels, 1.0, 128, self.packed, self.scales, self.zeros, None),
            *(1.0, 0, torch.float32, "none", [], ""),
        )
        return torch.addcmul(self.bias, products, steps, out=products)


def accelerate(model: Any, run_sample: Callable[[], object] | None = None) -> None:
    """Swap a model's linear layers, for inference only. With `run_sample`, to int8.

    The layers after the activation, with fewer outputs than inputs, keep their precision: int8
    there takes the worst centred cosine below 0.97.
    """
    layers = [
        (parent, name, child)
        for parent in model.modules()
        for name, child in parent.named_children()
        if type(child) is torch.nn.Linear
    ]
    samples: dict[Any, list[torch.Tensor]] = {}
    if run_sample:
        for _, _, layer in layers:
            if layer.weight.shape[0] >= layer.weight.shape[1]:
                layer.register_forward_pre_hook(
                    lambda layer, given: samples.setdefault(layer, []).append(
                        given[0].flatten(0, -2)
                    )
                )
        run_sample()
    for parent, name, layer in layers:
        sample = samples.get(layer)
        faster = (
            _Int8Linear(layer, torch.cat(sample)) if sample else _Linear(layer.weight, layer.bias)
        )
        setattr(parent, name, faster)
