"""Where torch computes."""

import torch

from ecgflow.config.schema import Compute
from ecgflow.errors import EcgflowError


def choose_device(compute: Compute, gpus_requested: int = 0) -> torch.device:
    """Also sets torch up so that a seed repeats."""
    torch.set_num_threads(compute.threads)
    torch.backends.cudnn.deterministic = True
    if compute.device == "cpu":
        return torch.device("cpu")
    if torch.cuda.is_available():
        return torch.device("cuda")
    if compute.device == "cuda" or gpus_requested:
        raise EcgflowError(
            f"This job asked for a GPU, but torch {torch.__version__} finds no CUDA device. "
            "Check the partition and the torch build, or set `compute.device: cpu`."
        )
    return torch.device("cpu")


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 on GPUs that have it; it needs no loss scaling."""
    enabled = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled, cache_enabled=False)
