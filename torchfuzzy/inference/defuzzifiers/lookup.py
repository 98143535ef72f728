"""Area and moment of sampled terms under min implication, at a cost that the number of samples does not change.

Under max aggregation the terms cut the plane into *faces*. Each lies under one set of terms, and fills up to the
strongest of them. Under sum aggregation each term is a face. Filled to a level w, a face's area and moment are
``Σ measure × min(sample, w) = offset + slope × w``, where offset and slope change only as w passes a sample.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from torchfuzzy.functional.numerics import is_untracked, least_firing
from torchfuzzy.inference.constants import ConstantTables
from torchfuzzy.inference.defuzzifiers.quadrature import Samples
from torchfuzzy.inference.defuzzifiers.straight.slabs import Strongest

_LEVELS_PER_UNIT = 256
_MAX_RANKED_TERMS = 9
_KEY_BITS = 43


def _layers(curves: np.ndarray) -> tuple[list[list[int]], np.ndarray, np.ndarray, np.ndarray]:
    """Each face's terms; and for each top and bottom of a face at a node: the face, the sample, and the node.

    A bottom counts against its face, which its node says by lying past the last one.
    """
    count, nodes = curves.shape
    order = (-curves).argsort(0)
    samples = (order * nodes + np.arange(nodes)).ravel()
    heights = curves.ravel()[samples]
    tops = np.flatnonzero((heights > np.r_[heights[nodes:], np.zeros(nodes)]) | (np.arange(len(heights)) == 0))
    sets, face = np.unique((1 << order).cumsum(0).ravel()[tops], return_inverse=True)
    members = [[term for term in range(count) if bits >> term & 1] for bits in sets.tolist()]
    raised = tops[tops < len(heights) - nodes]
    return (
        members,
        np.r_[face, face[: len(raised)]],
        samples[np.r_[tops, raised + nodes]],
        np.r_[tops % nodes, raised % nodes + nodes],
    )


def _bits(levels: Tensor) -> Tensor:
    """Whole numbers in the same order as ``levels``, which are not negative."""
    return levels.detach().abs().view(torch.int32 if levels.dtype == torch.float32 else torch.int64)


def _keys(faces: Tensor, levels: Tensor) -> Tensor:
    """Whole numbers that sort by face, and then by level."""
    bits = _bits(levels) if levels.dtype == torch.float32 else _bits(levels) >> (63 - _KEY_BITS)
    return faces * 2**_KEY_BITS + bits


def _on_lines(lines: Tensor, index: Tensor, levels: Tensor) -> Tensor:
    """``offset + slope × level`` ``(2, faces, batch)``, by the ``lines`` ``(4, count)`` at each level's ``index``."""
    slope, offset = lines.gather(1, index.view(1, -1).expand(4, -1)).view(2, 2, *levels.shape).unbind()
    return offset.addcmul_(slope, levels) if is_untracked() else torch.addcmul(offset, slope, levels)


class FaceSearch(ConstantTables):
    """Finds each level's line by binary search. The sums are exact, and gradients reach the samples.

    For sum aggregation, ``terms`` gives the term of each strength. The tables are float64 until they are moved.
    """

    def __init__(self, samples: Samples, terms: Tensor | None) -> None:
        count, nodes = samples.curves.shape
        heights = samples.curves.flatten()
        measure = samples.measure.double()
        self.members = [[term] for term in range(count)]
        source = np.arange(count * nodes)
        face, node = np.divmod(source, nodes)
        self.strongest = None
        if terms is None:
            self.members, face, source, node = _layers(samples.curves.detach().numpy())
            self.strongest = Strongest(self.members)
            terms = torch.arange(len(self.members))
            measure = torch.cat([measure, -measure], 1)
        self.faces = terms.unsqueeze(1)
        self.face_count = len(terms)
        self.width = len(terms) * max(4, *map(len, self.members))
        keys = _keys(torch.from_numpy(face), heights[torch.from_numpy(source)]).numpy()
        order = keys.argsort()
        self.keys = torch.from_numpy(keys[order])
        # Each face's sums get a padded row of their own, so that tiny heights never follow large ones.
        sizes = np.bincount(face, minlength=len(self.members))
        size = int(sizes.max()) + 1
        shifts = np.arange(len(sizes)) * size - (sizes.cumsum() - sizes)
        self.shifts = torch.from_numpy(shifts)
        places = torch.from_numpy(np.arange(len(order)) + 1 + shifts.repeat(sizes))
        measure = measure.gather(1, torch.from_numpy(node[order]).expand(2, -1))
        entries = torch.cat([measure, measure * heights.gather(0, torch.from_numpy(source[order]))])
        padded = entries.new_zeros(4, len(sizes) * size).scatter_(1, places.expand(4, -1), entries)
        passed, offsets = padded.view(2, 2, -1, size).cumsum(3).unbind()
        self.lines = torch.cat([passed[..., -1:] - passed, offsets]).flatten(1)

    def filled(self, faces: Tensor, levels: Tensor) -> Tensor:
        """Area and moment ``(2, faces, batch)`` of ``faces`` ``(faces, 1)``, each filled to its level."""
        ranks = torch.searchsorted(self.keys, _keys(faces, levels), right=True)
        return _on_lines(self.lines, ranks + self.shifts[faces], levels)

    def __call__(self, w: Tensor) -> Tensor:
        return self.filled(self.faces, w if self.strongest is None else self.strongest(w)).sum(1)


