"""The truth of conditions on their own, by the same code that inference uses."""

from collections.abc import Sequence

import torch
from torch import Tensor

from torchfuzzy.inference.firing.conditions import Conditions
from torchfuzzy.inference.parameters.axes import InputScaler
from torchfuzzy.inference.parameters.bank import TermBank
from torchfuzzy.spec import Condition, Variable


def truth(variables: Sequence[Variable], conditions: Sequence[Condition], x: Tensor) -> Tensor:
    """How true each condition is, ``(rows, conditions)``, for ``x`` of shape ``(rows, variables)``."""
    bank = TermBank(variables)
    distinct = Conditions(bank, list(dict.fromkeys(conditions))).to(x.dtype, x.device)
    columns, _ = InputScaler(variables).to(x.dtype, x.device)(x)
    table = distinct(distinct.prepare(bank.values(torch.zeros_like(bank.decoder.start)).to(x)), columns)
    return table[[distinct.row[condition] for condition in conditions]].T


def memberships(variable: Variable, x: Tensor) -> Tensor:
    """The membership of each value in ``x`` in each of the variable's terms, ``(*, terms)``.

    >>> import torch, torchfuzzy as fz
    >>> age = fz.Variable("age", (0, 80), {"young": fz.Triangle(0, 0, 80), "old": fz.Triangle(0, 80, 80)})
    >>> memberships(age, torch.tensor(20.0))
    tensor([0.7500, 0.2500])
    """
    conditions = [Condition(variable.name, term) for term in variable.terms]
    return truth([variable], conditions, x.reshape(-1, 1)).reshape(*x.shape, len(conditions))
