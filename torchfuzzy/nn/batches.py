"""Running a function over any number of rows, in chunks that fit the cache."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import compress, count
from threading import Barrier
from typing import Any, NamedTuple

import torch
from torch import Tensor

CHUNK_BYTES = 2**22
"""The size of a chunk's widest tensor on the CPU. Other devices take 64 times as much."""

_MAX_KEPT = 2**22
"""Past this many numbers, the backward pass recomputes each chunk and does not keep it."""

_MAX_WORKERS = 8

# Freeing one large block makes glibc keep smaller ones for reuse. Until then it hands each chunk's tensors
# back to the system, and faulting them in again takes as long as the arithmetic.
torch.empty(2**25 - 2**16, dtype=torch.uint8, device="cpu")


class Bound(NamedTuple):
    """A function from ``(batch, inputs)`` to ``(batch, columns)``, which holds ``width`` numbers for each row."""

    function: Callable[[Tensor], Tensor]
    width: int
    columns: int


type Binder = Callable[..., Bound]
"""From a model's trainable vectors to its function."""


def is_traced() -> bool:
    """Whether tensors may be stand-ins: under compile, export, ``vmap`` or ``grad``."""
    return torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active()


def is_compiled() -> bool:
    """Whether ``torch.compile`` alone is tracing, so that the graph will run in this process as it is."""
    transformed = torch.compiler.is_exporting() or torch._C._are_functorch_transforms_active() or is_dual()
    return torch.compiler.is_compiling() and not transformed


def is_dual() -> bool:
    """Whether tensors may carry forward-mode gradients."""
    return torch.autograd.forward_ad._current_level >= 0


@cache
def _workers(count: int, process: int) -> ThreadPoolExecutor:
    """Threads in which torch uses one core. A forked ``process`` needs its own.

    A chunk then stays in one core's cache. Splitting each small operation over cores is slower than one core.
    """
    pool, everyone, before = ThreadPoolExecutor(count, "torchfuzzy"), Barrier(count), torch.get_num_threads()

    def start(_: int) -> None:
        torch.get_num_threads()
        torch.set_num_threads(1)
        everyone.wait()

    list(pool.map(start, range(count)))
    torch.set_num_threads(before)  # The setting is each thread's own, but the last one made seeds new threads.
    return pool


def in_blocks(function: Callable[[Tensor], Tensor], width: int) -> Callable[[Tensor], Tensor]:
    """``function``, on a block of the last axis at a time. It is for one step far wider than those around it."""

    def blocked(x: Tensor) -> Tensor:
        parts = x.split(max(1, CHUNK_BYTES // (width * x.element_size())), -1)
        return function(x) if len(parts) == 1 else torch.cat([function(part) for part in parts], -1)

    return blocked


def _pieces(bound: Bound, rows: Tensor) -> int:
    """Enough pieces to fit the cache, but long ones where it is only one step that is wide."""
    fitting = CHUNK_BYTES // (bound.width * rows.element_size())
    size = max(min(1024, 4 * fitting), min(2**15, fitting), 1)
    if not rows.is_cpu:
        return -(-rows.shape[0] // (64 * size))
    return max(-(-rows.shape[0] // size), 1 + (rows.shape[0] > fitting))


def without_gradients(bound: Bound, rows: Tensor, dtype: torch.dtype | None) -> Tensor:
    """The function of all ``rows``, with each chunk on a core of its own."""
    result = rows.new_empty(rows.shape[0], bound.columns, dtype=dtype)

    def fill(part: Tensor, target: Tensor) -> None:
        with torch._C._InferenceMode(True):
            # torch copies a transpose slowly, unless it has a third axis. Adding one costs more on a few rows.
            (target if target.shape[0] < 256 else target.unsqueeze(0)).copy_(bound.function(part))

    if (pieces := _pieces(bound, rows)) <= 1:
        fill(rows, result)
        return result
    threads = min(torch.get_num_threads(), _MAX_WORKERS) if rows.is_cpu and type(rows) is Tensor else 1
    pieces += -pieces % threads
    run = map if threads == 1 else _workers(threads, os.getpid()).map
    list(run(fill, rows.chunk(pieces), result.chunk(pieces)))
    return result


class _Recomputed(torch.autograd.Function):
    """Runs at the speed of inference and keeps nothing. The backward pass works each chunk out again."""

    @staticmethod
    def forward(ctx: Any, bind: Binder, dtype: torch.dtype | None, rows: Tensor, *vectors: Tensor | None) -> Tensor:
        ctx.bind = bind
        ctx.save_for_backward(rows, *vectors)
        return without_gradients(bind(*vectors), rows, dtype)

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        higher, needed = torch.is_grad_enabled(), ctx.needs_input_grad[2:]
        found: list[list[Tensor]] = [[] for _ in needed]
        with torch.enable_grad():
            rows, *vectors = (None if saved is None else saved.view_as(saved) for saved in ctx.saved_tensors)
            assert rows is not None
            bound = ctx.bind(*vectors)
            for part, weights in zip(*(each.chunk(_pieces(bound, rows)) for each in (rows, slope)), strict=True):
                wanted: list[Any] = list(compress((part, *vectors), needed))
                slopes = torch.autograd.grad(
                    bound.function(part), wanted, weights, True, create_graph=higher, materialize_grads=True
                )
                for index, value in zip(compress(count(), needed), slopes, strict=True):
                    found[index].append(value + found[index].pop() if index and found[index] else value)
        return None, None, *(torch.cat(parts) if parts else None for parts in found)


def run_in_chunks(
    bind: Binder, vectors: Sequence[Tensor | None], rows: Tensor, dtype: torch.dtype | None = None
) -> Tensor:
    """``bind(*vectors).function(rows)``, in bounded memory. Give the result's ``dtype`` if ``rows`` has another."""
    bound = bind(*vectors)
    if torch.compiler.is_compiling():
        return bound.function(rows).contiguous()
    if not is_traced() and not is_dual():
        if not torch.is_grad_enabled():
            return without_gradients(bound, rows, dtype)
        if rows.shape[0] * bound.width > _MAX_KEPT * (1 if rows.is_cpu else 16):
            return _Recomputed.apply(bind, dtype, rows, *vectors)
    if (pieces := _pieces(bound, rows)) <= 1:
        return bound.function(rows).contiguous()
    return torch.cat([bound.function(part) for part in rows.chunk(pieces)])
