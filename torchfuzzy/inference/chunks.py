"""Running a function over any number of rows, in chunks that fit the cache."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import compress
from threading import Barrier
from typing import Any, NamedTuple

import torch
from torch import Tensor

CHUNK_BYTES = 2**22
"""The size of a chunk's widest tensor on the CPU. Other devices take :func:`chunk_scale` times as much."""

MAX_KEPT = 2**22
"""Past this many numbers in the widest tensor, the backward pass recomputes each chunk. A large GPU keeps more."""

_MAX_WORKERS = 8
_LEAST_DEVICE_SCALE = 4
_MOST_DEVICE_SCALE = 64


class BatchFunction(NamedTuple):
    """A ``call`` from ``(batch, inputs)`` to ``(batch, columns)``, which holds ``width`` numbers for each row."""

    call: Callable[[Tensor], Tensor]
    width: int
    columns: int


type Builder = Callable[..., BatchFunction]
"""From a model's vectors to its function."""


@cache
def keep_freed_memory() -> None:
    """Freeing one large block makes glibc keep smaller ones. Else each chunk's memory is faulted in afresh."""
    torch.empty(2**25 - 2**16, dtype=torch.uint8, device="cpu")


def _take_one_core(everyone: Barrier) -> None:
    torch.get_num_threads()  # A thread's first call sets its count to the default.
    torch.set_num_threads(1)
    everyone.wait()


@cache
def _workers(count: int, process: int) -> ThreadPoolExecutor:
    """Threads in which torch uses one core, so that a chunk stays in its cache. A forked ``process`` needs its own."""
    before = torch.get_num_threads()
    pool = ThreadPoolExecutor(count, "torchfuzzy")
    list(pool.map(_take_one_core, [Barrier(count)] * count))
    torch.set_num_threads(before)  # The setting is each thread's own, but the last one made seeds new threads.
    return pool


@cache
def chunk_scale(device: torch.device) -> int:
    """How many of the CPU's chunks make one on ``device``.

    A fast GPU ends a small chunk's kernels sooner than the host can start them. So on CUDA the widest tensor takes
    1/512 of the card's memory, from 16 to 256 MB.
    """
    if device.type == "cpu":
        return 1
    if device.type != "cuda" or not torch.cuda.is_available():  # A fake tensor needs no card.
        return _LEAST_DEVICE_SCALE
    scale = torch.cuda.get_device_properties(device).total_memory // 2**31
    return min(max(scale, _LEAST_DEVICE_SCALE), _MOST_DEVICE_SCALE)


def _chunk_count(function: BatchFunction, rows: Tensor) -> int:
    """Enough chunks to fit the cache, but long ones where it is only one step that is wide."""
    keep_freed_memory()
    fitting = CHUNK_BYTES // (function.width * rows.element_size())
    if not rows.is_cpu:
        return -(-rows.shape[0] // max(chunk_scale(rows.device) * fitting, 1))
    size = max(min(1024, 4 * fitting), min(2**15, fitting), 1)
    return max(-(-rows.shape[0] // size), 1 + (rows.shape[0] > fitting))


def in_chunks(function: BatchFunction, rows: Tensor) -> Tensor:
    """The function of all ``rows``, as autograd and tracers see it. A compiler gets them whole."""
    count = 1 if torch.compiler.is_compiling() else _chunk_count(function, rows)
    if count <= 1:
        return function.call(rows).contiguous()
    return torch.cat([function.call(chunk) for chunk in rows.chunk(count)])


def _fill(function: BatchFunction, chunk: Tensor, target: Tensor) -> None:
    with torch.inference_mode():
        # torch copies a transpose slowly, unless it has a third axis.
        target.unsqueeze(0).copy_(function.call(chunk))


def without_gradients(function: BatchFunction, rows: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """The function of all ``rows``, with each chunk on a core of its own."""
    result = rows.new_empty(rows.shape[0], function.columns, dtype=dtype)
    count = _chunk_count(function, rows)
    if count <= 1:
        _fill(function, rows, result)
        return result
    threads = min(torch.get_num_threads(), _MAX_WORKERS) if rows.is_cpu and type(rows) is Tensor else 1
    count += -count % threads
    run = map if threads == 1 else _workers(threads, os.getpid()).map
    list(run(partial(_fill, function), rows.chunk(count), result.chunk(count)))
    return result


class Recomputed(torch.autograd.Function):
    """Runs a ready ``function`` as inference does, and keeps nothing. The backward pass builds it and runs it again."""

    @staticmethod
    def forward(
        ctx: Any, function: BatchFunction, build: Builder, dtype: torch.dtype | None, rows: Tensor, *vectors: Any
    ) -> Tensor:
        ctx.build = build
        ctx.save_for_backward(rows, *vectors)
        return without_gradients(function, rows, dtype)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        is_higher_order = torch.is_grad_enabled()
        needed = ctx.needs_input_grad[3:]
        places = [place for place, is_needed in enumerate(needed) if is_needed]
        found: list[list[Tensor]] = [[] for _ in needed]
        with torch.enable_grad():
            rows, *vectors = (None if saved is None else saved.view_as(saved) for saved in ctx.saved_tensors)
            assert rows is not None
            function = ctx.build(*vectors)
            count = max(1, 2 * _chunk_count(function, rows) - 1)  # The graph holds a chunk's tensors all at once.
            for chunk, weights in zip(rows.chunk(count), upstream.chunk(count), strict=True):
                sources: list[Any] = list(compress((chunk, *vectors), needed))
                gradients = torch.autograd.grad(
                    function.call(chunk), sources, weights, True, is_higher_order, materialize_grads=True
                )
                for place, gradient in zip(places, gradients, strict=True):
                    is_summed = place > 0 and found[place]  # The rows' gradients are joined, and a vector's summed.
                    found[place].append(gradient + found[place].pop() if is_summed else gradient)
        return None, None, None, *(torch.cat(parts) if parts else None for parts in found)


def run(
    function: BatchFunction,
    build: Builder,
    vectors: Sequence[Tensor | None],
    rows: Tensor,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """``function``, which is ``build(*vectors)``, of real ``rows`` in bounded memory. ``dtype`` is the result's."""
    if not torch.is_grad_enabled():
        return without_gradients(function, rows, dtype)
    if rows.shape[0] * function.width > MAX_KEPT * max(1, chunk_scale(rows.device) // _LEAST_DEVICE_SCALE):
        return Recomputed.apply(function, build, dtype, rows, *vectors)
    return in_chunks(function, rows)
