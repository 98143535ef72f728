"""The plain call as one operator, which ``torch.compile`` calls and does not look into.

On the CPU the plain call beats the code that the compiler makes: it works in chunks, and reads the terms' values to
pick its forms. The operator finds its model by a *handle*, which is a tensor so that models can share a graph.
"""

from collections.abc import Sequence
from itertools import compress
from typing import Any, Protocol
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from torchfuzzy.nn.engine import Raw


class Inferring(Protocol):
    def infer(self, rows: Tensor, raw: Raw) -> Tensor: ...


_owners = WeakValueDictionary[int, Inferring]()
_library = torch.library.Library("torchfuzzy", "DEF")
_ARGUMENTS = "Tensor handle, Tensor rows, Tensor? inputs, Tensor? outputs, Tensor? weights, Tensor mask"
_library.define(f"infer(int columns, {_ARGUMENTS}) -> Tensor")
_library.define(f"slopes(Tensor slope, bool[] needed, {_ARGUMENTS}) -> Tensor[]")


def handle_of(owner: Inferring) -> Tensor:
    """A handle that lasts as long as ``owner``."""
    _owners[id(owner)] = owner
    with torch.inference_mode(False):
        return torch.tensor(id(owner), device="cpu")


def infer(columns: int, handle: Tensor, rows: Tensor, raw: Raw) -> Tensor:
    """The owner's ``infer(rows, raw)``, which has ``columns``. The backward pass works it out again."""
    return torch.ops.torchfuzzy.infer(columns, handle, rows, *raw)


@torch.no_grad()
def _infer(_: int, handle: Tensor, rows: Tensor, *vectors: Any) -> Tensor:
    return _owners[int(handle)].infer(rows, Raw(*vectors))


@torch.enable_grad()
def _slopes(slope: Tensor, needed: Sequence[bool], handle: Tensor, *given: Any) -> list[Tensor]:
    leaves = [t.detach().requires_grad_(n) if isinstance(t, Tensor) else t for t, n in zip(given, needed, strict=True)]
    result, wanted = _owners[int(handle)].infer(leaves[0], Raw(*leaves[1:])), list(compress(leaves, needed))
    return [each.contiguous() for each in torch.autograd.grad(result, wanted, slope, materialize_grads=True)]


def _fake_slopes(slope: Tensor, needed: Sequence[bool], handle: Tensor, *given: Any) -> list[Tensor]:
    return [tensor.new_empty(tensor.shape) for tensor in compress(given, needed)]


def _backward(ctx: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
    found = iter(torch.ops.torchfuzzy.slopes(slope, ctx.needs_input_grad[2:], *ctx.saved_tensors))
    return tuple(next(found) if needed else None for needed in ctx.needs_input_grad)


_library.impl("infer", _infer, "CPU")
_library.impl("slopes", _slopes, "CPU")
_library.impl("slopes", torch.library.fallthrough_kernel, "Autograd")  # Any other kernel would switch autograd off.
torch.library.register_fake("torchfuzzy::infer", lambda count, _, rows, *__: rows.new_empty(rows.shape[0], count))
torch.library.register_fake("torchfuzzy::slopes", _fake_slopes)
torch.library.register_autograd(
    "torchfuzzy::infer", _backward, setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs[1:])
)
