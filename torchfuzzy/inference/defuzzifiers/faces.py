"""The centroid of curved terms under min implication, by the lookups in ``lookup``."""

import torch
from torch import Tensor
from torch.nn.functional import threshold

from torchfuzzy.inference.constants import ConstantTables, RowIndex
from torchfuzzy.inference.defuzzifiers.base import Output, Prepared
from torchfuzzy.inference.defuzzifiers.lookup import FaceSearch, FaceTable
from torchfuzzy.inference.defuzzifiers.quadrature import Quadrature, Samples
from torchfuzzy.inference.defuzzifiers.sampled import OutputSet, Sampled

MAX_FACE_TERMS = 24
_MAX_TABULATED_FACES = 400

_TABLE_COST = 30
_SEARCH_COST = 300
"""What a face costs by its table and by binary search, in operations on one sample."""

_COARSE_ORDER = 6
_STRETCHES = 4
_TAIL = 1e-5


def _lookup(samples: Samples, terms: Tensor | None, *, is_exact: bool) -> FaceSearch | FaceTable:
    search = FaceSearch(samples, terms)
    return search if is_exact or len(search.members) > _MAX_TABULATED_FACES else FaceTable(search, samples.curves)


class Faces(Sampled):
    """Max or sum aggregation. An output with a resolution so low that its output set is cheaper takes that."""

    name = "faces"

    def prepare_on_host(self, values: Tensor) -> Prepared:
        samples = self.distinct_sets(self.quadrature(values, skip_empty=True))
        has_resolution = bool(self.variables[0].resolution)
        is_exact = torch.is_grad_enabled() or (has_resolution and values.dtype == torch.float64)
        if self.method.aggregation == "sum":
            lookup = _lookup(samples, self.sets.index, is_exact=is_exact)
        else:
            lookup = _lookup(samples._replace(curves=self.sets(samples.curves)), None, is_exact=is_exact)
        cost = lookup.width + lookup.face_count * (_SEARCH_COST if is_exact else _TABLE_COST)
        if has_resolution and cost > 2 * len(self.groups) * len(samples.nodes):
            return super().prepare_on_host(values)
        return Prepared(lookup, lookup.width)


class _Corrected(ConstantTables):
    def __init__(self, form: Sampled, few: Samples, many: Samples) -> None:
        few = few._replace(curves=threshold(few.curves, _TAIL, 0.0))
        self.stretches = []
        for nodes in torch.arange(len(few.nodes)).chunk(_STRETCHES):
            curves = form.sets(few.curves[:, nodes])
            reaching = RowIndex(curves.any(1).nonzero()[:, 0] if curves.any() else [0])
            own = Samples(reaching(curves), few.measure[:, nodes], few.nodes[nodes])
            self.stretches.append((reaching, OutputSet(form.method, own, can_read_values=True)))
        self.coarse_sum = _lookup(few, form.sets.index, is_exact=torch.is_grad_enabled())
        self.fine_sum = _lookup(many, form.sets.index, is_exact=torch.is_grad_enabled())
        widths = [output_set.width for _, output_set in self.stretches]
        self.width = max(self.fine_sum.width, sum(widths) if torch.is_grad_enabled() else max(widths))

    def __call__(self, w: Tensor) -> Tensor:
        coarse = torch.stack([output_set(reaching(w)) for reaching, output_set in self.stretches]).sum(0)
        coarse_sum = self.coarse_sum(w)
        least = torch.finfo(w.dtype).tiny ** 0.5
        damping = coarse[:1].clamp_min(least) / coarse_sum[:1].clamp_min(least)
        return torch.addcmul(coarse, damping, self.fine_sum(w) - coarse_sum)


class CorrectedSamples(Sampled):
    """An s-norm near the sum: ``coarse + damping × (fine sum - coarse sum)``, from few nodes and no tails.

    The plain sum has the same corners, and a lookup gives it at many nodes. Its error at the few is taken away,
    scaled down as far as the s-norm damps the sum.
    """

    name = "corrected samples"

    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self.coarse = Quadrature(output, _COARSE_ORDER)

    def prepare_on_host(self, values: Tensor) -> Prepared:
        few = self.distinct_sets(self.coarse(values, skip_empty=True))
        many = self.distinct_sets(self.quadrature(values, skip_empty=True))
        corrected = _Corrected(self, few, many)
        return Prepared(corrected, corrected.width)
