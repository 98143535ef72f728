"""Cuts the fixed cost of a call that keeps coming with one shape, as a CUDA graph does on a GPU.

The call's operations are recorded once, and then run straight into memory that is kept. That leaves out the views,
the allocations and the Python between them. The arithmetic is the same, so the results are too.
"""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from torchfuzzy.functional.memberships import Curve

CALLS_BEFORE_RECORDING = 16
_MAX_SHAPES = 4

_ARITHMETIC = {"add", "sub", "mul", "div", "gt", "lt", "ge", "le"}
_POINTWISE = _ARITHMETIC | {"addcmul", "addcdiv", "lerp", "minimum", "maximum", "clamp", "clamp_min", "clamp_max"}
_POINTWISE |= {"where", "abs", "neg", "sign", "square", "sqrt", "rsqrt", "exp", "exp2", "log", "sigmoid"}
_POINTWISE |= {"reciprocal", "threshold"}
_WITH_OUT = _POINTWISE | {"sum", "amin", "amax", "cumsum", "matmul", "addmm", "cat", "index_select", "gather"}
_WITH_OUT |= {"scatter_reduce", "searchsorted"}
_COPIES = {"contiguous", "clone", "to", "long", "int", "float", "double"}
_BY_SHAPE = {"__get__", "__len__", "dim", "numel", "element_size", "new_zeros", "new_ones", "zeros_like", "full_like"}
"""Functions whose results do not depend on their arguments' values."""

_RESTATED: dict[Any, Callable[..., tuple[Any, ...]]] = {
    Tensor.__rsub__: lambda x, first: (torch.sub, x.new_tensor(first), x),
    Tensor.relu: lambda x: (torch.clamp_min, x, 0),
    Tensor.where: lambda x, chosen, other: (torch.where, chosen, x, torch.as_tensor(other).to(x)),
    torch.nn.functional.threshold: lambda x, threshold, value, inplace=False: (torch.threshold, x, threshold, value),
    torch.nn.functional.hardtanh: lambda x, min_val, max_val, inplace=False: (torch.clamp, x, min_val, max_val),
}


class _Call(NamedTuple):
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Any


class _OtherBranchError(Exception):
    """A value that the Python code read differs from the recorded one."""


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors(item)


def _memory(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


class _Recorder(TorchFunctionMode):
    """Keeps the calls that compute something from ``source``. Views and constants need no repeating."""

    def __init__(self, source: Tensor) -> None:
        super().__init__()
        self.calls: list[_Call] = []
        self.varying, self.is_fixed = {_memory(source)}, True

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, func.__name__
        result = func(*args, **kwargs)
        read, made = ({_memory(tensor) for tensor in _tensors(side)} for side in ((args, kwargs), result))
        masks = name == "__getitem__" and any(index.dtype == torch.bool for index in _tensors(args[1]))
        writes = name == "__setitem__" or (name.endswith("_") and not name.endswith("__"))
        self.is_fixed &= not (masks or writes or name == "nonzero")
        if name not in _BY_SHAPE and read & self.varying and not (made and made <= read):
            self.varying |= made
            if func in _RESTATED:
                (func, *args), kwargs = _RESTATED[func](*args, **kwargs), {}
            self.calls.append(_Call(func, tuple(args), kwargs, result))
        return result


def _places(calls: list[_Call], source: Tensor, result: Tensor) -> dict[int, Tensor]:
    """A block of bytes for the memory of each result. A block is used again as soon as nothing more reads it."""
    last = {_memory(tensor): step for step, call in enumerate(calls) for tensor in _tensors(call[1:])}
    last[_memory(result)] = len(calls)
    places = {_memory(source): torch.empty(source.nbytes, dtype=torch.uint8, device="cpu")}
    free: list[Tensor] = []
    for step, call in enumerate(calls):
        read = list(_tensors(call[1:3]))
        ending = {memory for memory in map(_memory, read) if memory in places and last[memory] == step}
        for made in _tensors(call.result):
            size, layout = made.untyped_storage().nbytes(), (made.dtype, made.shape, made.stride(), 0)
            unlike = {_memory(t) for t in read if (t.dtype, t.shape, t.stride(), t.storage_offset()) != layout}
            if call.function.__name__ in _POINTWISE and (same := ending - unlike):
                ending.remove(memory := min(same))
                places[_memory(made)] = places[memory]
            elif fitting := [place for place, block in enumerate(free) if len(block) >= size]:
                places[_memory(made)] = free.pop(fitting[-1])
            else:
                places[_memory(made)] = torch.empty(size, dtype=torch.uint8, device="cpu")
        free += [places[memory] for memory in ending]
    return places


def _step(call: _Call) -> Callable[[], object]:
    function, args, kwargs, result = call
    name, targets = function.__name__, list(_tensors(result))
    if name in _ARITHMETIC and args[0].is_floating_point() and not isinstance(args[1], Tensor):
        args = (args[0], args[0].new_tensor(args[1]))
    if name in _COPIES:
        return partial(result.copy_, args[0])
    if name in _WITH_OUT and (name, len(args)) != ("sum", 1):
        return partial(getattr(torch, name), *args, **kwargs, out=result)

    def run() -> None:
        value = function(*args, **kwargs)
        if not targets and value != result:
            raise _OtherBranchError
        for target, tensor in zip(targets, _tensors(value), strict=True) if targets else ():
            target.copy_(tensor)

    return run


def _recorded(function: Curve, example: Tensor) -> Curve:
    source = example.clone(memory_format=torch.contiguous_format)
    with _Recorder(source) as recorder:
        result = function(source)
    if not recorder.is_fixed:
        return function
    places = _places(recorder.calls, source, result)

    def moved(value: Any) -> Any:
        if isinstance(value, Tensor) and (block := places.get(_memory(value))) is not None:
            storage = block.untyped_storage()
            return value.new_empty(0).set_(storage, value.storage_offset(), value.shape, value.stride())
        if isinstance(value, dict):
            return {name: moved(item) for name, item in value.items()}
        holds_tensors = isinstance(value, tuple | list) and next(_tensors(value), None) is not None
        return tuple(map(moved, value)) if holds_tensors else value

    steps = [_step(_Call(call.function, *map(moved, call[1:]))) for call in recorder.calls]
    start, end = moved(source), moved(result)

    def replay(x: Tensor) -> Tensor:
        start.copy_(x)
        try:
            for step in steps:
                step()
        except _OtherBranchError:
            return function(x)
        return end

    return replay


class Replayed(threading.local):
    """``function`` of one CPU tensor, for inference mode. Its result holds until the thread's next call.

    The function may branch on values. One that writes into a tensor, or selects by a mask, is run as it is.
    """

    def __init__(self, function: Curve) -> None:
        self.function, self.counts = function, Counter[torch.Size]()
        self.ready: dict[torch.Size, Curve] = {}

    def __call__(self, x: Tensor) -> Tensor:
        if (replay := self.ready.get(x.shape)) is not None:
            return replay(x)
        self.counts[x.shape] += 1
        if self.counts[x.shape] > CALLS_BEFORE_RECORDING and x.numel():
            if len(self.ready) == _MAX_SHAPES:
                del self.ready[next(iter(self.ready))]
            self.ready[x.shape] = _recorded(self.function, x)
            self.counts.clear()
        return self.function(x)
