"""One rank of the distributed tests, set in the environment: ``python -m tests.callbacks.ddp_worker FOLDER``."""

import os
import sys

import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy
from torch.utils.data import SubsetRandomSampler

from tests.callbacks.test_lightning import Net, Repeatable, X, Y, fit, three
from tests.lightning_tools import loader
from torchfuzzy import MamdaniLayer, learn
from torchfuzzy.callbacks import RuleMerging
from torchfuzzy.task import RegressionTask


def outcome(rank, ranks, folder):
    """What this rank finds. The 45 rows do not divide between two ranks, and each rank has its own seed."""

    def settings():
        strategy = DDPStrategy(cluster_environment=LightningEnvironment(), process_group_backend="gloo")
        return {"devices": ranks, "strategy": strategy} if ranks > 1 else {}

    x, y, found = X[rank::ranks], Y[rank::ranks].float(), {}
    found["support"] = learn.support(Net().head, x[:, :2], distributed=ranks > 1)
    found["rules"] = vars(learn.extract_rules(learn.even_partition(X, 3), x, y, distributed=ranks > 1))
    for name, sampler in {"all": None, "subset": SubsetRandomSampler(range(4, 35))}.items():
        callbacks = three(start_epoch=0)
        fit(Net(rank), *callbacks, rows=loader(X, Y, batch_size=8, sampler=sampler), **settings())
        found[name] = [callback.history[0] for callback in callbacks]
    torch.manual_seed(0)
    task = RegressionTask(MamdaniLayer(2, 1, 12), lr=0)
    fit(task, RuleMerging(), rows=loader(X[:, :2], X[:, 0].sin(), batch_size=8), **settings())
    found["refitted"] = task.model(X[:, :2]).detach()
    if ranks > 1:
        fit(net := Repeatable(rank), *three(every_n_epochs=2), max_epochs=4, **settings())
        fit(Repeatable(rank), *three(every_n_epochs=2), **settings()).save_checkpoint(f"{folder}/net.ckpt")
        again = Repeatable(rank + 2)
        fit(again, *three(every_n_epochs=2), max_epochs=4, resume=f"{folder}/net.ckpt", **settings())
        found["trained"], found["resumed"] = net.head.state_dict(), again.head.state_dict()
    return found


if __name__ == "__main__":
    rank, folder = int(os.environ["LOCAL_RANK"]), sys.argv[1]
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    torch.save(outcome(rank, 2, folder), f"{folder}/{rank}.pt")
    torch.distributed.destroy_process_group()
