"""On which device a model runs, and in which precision."""

import logging
from functools import cache

import numpy as np
import torch

from topology_recovery.errors import StudyError, TransientError
from topology_recovery.text import onednn

# A CPU is fastest while a batch stays in its cache; a GPU wants enough work to hide launches.
BATCH_TOKENS = {"cpu": 2048, "mps": 16_384, "cuda": 65_536}
# Texts between checkpoints: a few seconds of work.
CHECKPOINT_TEXTS = {"cpu": 1024, "mps": 4096, "cuda": 16_384}

_warn_once = cache(logging.getLogger("topology_recovery").warning)


def choose_device(requested: str = "auto") -> torch.device:
    """CUDA, else Apple's MPS, else the CPU. A device asked for by name must be usable."""
    available = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if requested == "auto":
        device = torch.device(next(name for name, present in available.items() if present))
    else:
        device = torch.device(requested)
    missing_card = device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count()
    if not available[device.type] or missing_card:
        raise StudyError(
            f'encoder.device is "{requested}", which PyTorch does not find on this machine. '
            'Set it to "auto", or install a PyTorch build for that device.'
        )
    if device.type != "cuda" or _has_kernels(device):
        return device
    major, minor = torch.cuda.get_device_capability(device)
    cause = (
        f"PyTorch {torch.__version__} has no code for the {torch.cuda.get_device_name(device)} "
        f"(compute capability {major}.{minor}). To use it, install a build that has, from "
        "https://pytorch.org/get-started/locally/."
    )
    if requested != "auto":
        raise StudyError(f'{cause} Or set encoder.device to "cpu" in place of "{requested}".')
    _warn_once(f"{cause} The CPU is used instead.")
    return torch.device("cpu")


def _has_kernels(device: torch.device) -> bool:
    """`is_available` is true of a card that is too old or too new for the build, so try it."""
    try:
        torch.ones(1, device=device).item()
    except RuntimeError as error:
        if "no kernel image" in str(error) or "invalid device function" in str(error):
            return False
        # Do not fall back to the CPU for a busy card: the study would pin the CPU's precision.
        raise TransientError(
            f"The GPU cannot be used: {str(error).splitlines()[0]}. Free it, or set another "
            "encoder.device in study.toml."
        ) from error
    return True


def default_precision(device: torch.device) -> str:
    """Half precision on a GPU: fp16, which keeps three more bits than bf16 at the same speed."""
    return "fp32" if device.type == "cpu" else "fp16"


def _has_bf16() -> bool:
    """oneDNN alone would also count plain AVX-512, where bf16 is slower than fp32."""
    in_hardware = onednn.is_available() and torch.cpu._is_avx512_bf16_supported()
    return bool(in_hardware and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def fastest_precision(device: torch.device) -> str:
    """It may be lossy, so a model must pass `accuracy.is_faithful` in it before it is used."""
    if device.type == "cpu" and onednn.is_available():
        return "bf16" if _has_bf16() else "int8"
    return default_precision(device)


def number_type(precision: str, device: torch.device) -> torch.dtype:
    """A CPU that lacks a half precision uses fp32, which differs from it only by rounding."""
    if device.type == "cpu":
        return torch.bfloat16 if precision == "bf16" and _has_bf16() else torch.float32
    return {"fp16": torch.float16, "bf16": torch.bfloat16}.get(precision, torch.float32)


def is_out_of_memory(error: RuntimeError) -> bool:
    """Only CUDA has an exception class for it; MPS and the CPU say so in words."""
    message = str(error)
    return "out of memory" in message or "can't allocate memory" in message


def to_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """As integers. On CUDA the copy does not wait for the work that is already queued."""
    tensor = torch.from_numpy(array)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True).long()
    return tensor.to(device).long()
