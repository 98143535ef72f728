"""A system shaped like ``MamdaniLayer``, in as few operations as it can take: three products and a softmax."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

from torchfuzzy.functional.numerics import safe_log
from torchfuzzy.inference import chunks
from torchfuzzy.inference.chunks import BatchFunction
from torchfuzzy.inference.constants import ConstantTables, RowIndex, floats
from torchfuzzy.inference.defuzzifiers.average import Averages
from torchfuzzy.inference.firing.gaussians import GaussianRules, Quadratic
from torchfuzzy.inference.parameters.axes import FAR, axis
from torchfuzzy.inference.parameters.bank import TermBank
from torchfuzzy.inference.parameters.decoder import WIDTH_STEPS
from torchfuzzy.inference.parameters.vectors import Parameters
from torchfuzzy.inference.tracing import has_tangent, is_traced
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
        self.width = max(rules.width, len(system.outputs))
        # Where all terms are free and are written at 0, the trainable vectors need no decoding.
        start = inputs.decoder.start
        are_all_trained = bool(rules.numbers.index.max() < len(start))
        self.are_terms_direct = are_all_trained and not inputs.decoder.sizes[0] and not start.any()
        self.term_places = RowIndex(rules.numbers.index)
        self.written_log_precision = -2 * rules.numbers(inputs.values(start))[1].log()
        are_points = not any(outputs.decoder.sizes[::2]) and average.are_points
        self.are_centers_direct = (
            are_points and not outputs.decoder.start.any() and not outputs.decoder.fixed[1:].numel()
        )

    def function(self, parameters: Parameters, weights: Tensor | None) -> BatchFunction:
        """The formula on tables that are prepared here, once. Any tracer can follow it."""
        dtype = self.output_scales.dtype
        if self.are_terms_direct and parameters.inputs is not None:
            quadratic, _ = self.tables(self.term_places(parameters.inputs.to(dtype)))
        else:
            center, sigma = self.rules.numbers(self.decode_inputs(parameters.inputs)).unbind()
            quadratic = self.rules.expanded(center, sigma.pow(-2))
        if self.are_centers_direct and parameters.outputs is not None:
            centers = self.average.centers(parameters.outputs.to(dtype))
        else:
            centers = self.average.centers(self.decode_outputs(parameters.outputs))
        log_weights = None if weights is None else safe_log(weights)
        call = partial(self._outputs, quadratic, log_weights, centers * self.output_scales)
        return BatchFunction(call, self.width, len(centers))

    def suits_one_node(self, rows: Tensor, parameters: Parameters) -> bool:
        """Whether this is an eager step of training, on one chunk of rows and on vectors that need no decoding."""
        terms, centers, _, mask = parameters
        if is_traced() or torch.jit.is_tracing() or not torch.is_grad_enabled() or terms is None or centers is None:
            return False
        return (
            self.are_terms_direct
            and self.are_centers_direct
            and (terms.requires_grad or centers.requires_grad)
            and type(rows) is type(mask) is Tensor
            and rows.shape[0] * self.width * rows.element_size() <= chunks.CHUNK_BYTES
            and not any(has_tangent(tensor) for tensor in (rows, *parameters) if tensor is not None)
        )

    def as_one_node(self, rows: Tensor, parameters: Parameters, weights: Tensor | None) -> Tensor:
        """The outputs ``(batch, outputs)`` by :class:`_OneNode`, for a call that :meth:`suits_one_node`."""
        chunks.keep_freed_memory()
        terms, centers, _, _ = parameters
        assert terms is not None
        assert centers is not None
        if terms.dtype != rows.dtype or centers.dtype != rows.dtype:
            terms = terms.to(rows.dtype)
            centers = centers.to(rows.dtype)
        log_weights = None if weights is None else safe_log(weights)
        x = self._on_inner_axes(rows)
        return _OneNode.apply(self, x, self.term_places(terms), self.average.middles(centers), log_weights)

    def tables(self, terms: Tensor) -> tuple[Quadratic, Tensor]:
        """The tables of a flat vector of centres and then ``log_growth``, where ``sigma = written × exp(log_growth)``.

        The second result ``(inputs, rules)`` is true where ``log_growth`` is within its bounds.
        """
        center, log_growth = terms.view(self.rules.numbers.shape).unbind()
        bounded = log_growth.clamp(-WIDTH_STEPS, WIDTH_STEPS)
        precision = self.written_log_precision.sub(bounded, alpha=2).exp_()
        return self.rules.expanded(center, precision), bounded == log_growth

    def _on_inner_axes(self, rows: Tensor) -> Tensor:
        return (rows * self.input_factors).clamp(-FAR, FAR)

    def _outputs(self, quadratic: Quadratic, log_weights: Tensor | None, values: Tensor, rows: Tensor) -> Tensor:
        shares, _, _ = _shares(quadratic, log_weights, self._on_inner_axes(rows))
        return linear(shares, values)


def _shares(quadratic: Quadratic, log_weights: Tensor | None, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each rule's share of the firing ``(batch, rules)``; and ``u = x - origin`` and ``u²`` ``(batch, inputs)``."""
    origin, _, square, linear_part, constant = quadratic
    if log_weights is not None:
        constant = constant.sub(log_weights, alpha=2)
    u = x - origin.t()
    u_squared = u * u
    logs = torch.addmm(torch.addmm(constant, u_squared, square), u, linear_part, beta=-0.5)
    return logs.softmax(1), u, u_squared


