"""Runs every form on a stand-in accelerator, and prints what it cost as JSON. The stand-in needs its own process."""

import copy
import json
import sys
import weakref

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tests.examples import shake
from tests.forms import FORMS

ROWS = 3000


class Meter(TorchDispatchMode):
    """Counts the bytes that operations touch, and the most that their results hold at once, on any device."""

    def __init__(self):
        super().__init__()
        self.touched = self.held = self.peak = 0

    def release(self, size):
        self.held -= size

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if not function.is_view and "empty" not in function.__name__ and "_unsafe_view" not in function.__name__:
            tensors = [getattr(t, "held", t) for t in tree_leaves((args, result)) if isinstance(t, torch.Tensor)]
            self.touched += sum(min(t.nbytes, t.untyped_storage().nbytes()) for t in tensors)
            for made in () if function._schema.is_mutable else tree_leaves(result):
                if isinstance(made, torch.Tensor):
                    self.held += made.nbytes
                    weakref.finalize(getattr(made, "held", made).untyped_storage(), self.release, made.nbytes)
            self.peak = max(self.peak, self.held)
        return result


def rows_for(model, count):
    low, high = torch.tensor([variable.range for variable in model.inputs]).T
    return low + (high - low) * torch.rand(count, model.in_features, generator=torch.Generator().manual_seed(0))


def waits(standin, call):
    standin.reset()
    call()
    return sum(standin.waits.values())


def gradients(model, x):
    x = x[:40].clone().requires_grad_()
    y = model(x)
    mix = torch.linspace(0.5, 1.5, y.shape[1]).to(y)  # The plain sum of the classes' shares has no gradient.
    found = torch.autograd.grad((y * mix).nansum(), [x, *model.parameters()], materialize_grads=True)
    return torch.cat([each.flatten() for each in found]).cpu()


def measure(standin, model):
    x = rows_for(model, ROWS)
    span = max(variable.span for variable in model.outputs)
    moved = copy.deepcopy(model).to(standin.DEVICE)
    x_moved = x.to(standin.DEVICE)
    result = {"reads values": model.runtime.plan(x.dtype, x.device).reads_values}
    with torch.no_grad():
        result["gap"] = float((moved(x_moved).cpu() - model(x)).nan_to_num(0.0).abs().max()) / span
        result["waits"] = waits(standin, lambda: moved(x_moved))
        frozen = moved.frozen()
        result["frozen waits"] = waits(standin, lambda: frozen(x_moved))
        with Meter() as on_host:
            model(x)
        with Meter() as on_device:
            moved(x_moved)
        result["bytes"] = on_device.touched / on_host.touched
        # Enough rows for several chunks, each as large as it gets.
        large = rows_for(model, min(300_000, 2**23 // frozen.function.width)).to(standin.DEVICE)
        with Meter() as meter:
            moved(large)
        result["peak MB"] = meter.peak / 2**20
        standin.settings["tf32"] = True
        result["tf32 gap"] = float((moved(x_moved).cpu() - model(x)).nan_to_num(0.0).abs().max()) / span
        standin.settings["tf32"] = False
    moved.predict(x[:3].double().numpy())
    expected = gradients(model, x)
    result["gradient gap"] = float((gradients(moved, x_moved) - expected).abs().max() / (expected.abs().max() + 1e-9))
    result["training waits"] = waits(standin, lambda: moved(x_moved[:100]).nansum().backward())
    return result


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    import standin_device

    torch.set_num_threads(1)
    torch.manual_seed(0)
    models = {name: shake(make(), 0.003) for name, make in FORMS.items()}
    standin_device.start(float64=False)
    print(json.dumps({name: measure(standin_device, model) for name, model in models.items()}))
