"""Conclusions by least squares, where the outputs are linear in them.

Under the centre average ``y = Σ shareᵣ × valueᵣ(x)``. Under the weighted sum, and in an additive model, the firing
takes the place of the share. A value is a number, or a linear function of the inputs. Only terms that move freely are
solved for: those named by their value, linear ones and effects. Named terms must keep their order, and so stay.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError
from torchfuzzy.inference.parameters.axes import axis
from torchfuzzy.inference.parameters.bank import TermBank
from torchfuzzy.learn.checks import check_tensors, target_columns
from torchfuzzy.learn.ranks import total
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Condition, Effect, Linear

MAX_UNKNOWNS = 4096
"""The most numbers of one output that are solved for. Their normal equations take 128 MB."""

_NUMBERS_AT_ONCE = 2**22


class Block(NamedTuple):
    """Outputs with one design: ``Δy[:, columns] = design @ Δmodel.vectors.outputs[places].T``, on the CPU.

    Attributes:
        columns: Their columns in the model's result.
        places: ``(outputs, unknowns)``.
        design: ``(rows, unknowns)``, in float64. It is NaN in a row that has no result.
        span: The length of each one's range.
        centring: ``(unknowns, unknowns)``, or ``None`` without linear terms. Its columns are changes in which a line
            turns about the middle of the inputs' ranges, and not about 0, which may be far away.
    """

    columns: list[int]
    places: Tensor
    design: Tensor
    span: float
    centring: Tensor | None


type LinearForm = list[Block]


class _Layout(NamedTuple):
    """What makes a design: entry i adds ``weight[rules[i]] × feature[features[i]]`` to the column ``unknowns[i]``."""

    is_average: bool
    concluding: tuple[int, ...]
    rules: tuple[int, ...]
    features: tuple[int, ...]
    unknowns: tuple[int, ...]
    scale: float
    span: float


def _linear_places(bank: TermBank, conclusion: Condition) -> list[tuple[int, int]]:
    """The places of the numbers that a conclusion is linear in, each with the input that it multiplies, or -1."""
    key = conclusion.variable, conclusion.term
    places = bank.places(key)
    if isinstance(bank.term(key), Linear):
        return [*zip(places[:-1], range(len(places) - 1), strict=True), (places[-1], -1)]
    return [(places[0], -1)] if bank.is_free(key) or isinstance(bank.term(key), Effect) else []


def _layouts(model: Mamdani, free: Tensor | None) -> dict[_Layout, list[tuple[int, list[int]]]]:
    """Each layout, with the column and the places of each output that has it."""
    system = model.runtime.system
    active = [rule for rule, is_active in zip(system.rules, model.active.tolist(), strict=True) if is_active]
    concluded: dict[str, list[tuple[int, Condition]]] = {output.name: [] for output in system.outputs}
    for index, rule in enumerate(active):
        for conclusion in rule.conclusions:
            concluded[conclusion.variable].append((index, conclusion))
    is_free = None if free is None else free.tolist()
    found: dict[_Layout, list[tuple[int, list[int]]]] = {}
    for column, output in enumerate(system.outputs):
        defuzzifier = system.method(output).defuzzifier
        is_plain = all(c.is_plain for _, c in concluded[output.name]) and not output.cutoff
        if not is_plain or defuzzifier not in ("center_average", "weighted_sum", "additive"):
            continue
        unknowns: dict[int, int] = {}
        entries = [
            (rule, feature, unknowns.setdefault(place, len(unknowns)))
            for rule, conclusion in concluded[output.name]
            for place, feature in _linear_places(model.runtime.outputs, conclusion)
            if is_free is None or is_free[place]
        ]
        if 0 < len(unknowns) <= MAX_UNKNOWNS:
            concluding = tuple(rule for rule, _ in concluded[output.name])
            rules, features, ranks = zip(*entries, strict=True)
            is_average = defuzzifier == "center_average"
            layout = _Layout(is_average, concluding, rules, features, ranks, axis(output)[1], output.span)
            found.setdefault(layout, []).append((column, list(unknowns)))
    return found


def _features(model: Mamdani, x: Tensor) -> Tensor:
    """What the gains of a linear term multiply, and last a column of 1: ``(rows, inputs + 1)``."""
    scaler = model.runtime.plan(torch.float64, torch.device("cpu")).scale_inputs
    inner, _ = scaler(x.cpu().double())
    return torch.cat([inner + scaler.origin / scaler.scale, torch.ones_like(inner[:1])]).T


def _design(model: Mamdani, layout: _Layout, x: Tensor) -> Tensor:
    weights = model.firing(x, normalize=layout.is_average).cpu().double()
    if layout.is_average:
        weights = weights / weights[:, layout.concluding].sum(1, keepdim=True)
    entries = weights[:, layout.rules] * layout.scale
    if max(layout.features) >= 0:
        entries *= _features(model, x)[:, layout.features]
    design = entries.new_zeros(len(x), max(layout.unknowns) + 1)
    return design.index_add_(1, torch.tensor(layout.unknowns), entries)


def _centring(model: Mamdani, layout: _Layout) -> Tensor | None:
    if max(layout.features) < 0:
        return None
    middles = [sum(variable.range) / 2 / axis(variable)[1] for variable in model.runtime.system.inputs]
    centring = torch.eye(max(layout.unknowns) + 1, dtype=torch.float64)
    for unknown, feature in set(zip(layout.unknowns, layout.features, strict=True)):
        if feature >= 0:  # A line's constant follows its gains.
            centring[unknown - feature + len(middles), unknown] = -middles[feature]
    return centring


@torch.no_grad()
def linear_form(model: Mamdani, x: Tensor, free: Tensor | None = None) -> LinearForm | None:
    """How the outputs for ``x`` ``(rows, inputs)`` change with the conclusions, or ``None`` if none does so linearly.

    ``free`` says which of ``model.vectors.outputs`` may change. A ``lock`` and a ``floor`` are left out of account.
    """
    if any(output.is_categorical for output in model.runtime.system.outputs):
        return None
    blocks = []
    for layout, members in _layouts(model, free).items():
        columns, places = zip(*members, strict=True)
        design = _design(model, layout, x)
        blocks.append(Block(list(columns), torch.tensor(places), design, layout.span, _centring(model, layout)))
    return blocks or None


def _errors(model: Mamdani, x: Tensor, y: Tensor) -> Tensor:
    return y.cpu().double() - model(x).cpu().double()


@torch.no_grad()
def fit_conclusions(
    model: Mamdani,
    x: Tensor,
    y: Tensor,
    *,
    ridge: float = 1e-6,
    free: Tensor | None = None,
    distributed: bool = False,
) -> bool:
    """Solve for the conclusions that fit ``y`` best, in place. Returns whether any output is linear in its own.

    For each output it minimises ``mean (error / span)² + ridge × Σ change²``, with the changes in about lengths of the
    range. So a conclusion that the rows say little about stays where it is.

    Args:
        model: Any model.
        x: Its inputs, ``(rows, inputs)``.
        y: The targets, ``(rows, outputs)``. A row counts where its targets and the model's results are finite.
        ridge: See above.
        free: Which of ``model.vectors.outputs`` may change. By default all.
        distributed: Whether each rank of ``torch.distributed`` holds some of the rows.
    """
    check_tensors(x=x, y=y)
    x = x.reshape(-1, model.in_features).to(model.device)
    blocks = linear_form(model, x[:1], free)
    if blocks is None:
        return False
    if not ridge > 0:
        raise FuzzyError(f"ridge must be above 0, not {ridge}.")
    y = target_columns(y, len(x), model.out_features)
    # For each block, [design, errors]ᵀ @ [design, errors] as far as the normal equations need it.
    sums = [b.design.new_zeros(b.design.shape[1], b.design.shape[1] + len(b.columns)) for b in blocks]
    size = max(1, _NUMBERS_AT_ONCE // (len(model.active) + sum(map(len, sums))))
    for rows, targets in zip(x.split(size), y.split(size), strict=True):
        errors = _errors(model, rows, targets)
        for block, products in zip(linear_form(model, rows, free) or (), sums, strict=True):
            design = block.design if block.centring is None else block.design @ block.centring
            both = torch.cat([design, errors[:, block.columns]], 1) / block.span
            both = both[both.isfinite().all(1)]
            products.addmm_(both[:, : len(products)].T, both)
    count = total(torch.tensor(len(x)), distributed).clamp_min(1)
    vectors = model.vectors.detached()
    assert vectors.outputs is not None
    solved = vectors.outputs.cpu().double()
    for block, products in zip(blocks, sums, strict=True):
        gram, moments = (total(products, distributed) / count).tensor_split([len(products)], 1)
        gram.diagonal().add_(ridge + 1e-14 * gram.diagonal().max())
        changes = torch.linalg.solve(gram, moments)
        solved[block.places] += (changes if block.centring is None else block.centring @ changes).T
    model.assign(vectors._replace(inputs=None, outputs=solved.to(vectors.outputs), weights=None))
    return True