class _OneNode(torch.autograd.Function):
    """The network with its backward pass written out. In a small layer, autograd's nodes cost more than the maths.

    With ``p = square`` and ``c = center`` ``(inputs, rules)``, and ``u`` ``(batch, inputs)``, the forward pass is::

        logs = ln weight - ½ Σᵢ p (u - c)²                          (batch, rules)
        y = softmax(logs) @ valuesᵀ                                 (batch, outputs)

    The origin drops out of ``u - c``, and ``∂p/∂log_growth = -2p`` within the bounds. So for ``g = ∂loss/∂y``::

        d = ∂logs = shares × (e - Σᵣ shares × e), e = g @ values    (batch, rules)
        ∂values = gᵀ @ shares                                       (outputs, rules)
        ∂ln weight = m₀ = Σ_batch d                                 (rules,)
        m₁ = uᵀ @ d,  m₂ = (u²)ᵀ @ d                                (inputs, rules)
        ∂c = p Σ_batch d (u - c) = p (m₁ - c m₀)                    (inputs, rules)
        ∂log_growth = p Σ_batch d (u - c)² = p (m₂ - c m₁ - c (m₁ - c m₀))
        ∂u = -Σᵣ d p (u - c) = d @ (p c)ᵀ - u × (d @ pᵀ)            (batch, inputs)
    """

    @staticmethod
    def steps(
        network: GaussianNetwork, x: Tensor, terms: Tensor, centers: Tensor, log_weights: Tensor | None
    ) -> tuple[Tensor, ...]:
        """The forward pass up to its last product: what :meth:`gradients` takes."""
        quadratic, is_in_bounds = network.tables(terms)
        values = centers.view(network.average.shape) * network.output_scales
        shares, u, u_squared = _shares(quadratic, log_weights, x)
        return shares, values, u, u_squared, quadratic.center, quadratic.square, is_in_bounds

    @staticmethod
    def gradients(ctx: Any, g: Tensor, steps: Sequence[Tensor]) -> tuple[Tensor | None, ...]:
        """The gradient of each argument of :meth:`forward` that needs one."""
        shares, values, u, u_squared, c, p, is_in_bounds = steps
        _, needs_x, needs_terms, needs_centers, needs_weights = ctx.needs_input_grad
        of_x = of_terms = of_centers = None
        weighted = g.mm(values) * shares
        d = weighted.addcmul(shares, weighted.sum(1, keepdim=True), value=-1)
        m0 = d.sum(0)
        if needs_x:
            of_x = linear(d, p * c).addcmul(u, linear(d, p), value=-1)
        if needs_terms:
            m1 = u.t().mm(d)
            m2 = u_squared.t().mm(d)
            first_moment = m1.addcmul(c, m0, value=-1)
            second_moment = m2.addcmul(c, m1 + first_moment, value=-1)
            of_terms = torch.cat([first_moment * p, (second_moment * p).mul_(is_in_bounds)]).view(-1)
        if needs_centers:
            of_centers = g.t().mm(shares).mul_(ctx.network.output_scales).view(-1)
        return None, of_x, of_terms, of_centers, m0 if needs_weights else None

    @staticmethod
    def forward(ctx: Any, network: GaussianNetwork, *sources: Any) -> Tensor:
        steps = _OneNode.steps(network, *sources)
        ctx.network = network
        ctx.save_for_backward(*sources, *steps)
        return linear(steps[0], steps[1])

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        x, terms, centers, log_weights, *steps = ctx.saved_tensors
        device = "cpu" if g.is_cpu or g.is_meta else g.device.type
        if not torch.is_grad_enabled() and not torch.is_autocast_enabled(device):
            return _OneNode.gradients(ctx, g, steps)
        # This pass may be differentiated in its turn, and the saved steps have no graph.
        with torch.autocast(device, enabled=False):
            return _OneNode.gradients(ctx, g, _OneNode.steps(ctx.network, x, terms, centers, log_weights))
