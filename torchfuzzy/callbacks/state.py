"""Running the user's module while leaving no trace of it."""

import copy
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

import numpy as np
import torch
from torch.nn.parameter import is_lazy
from torchmetrics import Metric

from torchfuzzy.nn import Mamdani

if TYPE_CHECKING:
    from pytorch_lightning import LightningModule


def _ignore(*args: Any, **kwargs: Any) -> None:
    """Stands in for logging."""


def seed_streams(device: torch.device, seed: int) -> None:
    """Seed the streams that :func:`traceless` puts back, and no other device's."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index or 0].manual_seed(seed)


@contextmanager
def traceless(module: LightningModule) -> Iterator[None]:
    """Evaluation mode and no gradients. Modes, buffers, random streams, metrics, lists and counters are put back."""
    modes = {part: part.training for part in module.modules()}
    streams = random.getstate(), np.random.get_state()
    metrics = [
        (part, part.update_count, copy.deepcopy(part.metric_state)) for part in modes if isinstance(part, Metric)
    ]
    lists = [(value, value[:]) for value in vars(module).values() if type(value) is list]
    counters = {key: value for key, value in vars(module).items() if type(value) in (int, float)}
    masks = {part.mask for part in modes if isinstance(part, Mamdani)}  # Changing these is what an edit is for.
    plain = (
        b for b in set(module.buffers()) - masks if not is_lazy(b) and b.layout == torch.strided and b.is_contiguous()
    )
    buffers = [(buffer, buffer.clone()) for buffer in plain]
    devices = [module.device] if module.device.type == "cuda" else []
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(devices))
        stack.enter_context(torch.no_grad())
        # Compiled code would skip the hooks that watch a layer, and compile again for each candidate.
        stack.enter_context(torch.compiler.set_stance("force_eager"))
        stack.enter_context(patch.multiple(module, log=_ignore, log_dict=_ignore))
        try:
            seed_streams(module.device, 0)
            module.eval()
            yield
        finally:
            for part, mode in modes.items():
                part.training = mode
            for metric, count, state in metrics:
                vars(metric).update(state, _update_count=count, _computed=None)
            for value, items in lists:
                value[:] = items
            for buffer, saved in buffers:
                buffer.copy_(saved)
            vars(module).update(counters)
            random.setstate(streams[0])
            np.random.set_state(streams[1])
