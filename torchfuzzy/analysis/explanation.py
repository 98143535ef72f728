"""Splits each prediction among the rules."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from torchfuzzy.analysis.model import Model, chunks
from torchfuzzy.data import encoding
from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.inference.tracing import on_device
from torchfuzzy.spec import System, Variable
from torchfuzzy.spec.printing import rule_text

NO_RULE = "(no rule)"
ADDITIVE_DEFUZZIFIERS = ("center_average", "softmax")
_PATH_NODES = 48


def _chosen_output(system: System, name: str | None) -> Variable:
    outputs = {variable.name: variable for variable in system.outputs}
    if name is None and len(outputs) > 1:
        raise FuzzyError(f"The model has several outputs. Pass output= with one of: {', '.join(outputs)}.")
    name = system.outputs[0].name if name is None else name
    check_choice("output", name, tuple(outputs))
    if (defuzzifier := system.method(outputs[name]).defuzzifier) not in ADDITIVE_DEFUZZIFIERS:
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
    """Integrates the probability's gradient while the rules with conditions grow together from no strength.

    With class scores ``s(t) = start + t * change`` and ``p = softmax(s)``, all ``(rows, classes)``, rule ``r`` gets
    ``strengths[r] * integral(dp[wanted]/ds . votes[r], t = 0..1)``. The parts are ``(rows, rules)``.
    """
    start = (strengths * always) @ votes
    change = (strengths * ~always) @ votes
    chosen = torch.zeros_like(start).scatter(1, wanted, 1.0)
    gradient = torch.zeros_like(start)
    for node, weight in zip(*np.polynomial.legendre.leggauss(_PATH_NODES), strict=True):
        probabilities = (start + change * float(node + 1) / 2).softmax(1)
        gradient += float(weight) / 2 * probabilities.gather(1, wanted) * (chosen - probabilities)
    parts = strengths * ~always * (gradient @ votes.T)
    before = start.softmax(1).gather(1, wanted)
    after = (start + change).softmax(1).gather(1, wanted)
    # The quadrature's small error goes to the rules in proportion, which makes the sum exact.
    size = parts.abs().sum(1, keepdim=True)
    parts += (after - before - parts.sum(1, keepdim=True)) * (parts.abs() / size.where(size > 0, 1))
    if always.any():
        return parts + before * always / always.sum(), torch.zeros_like(before[:, 0])
    return parts, before[:, 0]


def explain(model: Model, table: Any, name: str | None, label: Any, *, scores: bool) -> pd.DataFrame:
    """See :meth:`torchfuzzy.Mamdani.explain`."""
    system = model.system
    frame = encoding.read(system.inputs, table)
    output = _chosen_output(system, name)
    if not output.is_categorical and (label is not None or scores):
        raise FuzzyError(f"label and scores are for classes, and {output.name!r} is a number.")
    if label is not None:
        check_choice("class", encoding.label(label), tuple(output.terms))
    votes = _votes(system, output)
    counts = votes.ne(0).any(1)
    always = counts & torch.tensor([not rule.conditions for rule in system.rules], dtype=torch.bool)
    result = np.empty((len(frame), len(votes) + 1))
    uncovered = np.empty(len(frame), dtype=bool)
    for rows in chunks(len(frame), max(frame.shape[1], *votes.shape)):
        with torch.no_grad():
            x = on_device(encoding.encode(system.inputs, frame.iloc[rows]), model.device)
            strengths = model.firing(x, normalize=not output.is_categorical).cpu().double()
        if output.is_categorical:
            wanted = (strengths @ votes).argmax(1, keepdim=True)
            if label is not None:
                wanted.fill_(list(output.terms).index(encoding.label(label)))
            if scores:
                parts = strengths * votes.T[wanted[:, 0]]
                rest = strengths.new_zeros(len(x))
            else:
                parts, rest = _probability_parts(strengths, votes, always, wanted)
        else:
            parts, rest = _average_parts(strengths, votes, output)
        result[rows] = torch.column_stack([parts, rest]).numpy() + 0.0
        uncovered[rows] = (strengths[:, counts & ~always] == 0).all(1).numpy()
    explained = pd.DataFrame(result, frame.index, pd.Index([*map(rule_text, system.rules), NO_RULE]), copy=False)
    explained = explained if result[:, -1].any() else explained.iloc[:, :-1]
    return explained.set_index(pd.Index(uncovered, name="only_otherwise"), append=True)
