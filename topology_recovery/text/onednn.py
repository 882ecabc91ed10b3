"""Full-precision linear layers through oneDNN.

PyTorch sends fp32 matrix products to MKL, which leaves AVX-512 unused on AMD processors. oneDNN
ships in the same wheel, uses it, and gives the same numbers up to rounding.
"""

from typing import Any

import torch


class _Linear(torch.nn.Module):
    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 1024)
        self.bias = linear.bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs, self.packed, self.bias, "none", [], "")


def accelerate(model: Any) -> None:
    """Swap the layers of an fp32 BERT-like model on the CPU, for inference only.

    Other families are left alone, since some read their layers' weights directly.
    """
    suits_model = model.config.model_type in ("bert", "roberta", "xlm-roberta", "mpnet")
    suits_machine = torch.backends.cpu.get_cpu_capability() == "AVX512"
    if not (suits_model and suits_machine and torch.backends.mkldnn.is_available()):
        return
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if type(child) is torch.nn.Linear:
                setattr(parent, name, _Linear(child))
