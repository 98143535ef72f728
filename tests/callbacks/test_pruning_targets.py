"""Pruning keeps a rule for each class, and so must tell a regression from classes."""

import pytest
import pytorch_lightning as pl
import torch
from torch.utils.data import DataLoader, TensorDataset

import torchfuzzy as fz
from torchfuzzy.callbacks import SupportPruning
from torchfuzzy.task import RegressionTask


class Net(pl.LightningModule):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def training_step(self, batch, batch_idx):
        x, y = batch
        return (self.model(x) - y).square().mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0)


@pytest.mark.parametrize(
    ("module", "target", "rules"),
    [(Net, torch.clone, 1), (RegressionTask, torch.sigmoid, 1), (Net, torch.sigmoid, 2), (Net, torch.sign, 2)],
    ids=["quantities", "regression task", "probabilities", "signs"],
)
def test_only_classes_keep_rules_beyond_the_limit(module, target, rules):
    torch.manual_seed(0)
    layer = fz.MamdaniLayer(1, 1, rules=16)
    x = torch.randn(64, 1)
    trainer = pl.Trainer(
        max_epochs=1,
        callbacks=[SupportPruning(max_rules=1)],
        accelerator="cpu",
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    trainer.fit(module(layer), DataLoader(TensorDataset(x, target(x)), batch_size=64))
    assert len(layer.rules) == rules
