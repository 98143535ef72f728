"""A system as an ONNX graph, with one named input for each variable and a free batch size."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import torch
from torch import Tensor, nn

from torchfuzzy.errors import FuzzyError
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import System


class _ByName(nn.Module):
    """From a vector ``(batch,)`` for each input to one for each output, or ``(batch, classes)``."""

    def __init__(self, model: Mamdani) -> None:
        super().__init__()
        self.model = model

    def forward(self, *columns: Tensor) -> tuple[Tensor, ...]:
        outputs = self.model.runtime.system.outputs
        results = self.model(torch.stack(columns, 1)).split([output.columns for output in outputs], 1)
        return tuple(own if v.is_categorical else own[:, 0] for v, own in zip(outputs, results, strict=True))


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own workings, which a user can do nothing about."""
    loggers = {logger: logger.level for logger in map(logging.getLogger, ("torch.onnx", "onnxscript", "onnx_ir"))}
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in loggers.items():
            logger.setLevel(level)


def check_installed() -> None:
    """Say what to install, if the exporter's packages are missing."""
    if not find_spec("onnxscript"):
        raise FuzzyError("Saving as .onnx needs more packages. Run: pip install onnx onnxscript")


def dumps(system: System) -> bytes:
    """The file's bytes. The graph works in float32, and its metadata list each variable's categories in order."""
    check_installed()
    module = _ByName(Mamdani.from_system(system, dtype=torch.float32)).eval().requires_grad_(False)
    example = tuple(torch.linspace(*variable.range, 3) for variable in system.inputs)
    batch = torch.export.Dim("batch")
    with torch.no_grad(), _quiet():
        exported = torch.onnx.export(module, example, dynamic_shapes=(({0: batch},) * len(example),), verbose=False)
    assert exported is not None
    graph = exported.model.graph
    variables = system.inputs + system.outputs
    names = {variable.name for variable in variables}
    for value in [*graph.initializers.values(), *(value for node in graph for value in node.outputs)]:
        while value.name in names:
            value.name = f"{value.name} (inner)"
    for value, variable in zip([*graph.inputs, *graph.outputs], variables, strict=True):
        value.name = variable.name
    for node in graph:
        node.metadata_props.clear()  # They hold stack traces, with the user's paths.
    categories = {variable.name: list(variable.terms) for variable in variables if variable.is_categorical}
    exported.model.metadata_props["categories"] = json.dumps(categories)
    return exported.model_proto.SerializeToString()
