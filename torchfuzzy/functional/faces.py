"""Min implication of sampled terms by lookup, at a cost for each row that the number of samples does not change.

Under max aggregation the terms cut the plane into *faces*. Each lies under one set of terms, and fills up to
the strongest of them, so its area and moment are functions of that one level. Under sum aggregation each term
is a face.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from torchfuzzy.functional.memberships import Curve
from torchfuzzy.functional.norms import least_firing
from torchfuzzy.functional.slabs import strongest_of

_LEVELS_PER_UNIT = 256
_KEY_STEP = 1000.0
_MAX_RANKED, _MAX_TABULATED = 9, 400


def _ladder(floor: float, dtype: torch.dtype) -> tuple[Tensor, Callable[[Tensor, Tensor], Tensor]]:
    """Levels from 1 down past ``floor`` and then 0, and a function that adds a strength's step to a row's start.

    The levels are even in the root of the octaves below 1. A float's bits count octaves far faster than ``log``.
    """
    whole, octave = (torch.int32, 2**23) if dtype == torch.float32 else (torch.int64, 2**52)
    one, unit = torch.ones((), dtype=dtype).view(whole), torch.tensor(_LEVELS_PER_UNIT / octave**0.5, dtype=dtype)
    octaves = (torch.arange(int(math.sqrt(1 - math.log2(floor)) * _LEVELS_PER_UNIT) + 2) / _LEVELS_PER_UNIT) ** 2
    levels = (one - (octaves.double() * octave).to(whole)).view(dtype)
    last = float(levels[-1]) * 0.999

    def locate(w: Tensor, starts: Tensor) -> Tensor:
        below = (one - w.clamp(last, 1.0).view(whole)).to(dtype)
        return (unit / below.rsqrt() + starts).long()

    return pad(levels.double(), (0, 1)), locate


def _by_rank(members: list[list[int]], count: int, stride: int, dtype: torch.dtype) -> tuple[Tensor, Curve]:
    """One lookup for each term, and not each face: a term fills its faces that lie under no stronger term.

    This gives the distinct sets of faces as rows of 0 and 1, and a function from strengths to each term's row.
    """
    bits, faces = 1 << torch.arange(count), torch.tensor([sum(1 << term for term in face) for face in members])
    stronger = torch.arange(2**count).unsqueeze(1)
    fills = ((faces & bits.view(-1, 1, 1)) > 0) & ((faces & stronger) == 0)
    owned, rows = fills.flatten(0, 1).unique(dim=0, return_inverse=True)
    rows, first = (rows * stride).to(dtype), (torch.arange(count, dtype=dtype) * 2**count).unsqueeze(1)
    wins_ties, values = torch.ones(count, count, dtype=dtype).triu(1).unsqueeze(2), bits.to(dtype).unsqueeze(0)

    def rows_of(w: Tensor) -> Tensor:
        beats = ((w.unsqueeze(1) - w).sign() + wins_ties).clamp(0, 1)
        sets = (values @ beats.flatten(1)).view_as(w) + first
        return rows.index_select(0, sets.int().flatten()).view_as(w)

    return owned.double(), rows_of


def _layers(curves: np.ndarray) -> tuple[list[list[int]], np.ndarray, np.ndarray, np.ndarray]:
    """Each face's terms; and for each top and bottom of a face at a node: the face, the sample, and the node.

    A bottom counts against its face, which its node says by lying past the last one.
    """
    count, nodes = curves.shape
    order = (-curves).argsort(0)
    samples = (order * nodes + np.arange(nodes)).ravel()
    tops = curves.ravel()[samples]
    real = np.flatnonzero((tops > np.r_[tops[nodes:], np.zeros(nodes)]) | (np.arange(len(tops)) == 0))
    sets, face = np.unique((1 << order).cumsum(0).ravel()[real], return_inverse=True)
    members = [[term for term in range(count) if bits >> term & 1] for bits in sets.tolist()]
    lower = real[real < len(tops) - nodes]
    return (
        members,
        np.r_[face, face[: len(lower)]],
        samples[np.r_[real, lower + nodes]],
        np.r_[real % nodes, lower % nodes + nodes],
    )


class Faces:
    """The faces of terms sampled as ``curves`` ``(terms, nodes)``, with weights ``measure`` ``(2, nodes)``.

    Under sum aggregation, ``terms`` gives the term of each strength. Finding the faces reads the samples'
    values, so this form cannot be traced.
    """

    def __init__(self, curves: Tensor, measure: Tensor, terms: Tensor | None) -> None:
        count, nodes = curves.shape
        self.count, self.is_max = count, terms is None
        self.dtype, self.members = curves.dtype, [[term] for term in range(count)]
        self.strongest: Curve = lambda w: w
        heights, measure = curves.double().flatten(), measure.double()
        plain, source = heights.detach().numpy(), np.arange(count * nodes)
        face, node = np.divmod(source, nodes)
        if terms is None:
            self.members, face, source, node = _layers(plain.reshape(count, nodes))
            self.strongest, terms = strongest_of(self.members), torch.arange(len(self.members))
            measure = torch.cat([measure, -measure], 1)
        self.faces, self.width = terms, len(terms) * max(4, *map(len, self.members))
        self.lowest = float(np.min(plain, initial=1.0, where=plain > 0))
        keys = self._key(torch.from_numpy(face), torch.from_numpy(plain[source])).numpy()
        order = keys.argsort()
        sizes = np.bincount(face, minlength=len(self.members))
        ends, size = sizes.cumsum(), int(sizes.max()) + 1
        # The sums below a level have a padded row for each face, so that tiny heights never follow large ones.
        shifts = np.arange(len(sizes)) * size - (ends - sizes)
        self.keys, self.ends, self.shifts = map(torch.from_numpy, (keys[order], ends, shifts))
        places = torch.from_numpy(np.arange(len(order)) + 1 + shifts.repeat(sizes))
        measure = measure.gather(1, torch.from_numpy(node[order]).expand(2, -1))
        self.running = pad(measure, (1, 0)).cumsum(1)
        masses = measure * heights.gather(0, torch.from_numpy(source[order]))
        self.below = masses.new_zeros(2, len(sizes) * size).scatter_(1, places.expand(2, -1), masses)
        self.below = self.below.view(2, -1, size).cumsum(2).flatten(1)

    @staticmethod
    def _key(face: Tensor, level: Tensor) -> Tensor:
        return face * _KEY_STEP + level.detach().log().clamp_min(1 - _KEY_STEP)

    def _filled(self, faces: Tensor, levels: Tensor) -> Tensor:
        """Area and moment ``(2, faces, batch)`` of each face, filled to its level."""
        faces = faces.unsqueeze(1)
        rank = torch.searchsorted(self.keys, self._key(faces, levels), right=True)

        def at(sums: Tensor, places: Tensor) -> Tensor:
            return sums.gather(1, places.view(1, -1).expand(2, -1)).view(2, *places.shape)

        above = at(self.running, self.ends[faces]) - at(self.running, rank)
        return torch.addcmul(at(self.below, rank + self.shifts[faces]), above, levels)

    def exact(self, w: Tensor) -> Tensor:
        """The sums over the nodes, by binary search. Gradients reach the samples."""
        return self._filled(self.faces, self.strongest(w).double()).sum(1).to(self.dtype)

    def tabulated(self) -> Curve:
        """The same to about 1e-6, by straight lines between levels, unless their table would be too large."""
        if len(self.members) > _MAX_TABULATED:
            return self.exact
        levels, locate = _ladder(min(0.5, max(least_firing(self.dtype), self.lowest / 2)), self.dtype)
        every = torch.arange(len(self.members))
        filled, strongest = self._filled(every, levels.expand(len(every), -1)), self.strongest
        starts = (self.faces * (len(levels) - 1)).unsqueeze(1).to(self.dtype)
        rows_of = None
        if self.count <= _MAX_RANKED and 1.5 * self.count < len(self.faces) and self.is_max:
            owned, rows_of = _by_rank(self.members, self.count, len(levels) - 1, self.dtype)
            filled = owned @ filled
        slopes = filled.diff() / levels.diff()
        table = torch.cat([slopes, filled[..., 1:] - slopes * levels[1:]]).flatten(1).to(self.dtype)

        def integrals(w: Tensor) -> Tensor:
            rows, w = (starts, strongest(w)) if rows_of is None else (rows_of(w), w)
            slope, offset = table.gather(1, locate(w, rows).view(1, -1).expand(4, -1)).view(2, 2, *w.shape)
            return torch.addcmul(offset, slope, w).sum(1)

        return integrals
