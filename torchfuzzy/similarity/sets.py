"""The fuzzy set that each rule puts on each input, and the overlaps of pairs of them."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from torchfuzzy.functional.families import family_named
from torchfuzzy.functional.numerics import safe_log
from torchfuzzy.inference.parameters.axes import inner_range
from torchfuzzy.inference.parameters.bank import Key, TermBank, family, shoulders
from torchfuzzy.inference.parameters.groups import TermGroup
from torchfuzzy.similarity import overlaps
from torchfuzzy.spec import Condition

type Areas = tuple[Tensor, Tensor, Tensor]
"""The areas under both sets, under the first and under the second: ``(inputs, pairs)``, in lengths of range."""

_FINITE_AREA = ("Polygon", "Gaussian", "Category")
"""The families that are integrated over the whole line. The others may have no finite area."""

_THINNEST = 1e-6
_MAX_TABLE = 4096


class GaussianSets:
    """The inputs on which every rule has a plain Gaussian. All their integrals have closed forms."""

    def __init__(self, bank: TermBank, values: Tensor, columns: Sequence[Sequence[Condition]]) -> None:
        keys = [(c.variable, c.term) for column in columns for c in column]
        numbers = TermGroup(bank, keys).to(values.dtype, values.device)(values).view(2, len(columns), -1)
        ends = values.new_tensor([inner_range(bank.variables[column[0].variable]) for column in columns])
        self.centers, self.sigmas = numbers / ends.diff()
        self.width = len(columns)

    def _pairs(self, i: Tensor, j: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        i = i.expand(self.width, -1)
        j = j.expand(self.width, -1)
        return self.centers.gather(1, i) - self.centers.gather(1, j), self.sigmas.gather(1, i), self.sigmas.gather(1, j)

    def areas(self, i: Tensor, j: Tensor) -> Areas:
        """The areas for pairs of rules."""
        distance, first, second = self._pairs(i, j)
        intersection = overlaps.gaussian_intersection(distance, first, second)
        return intersection, first * overlaps.ROOT_TWO_PI, second * overlaps.ROOT_TWO_PI

    def log_transform(self, i: Tensor, j: Tensor, shifts: Tensor) -> Tensor:
        """log φ at each of the real ``shifts``: ``(shifts, pairs)``."""
        distance, first, second = (part.unsqueeze(1) for part in self._pairs(i, j))
        return overlaps.gaussian_transform(distance, first, second, shifts[:, None])[0]

    def along_contour(self, i: Tensor, j: Tensor, shift: Tensor, shifts: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
        """Log modulus and phase ``(nodes, pairs)`` of φ(s + it) / φ(s), where ``shift`` picks s and a column of t."""
        distance, first, second = (part.unsqueeze(1) for part in self._pairs(i, j))
        return overlaps.gaussian_transform(
            distance, first, second, shifts[shift], t.gather(1, shift.expand(len(t), -1))
        )


class SampledSets:
    """One input with any conditions, by quadrature that cuts at every corner and crossing.

    ``None`` stands for a rule that leaves the input out. A run or a set is the sum of its terms. Each distinct pair
    of conditions is integrated once.
    """

    def __init__(self, bank: TermBank, values: Tensor, column: Sequence[Condition | None]) -> None:
        distinct = {condition: place for place, condition in enumerate(dict.fromkeys(column))}
        self.of_rule = torch.tensor([distinct[condition] for condition in column], device=values.device)
        some = next(condition for condition in column if condition)
        variable = bank.variables[some.variable]
        low, high = inner_range(variable)
        self.span = high - low
        self.count = len(distinct)
        members = [[(variable.name, name) for name in (c or some).members(variable.terms)] for c in distinct]
        windows = []
        lines = []
        for condition, keys in zip(distinct, members, strict=True):
            terms = [bank.term(key) for key in keys]
            bounded = condition is None or condition.negated or any(family(t) not in _FINITE_AREA for t in terms)
            left = any(shoulders(term, variable)[0] for term in terms)
            right = any(shoulders(term, variable)[-1] for term in terms)
            windows.append([low if bounded or left else -math.inf, high if bounded or right else math.inf])
            lines.append([1, 0] if condition is None else [condition.negated, 1 - 2 * condition.negated])
        self.windows = values.new_tensor(windows).T
        self.lines = values.new_tensor(lines).T
        self.families: list[tuple[Callable[[Tensor, Tensor], Tensor], Tensor, Tensor]] = []
        ranks = range(max(map(len, members)))
        self.has_runs = len(ranks) > 1
        chosen = torch.cat([self._add_terms(bank, values, members, rank) for rank in ranks])
        kinds = {family(bank.term(key)) for keys in members for key in keys}
        self.steps = 1 if kinds <= {"Polygon", "Category"} else 3
        self.breakpoints = chosen.where(self.lines[1] != 0, low).clamp(*self.windows)
        if any(math.isfinite(end) for window in windows for end in window):
            ends = self.windows.where(self.windows.isfinite(), self.breakpoints[:1])
            self.breakpoints = torch.cat([self.breakpoints, ends])
        self._tables: dict[tuple[object, ...], Tensor] = {}
        self.width = 4 if self.count <= 16 and self.steps == 1 else 8 * len(self.breakpoints)

    def _add_terms(self, bank: TermBank, values: Tensor, members: Sequence[Sequence[Key]], rank: int) -> Tensor:
        """Add each set's term at ``rank`` of its run, if it has one. Gives their breakpoints, ``(points, sets)``."""
        keys = [run[min(rank, len(run) - 1)] for run in members]
        counts = torch.tensor([rank < len(run) for run in members], device=values.device)
        kinds = [family(bank.term(key)) for key in keys]
        breakpoints = []
        owners = []
        for kind in dict.fromkeys(kinds):
            own = [key if other == kind else keys[kinds.index(kind)] for key, other in zip(keys, kinds, strict=True)]
            numbers = TermGroup(bank, own).to(values.dtype, values.device)(values)
            if kind == "Category":  # Each category is a box of width 1, so that areas count categories.
                numbers = numbers + values.new_tensor([[0], [1], [0], [1]])
            if kind == "Polygon":  # A spike has no area to compare, so give it a little.
                spread = values.new_tensor([[-1], [1], [-1], [1]]) * (numbers[0] == numbers[1]) * _THINNEST
                numbers = numbers + spread
            owners.append(torch.tensor([other == kind for other in kinds], device=values.device))
            kind = "Polygon" if kind == "Category" else kind
            self.families.append((family_named(kind).membership, numbers, owners[-1] & counts))
            breakpoints.append(numbers if kind == "Polygon" else family_named(kind).landmarks(numbers).flatten(0, -2))
        size = max(map(len, breakpoints))
        padded = torch.stack([part[torch.arange(size).clamp(max=len(part) - 1)] for part in breakpoints])
        return (padded * torch.stack(owners).unsqueeze(1)).sum(0)

    def _at(self, sets: Tensor, y: Tensor) -> Tensor:
        first, *others = (curve(y, numbers[:, None, sets]) * is_own[sets] for curve, numbers, is_own in self.families)
        degree = sum(others, first)
        if self.has_runs:
            degree = degree.clamp_max(1)
        low, high = self.windows[:, sets]
        offset, sign = self.lines[:, sets]
        return (offset + sign * degree) * ((low <= y) & (y <= high))

    def _sampled(self, keys: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Weights and both memberships ``(nodes, pairs)`` for numbered pairs of sets."""
        a, b = keys // self.count, keys % self.count
        cuts = torch.cat([self.breakpoints[:, a], self.breakpoints[:, b]]).sort(0).values
        nodes, weights = overlaps.crossing_nodes(cuts, lambda y: self._at(a, y) - self._at(b, y), self.steps)
        return weights / self.span, self._at(a, nodes), self._at(b, nodes)

    def _keys(self, i: Tensor, j: Tensor) -> Tensor:
        return self.of_rule.index_select(0, i) * self.count + self.of_rule.index_select(0, j)

    def _once_per_key(self, compute: Callable[..., Tensor], keys: Tensor, limit: int, *settings: Tensor) -> Tensor:
        """``compute(keys, *settings)``, once for each distinct key below ``limit``.

        Where rules share few sets, every key is computed at the first call, and later chunks look theirs up.
        """
        if limit > min(_MAX_TABLE, len(self.of_rule) ** 2 // 32):
            distinct, keys = keys.unique(return_inverse=True)
            table = compute(distinct, *settings)
        else:
            name = compute.__name__, torch.is_grad_enabled(), *(setting.shape for setting in settings)
            if name not in self._tables:
                self._tables[name] = compute(torch.arange(limit, device=keys.device), *settings)
            table = self._tables[name]
        return table.gather(1, keys.expand(len(table), -1))

    def _log_ratios(self, keys: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For the nodes under both sets: their pair, log(weight · B), and log(A / B)."""
        weights, first, second = (part.T for part in self._sampled(keys))
        pair, node = (weights * first * second > 0).nonzero().T
        weights, first, second = (part[pair, node].log() for part in (weights, first, second))
        return pair, weights + second, first - second

    def _areas(self, keys: Tensor) -> Tensor:
        weights, a, b = self._sampled(keys)
        return torch.stack([(weights * part).sum(0) for part in (torch.minimum(a, b), a, b)])

    def _log_transforms(self, keys: Tensor, shifts: Tensor) -> Tensor:
        pair, base, ratio = self._log_ratios(keys)
        mass = torch.addcmul(base, shifts[:, None], ratio).exp()
        return safe_log(mass.new_zeros(len(shifts), len(keys)).index_add(1, pair, mass))

    def _contours(self, keys: Tensor, shifts: Tensor, t: Tensor) -> Tensor:
        pair, base, ratio = self._log_ratios(keys // len(shifts))
        shift = (keys % len(shifts))[pair]
        mass = torch.addcmul(base, shifts[shift], ratio).exp()
        mass = (mass / mass.new_zeros(len(keys)).index_add(0, pair, mass)[pair]).to(t.dtype)
        angle = t.gather(1, shift.expand(len(t), -1)) * ratio.to(t.dtype)
        rows = pair.expand(len(t), -1)
        zeros = t.new_zeros(len(t), len(keys))
        real = zeros.scatter_add(1, rows, mass * angle.cos())
        imaginary = zeros.scatter_add(1, rows, mass * angle.sin())
        return torch.cat([(real.square() + imaginary.square()).clamp_min(1e-30).log() / 2, imaginary.atan2(real)])

    def areas(self, i: Tensor, j: Tensor) -> Areas:
        """See :meth:`GaussianSets.areas`."""
        intersection, first, second = self._once_per_key(self._areas, self._keys(i, j), self.count**2).chunk(3)
        return intersection, first, second

    def log_transform(self, i: Tensor, j: Tensor, shifts: Tensor) -> Tensor:
        """See :meth:`GaussianSets.log_transform`."""
        return self._once_per_key(self._log_transforms, self._keys(i, j), self.count**2, shifts)

    def along_contour(self, i: Tensor, j: Tensor, shift: Tensor, shifts: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
        """See :meth:`GaussianSets.along_contour`."""
        keys = self._keys(i, j) * len(shifts) + shift
        limit = self.count**2 * len(shifts)
        modulus, phase = self._once_per_key(self._contours, keys, limit, shifts, t).chunk(2)
        return modulus, phase


type Sets = GaussianSets | SampledSets
