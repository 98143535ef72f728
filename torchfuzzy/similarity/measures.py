"""The six measures of Li, Qiao, Han and Zeng (2017, DOI 10.11992/tis.201512040), over all pairs of rules."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.functional.norms import fold
from torchfuzzy.functional.numerics import safe_log
from torchfuzzy.inference.chunks import BatchFunction, in_chunks, run
from torchfuzzy.inference.parameters.bank import TermBank
from torchfuzzy.inference.tracing import can_read_values, has_float64
from torchfuzzy.nn import Mamdani
from torchfuzzy.similarity.overlaps import SHIFTS, contours
from torchfuzzy.similarity.sets import Areas, GaussianSets, SampledSets, Sets
from torchfuzzy.spec import Condition, Gaussian, Rule

type Premise = dict[str, Condition]

BY_AREAS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "min": lambda intersection, union: (intersection / union).amin(0),
    "product": lambda intersection, union: fold(torch.mul, intersection / union),
    "geometric_mean": lambda intersection, union: safe_log(intersection / union).mean(0).exp(),
    "area_sum": lambda intersection, union: intersection.sum(0) / union.sum(0),
}
METHODS = (*BY_AREAS, "volume", "volume_root")


def premise_of(rule: Rule) -> Premise | None:
    """A rule's condition on each input, or ``None`` if it is not one set for each input."""
    premise = {condition.variable: condition for condition in rule.conditions}
    hedged = any(condition.hedges for condition in rule.conditions)
    return premise if rule.is_conjunction and not hedged and len(premise) == len(rule.conditions) else None


class Comparison:
    """Premises on the terms of ``bank``, whose trainable vector is ``raw``."""

    def __init__(self, bank: TermBank, raw: Tensor | None, premises: Sequence[Premise], like: Tensor) -> None:
        self.count = len(premises)
        self.dtype = torch.promote_types(like.dtype, torch.float32)
        self.raw = raw
        self.rebuild = partial(Comparison, bank, premises=premises, like=like)
        self.values = bank.decoder.to(torch.float64 if has_float64(like.device) else torch.float32, like.device)(raw)
        columns = {name: [premise.get(name) for premise in premises] for name in bank.variables}
        columns = {name: column for name, column in columns.items() if any(column)}
        closed = {
            name: [c for c in column if c]
            for name, column in columns.items()
            if all(c and c.is_plain and isinstance(bank.term((name, c.term)), Gaussian) for c in column)
        }
        self.names = [*closed, *(name for name in columns if name not in closed)]
        self.sets: list[Sets] = [GaussianSets(bank, self.values, list(closed.values()))] if closed else []
        self.sets += [SampledSets(bank, self.values, columns[name]) for name in self.names[len(closed) :]]
        self.width = max([len(self.names), *(sets.width for sets in self.sets)])

    @classmethod
    def of(cls, model: Mamdani) -> Comparison:
        """The model's active rules."""
        model.runtime.system.check_unchained("Similarity")
        premises = []
        for index in model.active.nonzero()[:, 0].tolist():
            premise = premise_of(model.runtime.system.rules[index])
            if premise is None:
                raise FuzzyError(
                    f"Similarity is defined for rules that join one unhedged condition for each input by 'and', "
                    "but not for "
                    f"'{model.all_rules[index]}'. Split that rule, or mask it through model.active."
                )
            premises.append(premise)
        like = torch.empty(0, dtype=model.dtype, device=model.device)
        return cls(model.runtime.inputs, model.vectors.inputs, premises, like)

    def areas(self, i: Tensor, j: Tensor) -> Areas:
        """The areas on every input, in the order of ``names``."""
        intersection, first, second = map(torch.cat, zip(*(sets.areas(i, j) for sets in self.sets), strict=True))
        return intersection.clamp_min(0), first, second

    def _log_volume(self, i: Tensor, j: Tensor, nodes: int) -> Tensor:
        """log(∫min / ∫max) of the rules' product sets.

        ∫min is a contour integral of ∏ φ, so it costs one transform for each input. It is taken near the saddle
        point, which keeps its error relative, and held between bounds that are exact for nested rules.
        """
        intersection, first, second = self.areas(i, j)
        smallest = 1e-280 if intersection.dtype == torch.float64 else 1e-30
        meet = (intersection > smallest).all(0).nonzero()[:, 0]
        result = intersection.new_full(i.shape, -torch.inf)
        i, j = i[meet], j[meet]
        least, first, second = (part[:, meet].log().sum(0) for part in (intersection, first, second))
        common = least
        if len(self.names) > 1 and len(meet):
            shifts = intersection.new_tensor(SHIFTS)
            t, real, imaginary = intersection.new_tensor(contours(nodes), dtype=self.dtype).transpose(1, 2).contiguous()
            heights = torch.stack([sets.log_transform(i, j, shifts) for sets in self.sets]).sum(0)
            shift = (heights.detach() - (shifts * (1 - shifts)).log()[:, None]).min(0).indices
            parts = zip(*(sets.along_contour(i, j, shift, shifts, t) for sets in self.sets), strict=True)
            modulus, phase = (sum(others, part) for part, *others in parts)
            real, imaginary = (part.gather(1, shift.expand(nodes, -1)) for part in (real, imaginary))
            integral = (modulus.clamp_min(-60).exp() * (real * phase.cos() - imaginary * phase.sin())).sum(0)
            common = heights.gather(0, shift[None])[0] + integral.clamp(1e-30, 1).log()
            common = torch.minimum(torch.maximum(common, least), torch.minimum(first, second))
        larger = torch.maximum(first, second).detach()
        union = (first - larger).exp() + (second - larger).exp() - (common - larger).exp()
        return result.index_copy(0, meet, common - larger - union.log())

    def _measure_chunk(self, measure: Callable[..., Tensor], pairs: Tensor) -> Tensor:
        i, j = pairs.T.contiguous()
        return measure(self, i, j).T.to(self.dtype)

    def map_pairs(self, pairs: Tensor, measure: Callable[..., Tensor], width: int, columns: int) -> Tensor:
        """``measure(comparison, i, j)`` for ``(count, 2)`` pairs of rules, in chunks."""
        build = partial(self._function, measure, width, columns)
        if not can_read_values([self.raw]):
            return in_chunks(build(self.raw), pairs)
        return run(build(self.raw), build, [self.raw], pairs, self.dtype)

    def _function(self, measure: Callable[..., Tensor], width: int, columns: int, raw: Tensor | None) -> BatchFunction:
        comparison = self if raw is self.raw else self.rebuild(raw)
        return BatchFunction(partial(comparison._measure_chunk, measure), width, columns)

    def matrix(self, method: str) -> Tensor:
        """The similarity of every pair."""
        check_choice("similarity method", method, METHODS)
        if self.count < 2 or not self.sets:
            return self.values.new_ones(self.count, self.count, dtype=self.dtype) + self.values[:0].sum().to(self.dtype)
        nodes = 96 if len(self.names) <= 8 else 48

        def measure(comparison: Comparison, i: Tensor, j: Tensor) -> Tensor:
            if method in BY_AREAS:
                intersection, first, second = comparison.areas(i, j)
                value = BY_AREAS[method](intersection, first + second - intersection)
            else:
                value = (comparison._log_volume(i, j, nodes) / (1 if method == "volume" else len(self.names))).exp()
            return value.clamp(0, 1).unsqueeze(0)

        pairs = torch.triu_indices(self.count, self.count, 1, device=self.values.device)
        values = self.map_pairs(pairs.T, measure, self.width * (16 if method in BY_AREAS else nodes), 1)[:, 0]
        upper = values.new_zeros(self.count, self.count).index_put((pairs[0], pairs[1]), values)
        return upper + upper.T + torch.eye(self.count, dtype=self.dtype, device=values.device)


