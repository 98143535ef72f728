"""Starting a layer from data."""

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError
from torchfuzzy.inference.parameters.axes import axis
from torchfuzzy.learn.cmeans import cmeans
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Gaussian

_MAX_ROWS = 16_384


@torch.no_grad()
def start_from_data(layer: Mamdani, x: Tensor, *, seed: int = 0) -> None:
    """Put each rule of a :class:`~torchfuzzy.MamdaniLayer` on a c-means centre of its inputs ``x``, in place.

    Each sigma becomes the input's standard deviation times ``inputs ** 0.25``. A layer with ``max_conditions``
    takes only its inputs' ranges from ``x``, and its rules stay as they are.
    """
    inputs = layer.in_features
    if x.shape[-1:] != (inputs,) or x.numel() < 2 * inputs:
        raise FuzzyError(f"Starting from data needs at least 2 rows of {inputs} inputs, not {tuple(x.shape)}.")
    x = x.reshape(-1, inputs)
    if ranges := getattr(layer, "ranges", None):
        ranges.start_from(x)
        return
    bank = layer.runtime.inputs
    vectors = layer.vectors.detached()
    raw = vectors.inputs
    system = layer.runtime.system
    keys = [(c.variable, c.term) for rule in system.rules for c in rule.conditions]
    count = len(system.rules)
    are_own = len(set(keys)) == count * inputs and all(map(bank.is_free, keys))
    if raw is None or not are_own or not all(isinstance(bank.term(key), Gaussian) for key in keys):
        raise FuzzyError("Starting from data needs a MamdaniLayer whose terms have not been merged.")
    generator = torch.Generator().manual_seed(seed)
    x = x[torch.randperm(len(x), generator=generator)[:_MAX_ROWS]].cpu().double()
    mean = x.mean(0)
    spread = x.std(0).where(x.std(0) > 0, 1.0)
    x = (x - mean) / spread
    # With many inputs, the usual fuzzifier of 2 draws every centre to the mean.
    start = (-torch.cdist(x, x[torch.arange(count) % len(x)]).square()).softmax(1) + 1e-12
    centres = cmeans(x, count, m=1 + 1 / max(1, inputs), start=start, max_iterations=20).centres
    centres = mean + spread * (centres + 0.01 * torch.randn(centres.shape, generator=generator))
    origin, scale = torch.tensor([axis(variable) for variable in system.inputs], dtype=torch.float64).T
    numbers = torch.stack([(centres - origin) / scale, (spread * inputs**0.25 / scale).expand(count, -1)])
    columns = {name: column for column, name in enumerate(bank.variables)}
    rules = torch.arange(count).repeat_interleave(inputs)
    bank.write(raw, bank.table(keys).flatten(), numbers[:, rules, [columns[name] for name, _ in keys]].flatten())
    layer.assign(vectors)
