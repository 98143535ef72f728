"""Keeping a model odd while it is tuned: each of its numbers is tied to its mirror image's."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from torchfuzzy.errors import FuzzyError
from torchfuzzy.inference.parameters.bank import TermBank, numbers_and_roles
from torchfuzzy.learn.tuning.mirrors import TOLERANCE, Mirrors, mirrored_order, refuse
from torchfuzzy.nn import Mamdani, ShortRuleLayer
from torchfuzzy.spec.terms import POINT, SHIFT

type _Tie = tuple[int, int, bool]
"""Two places in a trainable vector, and whether they change by opposite amounts rather than equal ones."""

_PROBES = 256


class Ties:
    """The groups of one trainable vector's entries that change together.

    Entry ``i`` is node ``i`` of a graph, and its negative is node ``size + i``. Joined nodes are equal, so an entry
    that is joined to its own negative, such as the peak of ``zero``, stays 0.
    """

    def __init__(self, size: int, ties: list[_Tie]) -> None:
        edges = []
        for place, other, is_opposite in ties:
            if place < size and other < size:
                edges += [(place, other + size * is_opposite), (place + size, other + size * (not is_opposite))]
            elif place < size:  # Its image is fixed.
                edges.append((place, place + size))
        starts, ends = np.array(edges, dtype=int).reshape(-1, 2).T
        graph = coo_array((np.ones(len(edges)), (starts, ends)), shape=(2 * size, 2 * size))
        self._groups = torch.from_numpy(connected_components(graph, directed=False)[1]).long()

    def _over_groups(self, entries: Tensor, negatives: Tensor, reduction: str) -> tuple[Tensor, ...]:
        nodes = torch.cat([entries, negatives]).detach().cpu().double()
        reduced = torch.zeros_like(nodes).scatter_reduce(0, self._groups, nodes, reduction, include_self=False)
        return reduced[self._groups].chunk(2)

    def nearest(self, vector: Tensor) -> Tensor:
        """The nearest vector that keeps the ties."""
        means, negatives = self._over_groups(vector, -vector, "mean")
        return ((means - negatives) / 2).to(vector)

    def narrowed(self, low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
        """The bounds on each entry that also keep those tied to it within theirs."""
        lows, negatives = self._over_groups(low, -high, "amax")
        return lows.to(low), -negatives.to(high)


def _term_ties(bank: TermBank, mirrors: Mirrors) -> Iterator[_Tie]:
    for key, image in mirrors.pairs:
        if key[0] in bank.variables:
            term = bank.term(key)
            roles = numbers_and_roles(term)[1]
            for slot, other in zip(mirrored_order(term), bank.places(image), strict=True):
                yield bank.places(key)[slot], other, roles[slot] in (POINT, SHIFT)
            for reach, opposite in zip(bank.reaches.get(key, []), bank.reaches.get(image, [])[::-1], strict=False):
                yield bank.place(reach), bank.place(opposite), False


@torch.no_grad()
def _check_results(model: Mamdani) -> None:
    """Refuse a model whose terms and rules are mirrored, but whose results are not."""
    system = model.runtime.system
    shares = torch.rand(_PROBES, len(system.inputs), generator=torch.Generator().manual_seed(0))
    x = (shares - 0.5) * torch.tensor([variable.span for variable in system.inputs])
    sums = (model(x.to(model.device)) + model(-x.to(model.device))).nan_to_num(0.0).abs().cpu()
    for output, column in zip(system.outputs, sums.T, strict=True):
        if output.default:
            refuse(f"the default of {output.name!r} is {output.default:g}. Make it 0.")
        if column.mean() > 1e-3 * output.span:
            refuse(
                f"f(x) + f(-x) reaches {column.max():.3g} for {output.name!r}. Look at its defuzzifier, "
                f"{system.method(output).defuzzifier!r}, and its floor."
            )


class Symmetry:
    """What keeps an odd model odd. Any other model is refused.

    Attributes:
        mirrors: The pairs of terms and of rules.
        ties: Those of the input terms, the output terms and the weights; ``None`` for a vector that the model lacks.
    """

    def __init__(self, model: Mamdani) -> None:
        if isinstance(model, ShortRuleLayer):
            raise FuzzyError("symmetric=True cannot tune a layer of short rules, which learns its inputs' ranges.")
        self.mirrors = Mirrors(model)
        ties = (
            list(_term_ties(model.runtime.inputs, self.mirrors)),
            list(_term_ties(model.runtime.outputs, self.mirrors)),
            [(place, other, False) for place, other in self.mirrors.rules.items()],
        )
        pairs = list(zip(model.vectors, ties, strict=False))
        self.ties = [None if vector is None else Ties(len(vector), own) for vector, own in pairs]
        _check_results(model)
        for vector, own in zip(model.vectors.detached(), self.ties, strict=False):
            if vector is not None and own and (own.nearest(vector) - vector).abs().max() > 10 * TOLERANCE:
                refuse("its terms or weights have moved unevenly since it was built. Call model.compact() first.")

    def hold(self, model: Mamdani) -> None:
        """Move the model's numbers to the nearest that are odd."""
        vectors = model.vectors.detached()
        self.average(list(vectors[:3]))
        model.assign(vectors)

    def average(self, vectors: list[Tensor | None]) -> None:
        """Make the three trainable vectors, or their gradients, keep the ties, in place."""
        for vector, ties in zip(vectors, self.ties, strict=True):
            if vector is not None and ties is not None:
                vector.copy_(ties.nearest(vector))
