"""How strongly to hold a model's numbers where they started, judged from the training rows alone.

Near the present numbers the model is linear, with Jacobian ``J``, and ``H = JᵀJ + ridge``. The evidence (MacKay, 1992)
says how the ridges of two groups of numbers stand to each other. For a group's changes ``w``::

    γ = Σ (1 - ridge × diag H⁻¹)        how many of its numbers the rows determine
    ridge ∝ γ / Σ w²

Their common factor is the one of least leave-one-out error, ``Σ (e / (1 - leverage))²``. The evidence alone takes the
errors for noise, so it holds a model of clean data too tightly, and it overlooks rows that a rule fits all by itself.
"""

import torch
from torch import Tensor

_USUAL_CHANGE = 0.1
"""The size of the changes before the rows have said anything, with the weight of one number."""

_LEAST_RIDGE = 1e-13
_FACTORS = [10 ** (power / 2) for power in range(-6, 5)]
"""Times the ridges that the evidence would choose."""

_DOUBT = 0.03
"""A tenth of the ridge must be 7% better. The Jacobian has seen the rows, so their left-out errors are too small."""

_CLEAN = 0.01
"""The doubt fades where errors are below this share of the range, since there is little noise left to fit."""


def _by_evidence(gram: Tensor, errors: Tensor, changes: Tensor, ridges: Tensor, is_first: Tensor) -> Tensor:
    determined = (1 - ridges * torch.linalg.inv(gram + ridges.diag()).diagonal()).clamp(0.0, 1.0)
    noise = errors.square().sum() / (len(errors) - determined.sum()).clamp_min(1.0)
    ridges = ridges.clone()
    for group in (is_first, ~is_first):
        ridges[group] = noise * (determined[group].sum() + 1) / (changes[group].square().sum() + _USUAL_CHANGE**2)
    return ridges


def choose_ridges(
    jacobian: Tensor, gram: Tensor, errors: Tensor, changes: Tensor, ridges: Tensor, is_first: Tensor
) -> Tensor:
    """Better ``ridges`` ``(numbers,)`` for ``Σ e² + Σ ridge × w²``.

    Args:
        jacobian: ``(numbers, errors)``.
        gram: Its product with its transpose.
        errors: Targets less outputs, scaled so that their squares sum to the mean squared error.
        changes: How far each number has moved.
        ridges: The ones so far.
        is_first: Which numbers make the first group.
    """
    least = _LEAST_RIDGE * (1 + gram.diagonal().max())
    ridges = _by_evidence(gram, errors, changes, ridges, is_first).clamp_min(least)
    # On these axes the problem is diagonal, and the ridges are all 1.
    scales = ridges.rsqrt().unsqueeze(1)
    values, vectors = torch.linalg.eigh(gram * scales * scales.T)
    axes = (vectors * scales).T @ jacobian
    targets = errors + changes @ jacobian  # What the changes from the start have to explain.
    shrinkage = (values.clamp_min(0.0) + values.new_tensor(_FACTORS).unsqueeze(1)).reciprocal()  # (factors, numbers)
    residuals = targets - (shrinkage * (axes @ targets)) @ axes
    leverages = shrinkage @ axes.square_()
    left_out = (residuals / (1 - leverages).clamp_min(1e-6)).square().sum(1)
    doubt = _DOUBT * (errors.square().sum() / _CLEAN**2).clamp_max(1.0)
    left_out *= values.new_tensor(_FACTORS).clamp_max(1.0) ** -doubt
    return (ridges * _FACTORS[int(left_out.argmin())]).clamp_min(least)
