"""From what a caller passes to a model's variables and rows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from torchfuzzy.data import encoding, frames
from torchfuzzy.errors import FuzzyError, suggest
from torchfuzzy.inference.tracing import on_device
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Condition, Constant, Effect, Factor, Linear, Rule, System, Term, Variable

_VALUES = (Constant, Linear, Effect, Factor)
_MOST_ROWS = 100
"""The rows of the data that are averaged over."""


def system_of(model: Mamdani, *, needs_rules: bool = False) -> System:
    """The model's present variables and active rules."""
    if not isinstance(model, Mamdani):
        raise FuzzyError(f"A plot takes a Mamdani, not {type(model).__name__}. For an estimator, pass its model_.")
    system = model.system
    if needs_rules and not system.rules:
        raise FuzzyError("The model has no active rules, so there is nothing to draw.")
    return system


def find(variables: Sequence[Variable], name: str, kind: str) -> Variable:
    """The variable called ``name``."""
    known = {variable.name: variable for variable in variables}
    if name not in known:
        raise FuzzyError(f"The model has no {kind} {name!r}.{suggest(str(name), known)}")
    return known[name]


def columns_of(system: System, output: Variable) -> slice:
    """Where an output lies in the model's result."""
    start = sum(other.columns for other in system.outputs[: system.outputs.index(output)])
    return slice(start, start + output.columns)


def rows_of(system: System, data: Any) -> Tensor:
    """``(rows, inputs)`` in float64. A tensor holds categories as numbers, a table by name, and an array either."""
    variables = system.inputs
    if isinstance(data, Tensor):
        if data.dim() == 0 or data.shape[-1] != len(variables):
            raise FuzzyError(f"The data has shape {tuple(data.shape)}, but the model has {len(variables)} inputs.")
        return data.detach().cpu().double().reshape(-1, len(variables))
    return encoding.encode(system, data)


def background(system: System, data: Any) -> Tensor:
    """The rows that give the other inputs their values."""
    if data is None:
        usual = [
            v.default if v.default is not None else float(grid(v, 3)[0 if v.is_categorical else 1])
            for v in system.inputs
        ]
        return torch.tensor([usual], dtype=torch.float64)
    rows = rows_of(system, data)
    if not len(rows):
        raise FuzzyError("The data has no rows.")
    return rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))[:_MOST_ROWS]]


def column_of(system: System, variable: Variable, data: Any) -> np.ndarray:
    """One variable's finite values, from a table or from that column alone."""
    frame = frames.as_frame(data.rename(variable.name) if isinstance(data, pd.Series) else data, [variable.name])
    side = system.inputs if variable in system.inputs else system.outputs
    if np.ndim(frames.native(data)) == 1 or not isinstance(frame.columns, pd.RangeIndex):
        side = (variable,)
    column = encoding.read_variables(side, [variable.name], frame).iloc[:, side.index(variable)]
    numbers = encoding.codes(column, variable) if variable.is_categorical else encoding.numbers(column)
    return numbers[np.isfinite(numbers)]


def row_of(system: System, row: Any) -> Tensor:
    """One row, ``(1, inputs)``."""
    x = rows_of(system, row)
    if len(x) != 1:
        raise FuzzyError(f"This plot shows one row, not {len(x)}. Pass one, such as data.iloc[0].")
    return x


def placed(model: Mamdani, x: Tensor) -> Tensor:
    """``x`` where the model can take it."""
    return on_device(x, model.device)


@torch.no_grad()
def evaluate(model: Mamdani, x: Tensor) -> np.ndarray:
    """The model's outputs for rows on the CPU."""
    return torch.cat([model(placed(model, part)).cpu() for part in x.split(8192)]).double().numpy()


def shapes_of(variable: Variable) -> dict[str, Term]:
    """The terms that have a curve, and not a single value."""
    return {name: term for name, term in variable.terms.items() if not isinstance(term, _VALUES)}


def multiplies(output: Variable) -> bool:
    """Whether the effects on an output of an additive model are factors."""
    return output.is_categorical or any(isinstance(term, Factor) for term in output.terms.values())


def effect_size(rule: Rule, effect: Condition, output: Variable) -> float:
    """What a conclusion adds where its rule is fully true, or the logarithm of what it multiplies by."""
    if effect.relation == "odds":
        return -rule.weight if effect.negated else rule.weight
    value = output.terms[effect.term].middle
    return rule.weight * (math.log(value) if effect.relation == "multiply" else value)


def grid(variable: Variable, count: int) -> Tensor:
    """A variable's categories, or ``count`` even steps over its range."""
    if variable.is_categorical:
        return torch.tensor([term.middle for term in variable.terms.values()], dtype=torch.float64)
    return torch.linspace(*variable.range, count, dtype=torch.float64)
