"""Cuts the fixed cost of a call that keeps coming with one shape, as a CUDA graph does on a GPU.

The call's operations are recorded once, and then run straight into memory that is kept. That leaves out the views,
the allocations and the Python between them. The arithmetic is the same, so the results are too.
"""

import threading
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import hardtanh, threshold

from torchfuzzy.functional.memberships import Curve
from torchfuzzy.nn.recording import Call, Recording, Slot, leaves, mapped

CALLS_BEFORE_RECORDING = 16
_MAX_SHAPES, _MAX_BYTES = 64, 2**22
"""A thread forgets its recordings of a function before it adds one to that many, or to that much memory."""

_ARITHMETIC = {"add", "sub", "mul", "div", "gt", "lt", "ge", "le"}
_POINTWISE = _ARITHMETIC | {"addcmul", "lerp", "minimum", "maximum", "clamp", "clamp_min", "clamp_max", "where"}
_POINTWISE |= {"abs", "neg", "sign", "square", "sqrt", "rsqrt", "reciprocal", "exp", "exp2", "log", "sigmoid"}
_POINTWISE |= {"threshold", "_threshold", "hardtanh", "relu", "__rsub__"}
_WITH_OUT = _POINTWISE | {"sum", "amin", "amax", "cumsum", "matmul", "addmm", "cat", "index_select", "gather"}
_WITH_OUT |= {"scatter_reduce", "searchsorted"}
_COPIES = {"contiguous", "clone", "to", "long", "int", "float", "double"}

_RESTATED: dict[Any, Callable[..., tuple[Any, ...]]] = {
    Tensor.__rsub__: lambda x, first: (torch.sub, x.new_tensor(first), x),
    Tensor.relu: lambda x: (torch.clamp_min, x, 0),
    Tensor.where: lambda x, chosen, other: (torch.where, chosen, x, torch.as_tensor(other).to(x)),
    threshold: lambda x, threshold, value, inplace=False: (torch.threshold, x, threshold, value),
    hardtanh: lambda x, min_val, max_val, inplace=False: (torch.clamp, x, min_val, max_val),
}
"""Calls that take no ``out``, as ones that do."""


class _OtherBranchError(Exception):
    """A value that the Python code read differs from the recorded one."""


def _step(call: Call) -> Callable[[], object]:
    """The quickest way to make a call on real tensors again, into the tensors of its result."""
    function, args, kwargs, result = call
    if function in _RESTATED:
        restated, kwargs = _RESTATED[function](*args, **kwargs), {}
        function, args = restated[0], restated[1:]
    name, targets = function.__name__, list(leaves(result, Tensor))
    if name in _ARITHMETIC and args[0].is_floating_point() and not isinstance(args[1], Tensor):
        args = (args[0], args[0].new_tensor(args[1]))
    if name in _COPIES:
        return partial(result.copy_, args[0])
    if name in _WITH_OUT and (name, len(args)) != ("sum", 1):
        return partial(getattr(torch, name), *args, **kwargs, out=result)

    def copy() -> None:
        for target, tensor in zip(targets, leaves(function(*args, **kwargs), Tensor), strict=True):
            target.copy_(tensor)

    def check() -> None:
        if function(*args, **kwargs) != result:
            raise _OtherBranchError

    return copy if targets else check


def _recorded(function: Curve, example: Tensor) -> tuple[Curve, int]:
    """The replay, and the bytes that it keeps."""
    source = example.clone(memory_format=torch.contiguous_format)
    with Recording(source) as recording:
        result = function(source)
    if not recording.is_fixed:
        return function, 0
    blocks = recording.blocks(recording.slot(result), _POINTWISE)

    def tensor(slot: Slot) -> Tensor:
        storage = blocks[slot.memory].untyped_storage()
        return source.new_empty(0, dtype=slot.dtype).set_(storage, slot.offset, slot.shape, slot.stride)

    steps = [_step(Call(*mapped(call, Slot, tensor))) for call in recording.calls]
    start, end = mapped((recording.slot(source), recording.slot(result)), Slot, tensor)

    def replay(x: Tensor) -> Tensor:
        start.copy_(x)
        try:
            for step in steps:
                step()
        except _OtherBranchError:
            return function(x)
        return end

    return replay, sum(map(len, set(blocks.values())))


class Replayed(threading.local):
    """``function`` of one CPU tensor, for inference mode. Its result holds until the thread's next call.

    The function may branch on values. One that writes into a tensor, or selects by a mask, is run as it is.
    """

    def __init__(self, function: Curve) -> None:
        self.function, self.counts, self.bytes = function, Counter[torch.Size](), 0
        self.ready: dict[torch.Size, Curve] = {}

    def __call__(self, x: Tensor) -> Tensor:
        if (replay := self.ready.get(x.shape)) is not None:
            return replay(x)
        self.counts[x.shape] += 1
        if self.counts[x.shape] > CALLS_BEFORE_RECORDING and x.numel():
            if len(self.ready) == _MAX_SHAPES or self.bytes > _MAX_BYTES:
                self.ready, self.bytes = {}, 0
            self.ready[x.shape], size = _recorded(self.function, x)
            self.counts, self.bytes = Counter(), self.bytes + size
        return self.function(x)
