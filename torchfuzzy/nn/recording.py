"""The torch calls that a function makes on one tensor, and where their results can lie."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_BY_SHAPE = {"__get__", "__len__", "dim", "numel", "element_size", "new_zeros", "new_ones", "zeros_like", "full_like"}
"""Functions whose results do not depend on their arguments' values."""


@dataclass(frozen=True)
class Slot:
    """A tensor that depends on the input: the number of its memory, and its layout there."""

    memory: int
    dtype: torch.dtype
    offset: int
    shape: tuple[int, ...]
    stride: tuple[int, ...]


class Call(NamedTuple):
    """One call, with a :class:`Slot` for each tensor that is not a constant."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Any


def leaves(value: Any, kind: type) -> Iterator[Any]:
    """The items of one ``kind`` in nested arguments."""
    if isinstance(value, kind):
        yield value
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item, kind)


def mapped(value: Any, kind: type, function: Callable[[Any], Any]) -> Any:
    """Nested arguments, with ``function`` of each item of one ``kind`` in its place."""
    if isinstance(value, kind):
        return function(value)
    if isinstance(value, dict):
        return {name: mapped(item, kind, function) for name, item in value.items()}
    return value if next(leaves(value, kind), None) is None else tuple(mapped(item, kind, function) for item in value)


def _address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


class Recording(TorchFunctionMode):
    """Keeps the calls that compute something from ``source``. Views and constants need no repeating.

    Attributes:
        sizes: The bytes of each memory. The source's is the first.
        is_fixed: Whether no call wrote into a tensor, or gave a size that depends on values.
    """

    def __init__(self, source: Tensor) -> None:
        super().__init__()
        self.calls: list[Call] = []
        self.sizes, self.is_fixed, self._memories = [source.nbytes], True, {_address(source): 0}

    def slot(self, tensor: Tensor) -> Slot | Tensor:
        """The slot of a living tensor, or the tensor if it is a constant."""
        if (memory := self._memories.get(_address(tensor))) is None:
            return tensor
        return Slot(memory, tensor.dtype, int(tensor.storage_offset()), tuple(tensor.shape), tensor.stride())

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, given = func.__name__, mapped((args, kwargs or {}), Tensor, self.slot)
        result = func(*args, **(kwargs or {}))
        masks = name == "__getitem__" and any(index.dtype == torch.bool for index in leaves(args[1], Tensor))
        writes = name == "__setitem__" or (name.endswith("_") and not name.endswith("__"))
        self.is_fixed &= not (masks or writes or name == "nonzero")
        varies, read = (
            name not in _BY_SHAPE and any(leaves(given, Slot)),
            {*map(_address, leaves((args, kwargs), Tensor))},
        )
        results = list(leaves(result, Tensor))
        made = [tensor for tensor in results if _address(tensor) not in read]
        for tensor in made:  # Its address may have been another's, which is gone.
            self._memories.pop(_address(tensor), None)
            if varies:
                self._memories[_address(tensor)] = len(self.sizes)
                self.sizes.append(tensor.untyped_storage().nbytes())
        if varies and (made or not results):
            self.calls.append(Call(func, given[0], given[1], mapped(result, Tensor, self.slot)))
        return result

    def blocks(self, kept: Slot | Tensor, pointwise: set[str]) -> dict[int, Tensor]:
        """A block of bytes for each memory. It is used again once nothing more reads it, unless it is ``kept``.

        The functions named in ``pointwise`` may write over an argument.
        """
        last = {slot.memory: step for step, call in enumerate([*self.calls, kept]) for slot in leaves(call, Slot)}
        blocks, free = {0: torch.empty(self.sizes[0], dtype=torch.uint8, device="cpu")}, list[Tensor]()
        for step, call in enumerate(self.calls):
            read = list(leaves((call.args, call.kwargs), Slot))
            ending = {slot.memory for slot in read if last[slot.memory] == step}
            for made in leaves(call.result, Slot):
                unlike = {slot.memory for slot in read if slot != replace(made, memory=slot.memory)}
                fitting = [place for place, block in enumerate(free) if len(block) >= self.sizes[made.memory]]
                if call.function.__name__ in pointwise and ending - unlike:
                    ending.remove(memory := min(ending - unlike))
                    blocks[made.memory] = blocks[memory]
                elif fitting:
                    blocks[made.memory] = free.pop(fitting[-1])
                else:
                    blocks[made.memory] = blocks[0].new_empty(self.sizes[made.memory])
            free += [blocks[memory] for memory in ending]
        return blocks