class FaceTable(ConstantTables):
    """The same to about 1e-6, by lines between fixed levels, which are even in the root of the octaves below 1.

    A float's bits count octaves far faster than ``log``. With few terms there is one lookup for each term, and not
    for each face: a term fills those of its faces that lie under no stronger term.
    """

    def __init__(self, search: FaceSearch, curves: Tensor) -> None:
        dtype = curves.dtype
        octave = round(1 / torch.finfo(dtype).eps)
        floor = min(0.5, max(least_firing(dtype), float(curves.where(curves > 0, 1.0).min()) / 2))
        steps = torch.arange(int(math.sqrt(1 - math.log2(floor)) * _LEVELS_PER_UNIT) + 2, dtype=torch.float64)
        self.one = _bits(curves.new_ones(()))
        self.unit = curves.new_tensor(_LEVELS_PER_UNIT / octave**0.5)
        levels = (self.one - ((steps / _LEVELS_PER_UNIT) ** 2 * octave).to(self.one.dtype)).view(dtype)
        self.lowest = float(levels[-1]) * 0.999
        faces = torch.arange(len(search.members)).unsqueeze(1)
        filled = search.filled(faces, pad(levels, (0, 1)).expand(len(faces), -1))
        self.strongest = search.strongest
        self.starts = (search.faces * len(levels)).to(dtype)
        self.face_count = search.face_count
        self.width = search.width
        count = len(curves)
        self.is_by_term = self.strongest is not None and count <= _MAX_RANKED_TERMS and 1.5 * count < len(faces)
        if self.is_by_term:
            bits = 1 << torch.arange(count)
            above = torch.tensor([sum(1 << term for term in members) for members in search.members])
            stronger = torch.arange(2**count).unsqueeze(1)
            fills = ((above & bits.view(-1, 1, 1)) > 0) & ((above & stronger) == 0)  # (terms, stronger, faces)
            owned, rows = fills.flatten(0, 1).unique(dim=0, return_inverse=True)
            filled = owned.double() @ filled
            self.starts = (rows * len(levels)).to(dtype)
            self.width = count * max(4, count)
            self.ranks = torch.arange(count, dtype=self.one.dtype).unsqueeze(1)
            self.bits = bits.to(self.one.dtype).view(-1, 1, 1)
            self.firsts = self.ranks * 2**count
        levels = pad(levels, (0, 1)).double()
        slopes = filled.diff() / levels.diff()
        self.lines = torch.cat([slopes, filled[..., 1:] - slopes * levels[1:]]).flatten(1)

    def __call__(self, w: Tensor) -> Tensor:
        if not self.is_by_term and self.strongest is not None:
            w = self.strongest(w)
        octaves = self.one - w.clamp(self.lowest, 1.0).view(self.one.dtype)
        starts = self.starts
        if self.is_by_term:
            strength = (w.view(self.one.dtype) & -16).add_(self.ranks).clamp_min_(self.ranks)  # Last bits break ties.
            stronger = (strength.unsqueeze(1) - strength).clamp_(0, 1).mul_(self.bits).sum(0, dtype=strength.dtype)
            starts = starts.index_select(0, (stronger + self.firsts).flatten()).view_as(w)
        index = (self.unit / octaves.to(w.dtype).rsqrt_()).add_(starts).long()
        return _on_lines(self.lines, index, w).sum(1)
