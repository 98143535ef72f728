"""How much of a table each rule serves, and how well the rules cover each row."""

from collections.abc import Callable

import torch
from torch import Tensor

from torchfuzzy.analysis.model import Model, chunks, declared, rules_for
from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.inference.tracing import on_device
from torchfuzzy.spec import Variable

MEASURES = ("share", "mass", "rows", "truth")


def complete_rows(model: Model, x: Tensor) -> Tensor:
    """Which rows of ``x`` have no gap that the model cannot fill, ``(rows,)``."""
    unfilled = [variable.default is None for variable in declared(model).inputs]
    gaps = x.isnan()
    if x.shape[1] == len(unfilled):  # rows of another width go on to the model, which names the fault
        gaps = gaps[:, unfilled]
    return ~gaps.any(1)


def _rule_weights(model: Model) -> Tensor:
    """What divides a firing strength to give the truth of the rule's conditions, ``(rules,)``."""
    return torch.tensor([rule.weight or 1.0 for rule in model.system.rules], dtype=torch.float64)


@torch.no_grad()
def support(
    model: Model,
    x: Tensor,
    measure: str = "share",
    *,
    sample_weight: Tensor | None = None,
    sum_over_ranks: Callable[[Tensor], Tensor] | None = None,
) -> Tensor:
    """Each active rule's mean of a measure over the complete rows, ``(rules,)``.

    With ``f[n, r]`` the firing strength of rule ``r`` on row ``n``, times the rule's weight ``w[r]``::

        share   f[n, r] / sum(f[n, :])
        mass    f[n, r]
        rows    1 where f[n, r] > 0
        truth   f[n, r] / w[r]

    Args:
        model: Any model.
        x: Its inputs, ``(*, inputs)``.
        measure: One of the four above.
        sample_weight: The weight of each row in the mean, ``(*,)``.
        sum_over_ranks: Adds a tensor up over the processes, where each holds some of the rows.
    """
    check_choice("support measure", measure, MEASURES)
    x = x.reshape(-1, x.shape[-1])
    weights = torch.ones(len(x)) if sample_weight is None else sample_weight.reshape(-1)
    weights = weights.cpu().double()
    sums = torch.zeros(int(model.active.sum()) + 1, dtype=torch.float64)  # the last is of the rows' weights
    for rows in chunks(len(x), len(model.active)):
        complete = complete_rows(model, x[rows])
        firing = model.firing(on_device(x[rows][complete], model.device), normalize=measure == "share")
        if measure == "rows":
            firing = firing.sign()
        row_weights = weights[rows][complete.cpu()]
        sums[:-1] += (firing.cpu() * row_weights[:, None]).sum(0)
        sums[-1] += row_weights.sum()
    if sum_over_ranks is not None:
        sums = sum_over_ranks(sums)
    if not sums[-1]:
        raise FuzzyError("Support needs at least one row with no missing input.")
    means = sums[:-1] / sums[-1]
    return means / _rule_weights(model) if measure == "truth" else means


@torch.no_grad()
def best_truth(model: Model, output: Variable, x: Tensor) -> Tensor:
    """Each row's greatest truth among ``output``'s rules with conditions, ``(rows,)``. A row with a gap has 0."""
    system = model.system
    has_conditions = torch.tensor([bool(rule.conditions) for rule in system.rules], dtype=torch.bool)
    counted = has_conditions & torch.from_numpy(rules_for(system, output))
    best = torch.zeros(len(x), dtype=torch.float64)
    if not counted.any():
        return best
    weights = _rule_weights(model)
    for rows in chunks(len(x), len(counted)):
        truth = model.firing(on_device(x[rows], model.device)).cpu().nan_to_num() / weights
        best[rows] = truth[:, counted].amax(1)
    return best
