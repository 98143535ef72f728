"""Base classes that suit a ``Trainer`` from ``pytorch_lightning`` and one from ``lightning.pytorch`` alike."""

from importlib import import_module
from importlib.util import find_spec
from inspect import getmembers_static, isfunction
from typing import TYPE_CHECKING

from torch.nn import Module

if TYPE_CHECKING:
    from pytorch_lightning import Callback, LightningModule
else:
    _packages = [import_module("pytorch_lightning")]
    if find_spec("lightning"):
        _packages.insert(0, import_module("lightning.pytorch"))

    class Callback(*(package.Callback for package in _packages)):
        """A callback of each installed Lightning package."""

    class _OfTheTrainer:
        """Gives a method from the package of the attached trainer, which takes any other for an override."""

        def __init__(self, name):
            self.name = name

        def __get__(self, module, owner):
            trainer = getattr(module, "_trainer", None)  # the public property raises while no trainer is attached
            package = next((p for p in _packages if isinstance(trainer, p.Trainer)), _packages[0])
            return getattr(package.LightningModule, self.name).__get__(module, owner)

    def _with_methods_of_the_trainer(cls):
        for name, _ in getmembers_static(cls, isfunction):
            if not hasattr(Module, name):
                setattr(cls, name, _OfTheTrainer(name))
        return cls

    @_with_methods_of_the_trainer
    class LightningModule(*(package.LightningModule for package in _packages)):
        """A module of each installed Lightning package."""


__all__ = ["Callback", "LightningModule"]
