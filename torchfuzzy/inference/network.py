"""A system shaped like ``MamdaniLayer``, in as few operations as it can take: three products and a softmax."""

from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import hardtanh, linear

from torchfuzzy.functional.numerics import safe_log
from torchfuzzy.inference.chunks import BatchFunction
from torchfuzzy.inference.constants import ConstantTables, floats
from torchfuzzy.inference.defuzzifiers.average import Averages
from torchfuzzy.inference.firing.gaussians import GaussianRules, Quadratic
from torchfuzzy.inference.parameters.axes import FAR, axis
from torchfuzzy.inference.parameters.bank import TermBank
from torchfuzzy.inference.parameters.decoder import WIDTH_STEPS
from torchfuzzy.inference.parameters.vectors import Parameters
from torchfuzzy.spec import System


def suits_network(system: System, average: Averages) -> bool:
    """Whether ``average`` gives all outputs from centres, and no variable needs clamping, filling or a shift."""
    variables = system.inputs + system.outputs
    is_plain = all(not (v.clamp or v.lock or axis(v)[0]) and v.default is None for v in variables)
    return is_plain and average.variables == system.outputs and average.is_full and not average.quadratures


class GaussianNetwork(ConstantTables):
    """``softmax(ln firing) @ centers``: unclamped inputs, and Gaussian rules that each conclude every output.

    The batch stays the first axis here, as in the network around it.
    """

    def __init__(
        self, system: System, inputs: TermBank, outputs: TermBank, rules: GaussianRules, average: Averages
    ) -> None:
        self.rules = rules
        self.average = average
        self.decode_inputs = inputs.decoder
        self.decode_outputs = outputs.decoder
        self.input_factors = floats([1 / axis(variable)[1] for variable in system.inputs])
        self.output_scales = floats([[axis(variable)[1]] for variable in system.outputs])
        # Where all terms are free and are written at 0, the trainable vectors need no decoding.
        self.written_precision = None
        if not inputs.decoder.sizes[0] and not inputs.decoder.start.any():
            self.written_precision = rules.numbers(inputs.values(inputs.decoder.start))[1].pow(-2)
        are_points = not any(outputs.decoder.sizes[::2]) and average.are_points
        self.are_centers_direct = (
            are_points and not outputs.decoder.start.any() and not outputs.decoder.fixed[1:].numel()
        )

    def function(self, parameters: Parameters, weights: Tensor | None) -> BatchFunction:
        dtype = self.output_scales.dtype
        if self.written_precision is not None and parameters.inputs is not None:
            center, log_growth = self.rules.numbers(parameters.inputs.to(dtype)).unbind()
            precision = (hardtanh(log_growth, -WIDTH_STEPS, WIDTH_STEPS) * -2).exp() * self.written_precision
        else:
            center, sigma = self.rules.numbers(self.decode_inputs(parameters.inputs)).unbind()
            precision = sigma.pow(-2)
        if self.are_centers_direct and parameters.outputs is not None:
            centers = self.average.centers(parameters.outputs.to(dtype))
        else:
            centers = self.average.centers(self.decode_outputs(parameters.outputs))
        quadratic = self.rules.expanded(center, precision)
        constant = quadratic.constant if weights is None else quadratic.constant - 2 * safe_log(weights)
        quadratic = Quadratic(-quadratic.origin.view(-1), quadratic.square, quadratic.linear, constant)
        call = partial(self._outputs, quadratic, centers * self.output_scales)
        return BatchFunction(call, max(self.rules.width, len(centers)), len(centers))

    def _outputs(self, quadratic: Quadratic, centers: Tensor, rows: Tensor) -> Tensor:
        minus_origin, square, linear_part, constant = quadratic
        u = torch.addcmul(minus_origin, rows, self.input_factors).clamp(-FAR, FAR)
        logs = torch.addmm(torch.addmm(constant, u * u, square), u, linear_part, beta=-0.5)
        return linear(logs.softmax(1), centers)
