"""What a call may assume of its tensors."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.autograd.forward_ad import unpack_dual


def is_traced() -> bool:
    """Whether ``torch.compile``, ``torch.export`` or a ``torch.func`` transform is running."""
    # Private: torch has no public way to ask whether vmap or grad is active.
    return torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active()


def has_tangent(tensor: Tensor) -> bool:
    """Whether ``tensor`` carries a forward-mode gradient."""
    return unpack_dual(tensor).tangent is not None


def can_read_values(tensors: Iterable[Tensor | None]) -> bool:
    """Whether ``tensors`` hold plain numbers: none is traced, fake, on ``meta`` or carries a forward gradient."""
    if is_traced():
        return False
    for tensor in tensors:
        if tensor is None:
            continue
        is_plain = type(tensor) in (Tensor, nn.Parameter)
        if tensor.is_meta if is_plain else tensor.untyped_storage().device.type == "meta":
            return False
        if has_tangent(tensor):
            return False
    return True


def on_device(x: Tensor, device: torch.device) -> Tensor:
    """``x`` on ``device``, in float32 if that has no float64."""
    return (x if has_float64(device) else x.float()).to(device)


def has_float64(device: torch.device) -> bool:
    """Whether ``device`` holds float64. Apple's GPUs do not."""
    try:
        torch.empty(0, dtype=torch.float64, device=device)
    except TypeError:
        return False
    return True