def rule_similarity(model: Mamdani, method: str = "geometric_mean") -> Tensor:
    """How alike the conditions of each pair of active rules are: ``(rules, rules)``, from 0 to 1, differentiable.

    With S = area(min) / area(max) of the two rules' sets on one input, over n inputs:

    * ``"min"``, ``"product"`` and ``"geometric_mean"`` combine the n values of S.
    * ``"area_sum"`` is Σ area(min) / Σ area(max), each in lengths of its input's range.
    * ``"volume"`` is ∫min(A, B) / ∫max(A, B) of the product sets, and ``"volume_root"`` its n-th root.

    >>> import torchfuzzy as fz
    >>> x = fz.Variable("x", (0, 9), {"a": fz.Triangle(1, 3, 5), "b": fz.Triangle(3, 5, 7)})
    >>> y = fz.Variable("y", (0, 1), {"c": fz.Triangle(0, 0, 1)})
    >>> rule_similarity(fz.Mamdani([x], [y], ["if x is a then y is c", "if x is b then y is c"])).detach() * 7
    tensor([[7., 1.],
            [1., 7.]])
    """
    return Comparison.of(model).matrix(method)


def overlap_areas(model: Mamdani) -> tuple[Tensor, Tensor]:
    """Area(min) and area(max), ``(rules, rules, inputs)``, in lengths of range, on the inputs that rules name."""
    comparison = Comparison.of(model)
    count = comparison.count
    names = comparison.names
    order = [names.index(name) for name in model.input_names if name in names]

    def measure(comparison: Comparison, i: Tensor, j: Tensor) -> Tensor:
        intersection, first, second = (part[order] for part in comparison.areas(i, j))
        return torch.cat([intersection, first + second - intersection])

    pairs = torch.cartesian_prod(*[torch.arange(count, device=model.device)] * 2)
    areas = pairs.new_empty(len(pairs), 0, dtype=comparison.dtype)
    if names:
        areas = comparison.map_pairs(pairs, measure, 16 * comparison.width, 2 * len(names))
    intersection, union = areas.view(count, count, 2, len(names)).unbind(2)
    return intersection, union
