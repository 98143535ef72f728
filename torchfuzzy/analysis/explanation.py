"""Splits each prediction among the rules, or among the inputs."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from torchfuzzy.analysis.model import Model, chunks
from torchfuzzy.data import encoding
from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.inference.parameters.axes import InputScaler
from torchfuzzy.inference.tracing import on_device
from torchfuzzy.spec import Factor, Linear, System, Variable
from torchfuzzy.spec.printing import rule_text

NO_RULE = "(no rule)"
START = "(start)"
FLOOR = "(floor)"
ADDITIVE_DEFUZZIFIERS = ("additive", "center_average", "softmax")
_PATH_NODES = 48


def _chosen_output(system: System, name: str | None) -> Variable:
    outputs = {variable.name: variable for variable in system.outputs}
    if name is None and len(outputs) > 1:
        raise FuzzyError(f"The model has several outputs. Pass output= with one of: {', '.join(outputs)}.")
    name = system.outputs[0].name if name is None else name
    check_choice("output", name, tuple(outputs))
    if (defuzzifier := system.method(outputs[name]).defuzzifier) not in ADDITIVE_DEFUZZIFIERS:
        raise FuzzyError(
            f"explain needs defuzzifier 'additive', 'center_average' or 'softmax', and {name!r} has {defuzzifier!r}. "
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


def _term_values(system: System, output: Variable, x: Tensor) -> Tensor:
    """Each term's value: ``(terms,)``, or ``(rows, terms)`` if some are linear in the inputs ``x``."""
    middles = x.new_tensor([term.middle for term in output.terms.values()])
    if not any(isinstance(term, Linear) for term in output.terms.values()):
        return middles
    level = (0.0,) * len(system.inputs)
    gains = x.new_tensor([term.numbers[:-1] if isinstance(term, Linear) else level for term in output.terms.values()])
    scaler = InputScaler(system.inputs)
    inner, _ = scaler(x)
    return middles + (gains @ (inner * scaler.scale + scaler.origin)).T


def _average_parts(strengths: Tensor, votes: Tensor, term_values: Tensor, output: Variable) -> tuple[Tensor, Tensor]:
    """Each rule's share times its value, and the rest: the default where no rule fires, or what a lock cuts off."""
    values = term_values @ votes.T
    total = strengths @ votes.sum(1)
    parts = strengths * values / total.where(total != 0, 1).unsqueeze(1)
    rest = torch.zeros_like(total).masked_fill(total == 0, np.nan if output.default is None else output.default)
    if output.lock:
        value = parts.sum(1) + rest
        rest = rest + (value.clamp(*output.range) - value)
    return parts, rest


def _effect_parts(strengths: Tensor, votes: Tensor, always: Tensor, output: Variable) -> tuple[Tensor, Tensor]:
    """Each rule's effect times its firing ``(rows, rules)``, and what the floor adds ``(rows,)``.

    Factors take the base ``b`` to ``b exp(S)``, where ``S`` sums ``s[r] = firing[r] ln(factor[r])``. Rule ``r`` gets
    ``s[r] b (exp(S) - 1) / S``, its Aumann-Shapley value, which has the sign of ``s[r]``.
    """
    values = votes.new_tensor([term.middle for term in output.terms.values()])
    if any(isinstance(term, Factor) for term in output.terms.values()):
        logs = strengths * (votes @ values.log())
        base = (logs * always).sum(1, keepdim=True).exp()
        change = (logs * ~always).sum(1, keepdim=True)
        parts = logs * ~always * base * (change.expm1() / change).where(change != 0, 1.0)
        parts += base * always / always.sum().clamp_min(1)
        rest = base[:, 0] * ~always.any()
    else:
        parts = strengths * (votes @ values)
        rest = parts.new_zeros(len(parts))
    if output.floor is not None:
        rest = rest + (output.floor - parts.sum(1) - rest).clamp_min(0).nan_to_num()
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
        # The probability at the start goes to the class's own start, or else to the first.
        own = always & (votes.T[wanted[:, 0]] != 0)
        takers = own.where(own.any(1, keepdim=True), always & (always.cumsum(0) == 1))
        return parts + before * takers / takers.sum(1, keepdim=True), torch.zeros_like(before[:, 0])
    return parts, before[:, 0]


