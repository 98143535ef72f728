"""Keeping running optimisers in step with a layer that is edited."""

from collections.abc import Iterable, Mapping

from torch import Tensor, nn
from torch.optim import Optimizer


def is_trained(optimizers: Iterable[Optimizer], layer: nn.Module) -> bool:
    """Whether gradient steps move ``layer``. An optimiser that picks its own rate has ``None`` for one."""
    own = {parameter for parameter in layer.parameters() if parameter.requires_grad}
    groups = (group for optimizer in optimizers for group in optimizer.param_groups)
    return any(group.get("initial_lr", group.get("lr")) != 0 and own.intersection(group["params"]) for group in groups)


def forget_momentum(optimizers: Iterable[Optimizer], before: Mapping[nn.Parameter, Tensor]) -> None:
    """Zero the momentum of the entries that differ from ``before``, which would push them back. Step sizes stay."""
    for optimizer in optimizers:
        for parameter, old in before.items():
            for key, state in optimizer.state.get(parameter, {}).items():
                if key in ("exp_avg", "momentum_buffer") and isinstance(state, Tensor) and state.shape == old.shape:
                    state.masked_fill_((parameter.detach() != old).to(state.device), 0.0)


def _is_resized(moment: Tensor, parameter: Tensor) -> bool:
    """Whether ``moment`` was kept for another shape. Adafactor's have a length of 1 on some axes."""
    sizes = zip(moment.shape, parameter.shape, strict=False)
    return moment.dim() == parameter.dim() and any(size not in (1, own) for size, own in sizes)


def drop_resized_state(optimizers: Iterable[Optimizer], layer: nn.Module) -> None:
    """Drop state of the wrong size, which a checkpoint has if it was saved after ``compact()``."""
    for optimizer in optimizers:
        for parameter in layer.parameters():
            moments = (state for state in optimizer.state.get(parameter, {}).values() if isinstance(state, Tensor))
            if any(_is_resized(moment, parameter) for moment in moments):
                del optimizer.state[parameter]
