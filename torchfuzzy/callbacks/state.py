"""Running the user's module without changing its state."""

import copy
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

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
    """Seed the streams that :func:`preserving_state` puts back, and no other device's."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index or 0].manual_seed(seed)


@contextmanager
def _without_logging(module: LightningModule) -> Iterator[None]:
    """Make ``module.log`` and ``module.log_dict`` do nothing."""
    names = ("log", "log_dict")
    attributes = vars(module)
    own = {name: attributes[name] for name in names if name in attributes}
    attributes.update(dict.fromkeys(names, _ignore))
    try:
        yield
    finally:
        for name in names:
            del attributes[name]
        attributes.update(own)


@contextmanager
def _preserving_random_state(device: torch.device) -> Iterator[None]:
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def _restorable_buffers(module: LightningModule) -> list[torch.Tensor]:
    """The buffers that can be written in place, less the rule masks, which an edit is meant to change."""
    masks = {part.mask for part in module.modules() if isinstance(part, Mamdani)}
    buffers = set(module.buffers()) - masks
    return [b for b in buffers if not is_lazy(b) and b.layout == torch.strided and b.is_contiguous()]


@contextmanager
def preserving_state(module: LightningModule) -> Iterator[None]:
    """Evaluation mode and no gradients. Modes, buffers, random streams, metrics, lists and counters are put back."""
    modes = {part: part.training for part in module.modules()}
    metrics = [
        (part, part.update_count, copy.deepcopy(part.metric_state)) for part in modes if isinstance(part, Metric)
    ]
    lists = [(value, value[:]) for value in vars(module).values() if type(value) is list]
    counters = {key: value for key, value in vars(module).items() if type(value) in (int, float)}
    buffers = [(buffer, buffer.clone()) for buffer in _restorable_buffers(module)]
    with (
        _preserving_random_state(module.device),
        torch.no_grad(),
        # Compiled code would skip the hooks that watch a layer, and compile again for each candidate.
        torch.compiler.set_stance("force_eager"),
        _without_logging(module),
    ):
        try:
            seed_streams(module.device, 0)
            module.eval()
            yield
        finally:
            for part, mode in modes.items():
                part.training = mode
            for metric, count, state in metrics:
                # torchmetrics has no public way to set a metric's count, or to clear only its cached result.
                vars(metric).update(state, _update_count=count, _computed=None)
            for value, items in lists:
                value[:] = items
            for buffer, saved in buffers:
                buffer.copy_(saved)
            vars(module).update(counters)