class Splitter:
    """Splits one output among the rules. The arguments are those of :meth:`torchfuzzy.Mamdani.explain`."""

    def __init__(self, model: Model, name: str | None, label: Any, *, scores: bool = False) -> None:
        self.model = model
        self.system = model.system
        self.output = _chosen_output(self.system, name)
        self.scores = scores
        if not self.output.is_categorical and (label is not None or scores):
            raise FuzzyError(f"label and scores are for classes, and {self.output.name!r} is a number.")
        self.label = None if label is None else encoding.label(label)
        if self.label is not None:
            check_choice("class", self.label, tuple(self.output.terms))
        self.votes = _votes(self.system, self.output)
        has_conditions = torch.tensor([bool(rule.conditions) for rule in self.system.rules], dtype=torch.bool)
        self.always = self.votes.ne(0).any(1) & ~has_conditions
        self.conditional = self.votes.ne(0).any(1) & has_conditions

    @torch.no_grad()
    def __call__(self, x: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """The parts ``(rows, rules + 1)``, the last from no rule; and where no rule with conditions fires."""
        averages = self.system.method(self.output).defuzzifier == "center_average"
        strengths = self.model.firing(on_device(x, self.model.device), normalize=averages).cpu().double()
        if self.output.is_categorical:
            parts, rest = self._class_parts(strengths)
        elif averages:
            values = _term_values(self.system, self.output, x.cpu().double())
            parts, rest = _average_parts(strengths, self.votes, values, self.output)
        else:
            parts, rest = _effect_parts(strengths, self.votes, self.always, self.output)
        return torch.column_stack([parts, rest]).numpy() + 0.0, (strengths[:, self.conditional] == 0).all(1).numpy()

    def _class_parts(self, strengths: Tensor) -> tuple[Tensor, Tensor]:
        wanted = (strengths @ self.votes).argmax(1, keepdim=True)
        if self.label is not None:
            wanted.fill_(list(self.output.terms).index(self.label))
        if self.scores:
            return strengths * self.votes.T[wanted[:, 0]], strengths.new_zeros(len(strengths))
        return _probability_parts(strengths, self.votes, self.always, wanted)


def rest_name(output: Variable) -> str:
    """What to call the part of a prediction that comes from no rule."""
    return NO_RULE if output.floor is None else FLOOR


def _input_shares(system: System, output: Variable) -> tuple[np.ndarray, list[str]]:
    """How the rules' parts and the rest are shared out, ``(rules + 1, inputs + 2)``, and the names of the takers."""
    sources = {variable.name: encoding.column_name(variable) for variable in system.inputs if variable.terms}
    places = {column: place for place, column in enumerate(dict.fromkeys(sources.values()), 1)}
    shares = np.zeros((len(system.rules) + 1, len(places) + 2))
    for row, inputs in zip(shares, system.inputs_read(), strict=False):
        named = list({places[sources[name]] for name in inputs}) or [0]
        row[named] = 1 / len(named)
    shares[-1, 0 if output.is_categorical else -1] = 1
    return shares, [START, *places, rest_name(output)]


def explain(model: Model, table: Any, name: str | None, label: Any, *, scores: bool, by: str = "rule") -> pd.DataFrame:
    """See :meth:`torchfuzzy.Mamdani.explain`."""
    check_choice("value of by", by, ("rule", "input"))
    split = Splitter(model, name, label, scores=scores)
    system = split.system
    frame = encoding.read(system, table)
    shares = None
    names = [*map(rule_text, system.rules), rest_name(split.output)]
    if by == "input":
        shares, names = _input_shares(system, split.output)
    result = np.empty((len(frame), len(names)))
    uncovered = np.empty(len(frame), dtype=bool)
    for rows in chunks(len(frame), max(frame.shape[1], *split.votes.shape)):
        parts, uncovered[rows] = split(encoding.encode(system, frame.iloc[rows]))
        result[rows] = parts if shares is None else parts @ shares
    explained = pd.DataFrame(result, frame.index, pd.Index(names), copy=False)
    explained = explained if result[:, -1].any() else explained.iloc[:, :-1]
    return explained.set_index(pd.Index(uncovered, name="only_otherwise"), append=True)
