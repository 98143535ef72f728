"""A system shaped like ``MamdaniLayer``, in as few operations as it can take: three products and a softmax."""

import torch
from torch import Tensor
from torch.nn.functional import hardtanh, linear

from torchfuzzy.functional.norms import safe_log
from torchfuzzy.nn.average import Averages
from torchfuzzy.nn.bank import FAR, TermBank, axis
from torchfuzzy.nn.batches import Bound
from torchfuzzy.nn.decoder import WIDTH_STEPS
from torchfuzzy.nn.gaussians import GaussianProduct
from torchfuzzy.nn.static import Static, floats
from torchfuzzy.spec import System


class GaussianNetwork(Static):
    """Unclamped inputs, Gaussian rules that each conclude every output, and the centre average.

    The batch stays the first axis here, as in the network around it.
    """

    @staticmethod
    def suits(system: System, head: Averages) -> bool:
        """Whether ``head`` gives all outputs, and no input needs clamping, filling or a shift."""
        plain = all(
            not v.clamp and not v.lock and v.default is None and not axis(v)[0] for v in system.inputs + system.outputs
        )
        return plain and head.count == len(system.outputs) and head.is_full and not head.quadratures

    def __init__(
        self, system: System, inputs: TermBank, outputs: TermBank, form: GaussianProduct, head: Averages
    ) -> None:
        self.form, self.head, self.decode_inputs, self.decode_outputs = form, head, inputs.decoder, outputs.decoder
        self.shrink = floats([1 / axis(variable)[1] for variable in system.inputs])
        self.scale = floats([[axis(variable)[1]] for variable in system.outputs])
        self.shape = len(system.inputs), len(system.rules)
        # Where all terms are free and are written at 0, the trainable vectors need no decoding.
        self.precision = None
        if not inputs.decoder.sizes[0] and not inputs.decoder.start.any():
            self.precision = form.numbers(inputs.values(inputs.decoder.start))[1].pow(-2)
        is_free = not any(outputs.decoder.sizes[::2]) and not outputs.decoder.start.any()
        self.is_direct = is_free and head.are_points and all(map(outputs.is_free, outputs.all_keys))

    def bind(self, inputs: Tensor | None, outputs: Tensor | None, weights: Tensor | None) -> Bound:
        dtype, count = self.scale.dtype, self.head.count
        if self.precision is not None and inputs is not None:
            center, steps = self.form.numbers(inputs.to(dtype)).unbind()
            precision = (hardtanh(steps, -WIDTH_STEPS, WIDTH_STEPS) * -2).exp() * self.precision
        else:
            center, sigma = self.form.numbers(self.decode_inputs(inputs)).unbind()
            precision = sigma.pow(-2)
        if self.is_direct and outputs is not None:
            values = self.head.middles(outputs.to(dtype)).view(count, -1) * self.scale
        else:
            values = self.head.matrix(self.decode_outputs(outputs))[:count] * self.scale
        origin, precision, pull, constant = self.form.expanded(center, precision)
        constant = constant if weights is None else constant - 2 * safe_log(weights)
        offset = -origin.view(-1)

        def function(rows: Tensor) -> Tensor:
            x = torch.addcmul(offset, rows, self.shrink).clamp(-FAR, FAR)
            logs = torch.addmm(torch.addmm(constant, x * x, precision), x, pull, beta=-0.5)
            return linear(logs.softmax(1), values)

        return Bound(function, max(*self.shape, count), count)
