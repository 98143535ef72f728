"""What needs a process of its own: ``python -m tests.nn.short_layer_worker ddp FOLDER``, or ``standin TOOLS``."""

import copy
import json
import os
import sys

import torch
from torch.nn.functional import mse_loss
from torch.nn.parallel import DistributedDataParallel

import torchfuzzy as fz
from torchfuzzy import learn

SHAPES = ("triangle", "gaussian")


def train_on_a_rank(folder):
    """Each rank has its own seed and rows, and ends on a batch that the ranges measure."""
    rank = int(os.environ["LOCAL_RANK"])
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    torch.manual_seed(rank)
    found = {}
    for shape in SHAPES:
        layer = fz.MamdaniLayer(3, 2, rules=8, max_conditions=2, shape=shape)
        wrapped = DistributedDataParallel(layer)
        optimizer = torch.optim.Adam(layer.parameters(), 0.02)
        for x in torch.randn(20, 16, 3) + rank:
            optimizer.zero_grad()
            mse_loss(wrapped(x), x[:, :2].abs()).backward()
            optimizer.step()
        trained = str(layer)
        learn.prune(layer, x, max_rules=4, distributed=True)
        learn.merge(layer, x, distributed=True)
        found[shape] = trained, str(layer)
    torch.distributed.destroy_process_group()
    return found


def train_on_the_standin(tools):
    """The host's waits in a training step and in evaluation, and the gaps from the CPU's numbers."""
    sys.path.insert(0, tools)
    import standin_device as standin

    torch.manual_seed(0)
    layers = {shape: fz.MamdaniLayer(3, 2, rules=8, max_conditions=2, shape=shape) for shape in SHAPES}
    x = torch.randn(40, 3)
    standin.start(float64=False)
    rows = x.to(standin.DEVICE)
    found = {}
    for shape, layer in layers.items():
        moved = copy.deepcopy(layer).to(standin.DEVICE)
        layer(x).square().mean().backward()
        standin.reset()
        moved(rows).square().mean().backward()
        with torch.no_grad():
            y = moved.eval()(rows)
        waits = sum(standin.waits.values())
        pairs = [(a.grad, b.grad) for a, b in zip(moved.parameters(), layer.parameters(), strict=True)]
        pairs += [(y, layer.eval()(x)), (moved.firing(rows), layer.firing(x)), (moved.frozen()(rows), layer(x))]
        gap = max(float((a.cpu() - b).detach().abs().max()) for a, b in pairs)
        learn.prune(moved, rows, max_rules=4)
        learn.merge(moved, rows)
        found[shape] = {"waits": waits, "gap": gap, "rules": len(moved.compact().rules)}
    return found


if __name__ == "__main__":
    print(json.dumps({"ddp": train_on_a_rank, "standin": train_on_the_standin}[sys.argv[1]](sys.argv[2])))
