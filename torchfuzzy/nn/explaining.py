"""Splits each prediction among the rules."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.nn import tables
from torchfuzzy.spec import System, Variable
from torchfuzzy.spec.printing import rule_text

if TYPE_CHECKING:
    from torchfuzzy.nn.mamdani import Mamdani

NO_RULE = "(no rule)"
_PATH_NODES = 48


def _chosen_output(system: System, name: str | None) -> Variable:
    outputs = {variable.name: variable for variable in system.outputs}
    if name is None and len(outputs) > 1:
        raise FuzzyError(f"The model has several outputs. Pass output= with one of: {', '.join(outputs)}.")
    name = system.outputs[0].name if name is None else name
    check_choice("output", name, tuple(outputs))
    if (defuzzifier := system.method(outputs[name]).defuzzifier) not in ("center_average", "softmax"):
        raise FuzzyError(
            f"explain needs defuzzifier 'center_average' or 'softmax', and {name!r} has {defuzzifier!r}. "
            "The model's firing method gives each rule's strength."
        )
    return outputs[name]


def _votes(system: System, output: Variable) -> Tensor:
    """How each rule counts for each term of ``output``, ``(rules, terms)``."""
    places = {name: place for place, name in enumerate(output.terms)}
    votes = np.zeros((len(system.rules), len(places)))
    for row, rule in zip(votes, system.rules, strict=True):
        for conclusion in rule.conclusions:
            if conclusion.variable == output.name:
                row[places[conclusion.term]] += -1 if conclusion.negated else 1
    return torch.from_numpy(votes)


def _average_parts(strengths: Tensor, votes: Tensor, output: Variable) -> tuple[Tensor, Tensor]:
    """Each rule's share times its value, and the rest: the default where no rule fires, or what a lock cuts off."""
    values = votes @ votes.new_tensor([term.middle for term in output.terms.values()])
    total = strengths @ votes.sum(1)
    parts = strengths * values / total.where(total != 0, 1).unsqueeze(1)
    rest = torch.zeros_like(total).masked_fill(total == 0, np.nan if output.default is None else output.default)
    if output.lock:
        value = parts.sum(1) + rest
        rest = rest + (value.clamp(*output.range) - value)
    return parts, rest


def _probability_parts(strengths: Tensor, votes: Tensor, always: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """Integrates the probability's gradient while the rules with conditions grow together from no strength."""
    start, change = (strengths * always) @ votes, (strengths * ~always) @ votes
    chosen, slope = torch.zeros_like(start).scatter(1, wanted, 1.0), torch.zeros_like(start)
    for node, weight in zip(*np.polynomial.legendre.leggauss(_PATH_NODES), strict=True):
        probabilities = (start + change * float(node + 1) / 2).softmax(1)
        slope += float(weight) / 2 * probabilities.gather(1, wanted) * (chosen - probabilities)
    parts = strengths * ~always * (slope @ votes.T)
    before, after = start.softmax(1).gather(1, wanted), (start + change).softmax(1).gather(1, wanted)
    # The quadrature's small error goes to the rules in proportion, which makes the sum exact.
    size = parts.abs().sum(1, keepdim=True)
    parts += (after - before - parts.sum(1, keepdim=True)) * (parts.abs() / size.where(size > 0, 1))
    if always.any():
        return parts + before * always / always.sum(), torch.zeros_like(before[:, 0])
    return parts, before[:, 0]


def explain(model: Mamdani, table: Any, name: str | None, label: Any, *, scores: bool) -> pd.DataFrame:
    """See :meth:`torchfuzzy.Mamdani.explain`."""
    system = model.system
    frame = tables.read(system.inputs, table)
    output = _chosen_output(system, name)
    if not output.is_categorical and (label is not None or scores):
        raise FuzzyError(f"label and scores are for classes, and {output.name!r} is a number.")
    if label is not None:
        check_choice("class", tables.label(label), tuple(output.terms))
    votes = _votes(system, output)
    counts = votes.ne(0).any(1)
    always = counts & torch.tensor([not rule.conditions for rule in system.rules], dtype=torch.bool)
    result, uncovered = np.empty((len(frame), len(votes) + 1)), np.empty(len(frame), dtype=bool)
    size = max(1, tables.CHUNK_NUMBERS // max(frame.shape[1], *votes.shape))
    for start in range(0, len(frame), size):
        rows = slice(start, start + size)
        with torch.no_grad():
            x = tables.encode(system.inputs, frame.iloc[rows]).to(model.device)
            strengths = model.firing(x, normalize=not output.is_categorical).cpu()
        if output.is_categorical:
            wanted = (strengths @ votes).argmax(1, keepdim=True)
            if label is not None:
                wanted.fill_(list(output.terms).index(tables.label(label)))
            if scores:
                parts, rest = strengths * votes.T[wanted[:, 0]], strengths.new_zeros(len(x))
            else:
                parts, rest = _probability_parts(strengths, votes, always, wanted)
        else:
            parts, rest = _average_parts(strengths, votes, output)
        result[rows] = torch.column_stack([parts, rest]).numpy() + 0.0
        uncovered[rows] = (strengths[:, counts & ~always] == 0).all(1).numpy()
    explained = pd.DataFrame(result, frame.index, pd.Index([*map(rule_text, system.rules), NO_RULE]), copy=False)
    explained = explained if result[:, -1].any() else explained.iloc[:, :-1]
    return explained.set_index(pd.Index(uncovered, name="only_otherwise"), append=True)
