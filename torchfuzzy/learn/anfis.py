"""Jang's ANFIS (1993): a first-order Sugeno system, started from a grid or from clusters, and then tuned."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from numbers import Integral

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.learn.cmeans import cmeans
from torchfuzzy.learn.edit.annealing import Progress
from torchfuzzy.learn.grid.extract import as_targets, output_variables
from torchfuzzy.learn.partition import Partition, even_partition
from torchfuzzy.learn.tuning import tune
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Bell, Clause, Condition, Gaussian, Linear, Rule, Term, Variable
from torchfuzzy.spec.names import ordered_names, rounded_range, value_name

MAX_RULES = 1024
_DEFAULT_TERMS = 2
_DEFAULT_RULES = 6
_SMALL_GRID = 16
_CLUSTERED_ROWS = 8192
_MARGIN = 0.25
"""The rules' lines go on for this share of an input's range beyond its ends."""

type Start = tuple[list[Variable], list[list[Condition]]]
"""The inputs with their terms, and each rule's conditions."""


def _grid_size(partition: Partition) -> int:
    return math.prod(partition.sizes)


def _from_grid(partition: Partition) -> Start:
    """Even bells that cross at a half, and a rule for each combination."""
    if _grid_size(partition) > MAX_RULES:
        raise FuzzyError(
            f"This grid has {_grid_size(partition):,} rules, and the limit is {MAX_RULES:,}. "
            "Use start='clusters', or fewer terms."
        )
    inputs = []
    for axis, row, size in zip(partition.axes, partition.centres.tolist(), partition.sizes, strict=True):
        terms: dict[str, Term] = {}
        if size > 1:
            width = (row[size - 1] - row[0]) / (size - 1) / 2
            terms = {name: Bell(center, width, 2) for name, center in zip(ordered_names(size), row, strict=False)}
        inputs.append(replace(axis, terms=terms))
    choices = [[Condition(variable.name, name) for name in variable.terms] for variable in inputs if variable.terms]
    return inputs, list(map(list, product(*choices)))


def _from_clusters(partition: Partition, x: Tensor, targets: Tensor, rules: int, seed: int) -> Start:
    """A rule on each c-means centre of the inputs and targets, with a Gaussian of its own on each input."""
    rows = torch.randperm(len(x), generator=torch.Generator().manual_seed(seed))[:_CLUSTERED_ROWS]
    low, high = partition.ranges.T.unsqueeze(2)
    points = torch.cat([partition.columns(x[rows]).clamp(low, high), targets[:, rows]]).T.cpu()
    mean = points.mean(0)
    spread = points.std(0, correction=0).where(points.amax(0) > points.amin(0), 1.0)
    # With many inputs, the usual fuzzifier of 2 draws every centre to the mean.
    found = cmeans((points - mean) / spread, min(rules, len(rows)), m=1 + 1 / points.shape[1], seed=seed)
    centres = (mean + spread * found.centres).T.tolist()
    sigmas = (spread * x.shape[1] ** 0.25).tolist()
    inputs = []
    premises: list[list[Condition]] = [[] for _ in found.centres]
    for axis, size, row, sigma in zip(partition.axes, partition.sizes, centres, sigmas, strict=False):
        terms: dict[str, Term] = {}
        for premise, center in zip(premises, row, strict=True) if size > 1 else ():
            name = value_name(center, axis.span, terms)
            terms[name] = Gaussian(center, sigma)
            premise.append(Condition(axis.name, name))
        inputs.append(replace(axis, terms=terms))
    return inputs, premises


def _widened(variable: Variable) -> Variable:
    low, high = variable.range
    return replace(variable, range=rounded_range(low - _MARGIN * variable.span, high + _MARGIN * variable.span))


def _linear_terms(partition: Partition, x: Tensor, targets: Tensor) -> list[Linear]:
    """Each target's ridge regression on the inputs. Tuning holds a rule near it where rows are few."""
    columns = partition.columns(x).clamp(*partition.ranges.T.unsqueeze(2))
    mean = columns.mean(1, keepdim=True)
    spans = partition.ranges.diff()
    scaled = (columns - mean) / spans
    gram = scaled @ scaled.T + 0.01 * torch.eye(len(scaled)).to(scaled)
    gains = torch.linalg.solve(gram, scaled @ (targets - targets.mean(1, keepdim=True)).T) / spans
    constants = targets.mean(1) - (gains * mean).sum(0)
    return [Linear(*row, constant) for row, constant in zip(gains.T.tolist(), constants.tolist(), strict=True)]


def anfis(
    x: Tensor,
    y: Tensor,
    start: str = "auto",
    *,
    terms: int | None = None,
    rules: int | None = None,
    steps: int = 300,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Mamdani:
    """A Sugeno system with linear conclusions, fitted by :func:`tune`. It leaves out constant columns.

    Args:
        x: Inputs, ``(rows, inputs)``.
        y: Targets, ``(rows,)`` or ``(rows, outputs)``.
        start: ``"grid"`` or ``"clusters"``. ``"auto"`` takes the grid if only ``terms`` is given, clusters if only
            ``rules`` is, and otherwise the grid if that has at most 16 rules.
        terms: Bells on each input of the grid, 2 by default.
        rules: The number of clusters, 6 by default.
        steps: The most steps of tuning.
        input_names: The columns' names.
        output_names: The targets' names.
        seed: The seed of the clusters and of any sample of rows.
        progress: Called with the share of the work that is done.
    """
    check_choice("start", start, ("auto", "grid", "clusters"))
    if start == "auto" and (terms is None) != (rules is None):
        start = "clusters" if terms is None else "grid"
    terms = _DEFAULT_TERMS if terms is None else terms
    rules = _DEFAULT_RULES if rules is None else rules
    if not isinstance(rules, Integral) or not 1 <= rules <= MAX_RULES:
        raise FuzzyError(f"rules must be a whole number from 1 to {MAX_RULES:,}, not {rules!r}.")
    partition = even_partition(x, terms, input_names)
    targets = as_targets(y, x)
    varying = [column for column, size in enumerate(partition.sizes) if size > 1] or [0]
    partition = Partition(tuple(partition.axes[column] for column in varying), partition.centres[varying])
    x = x[:, varying]
    if start == "grid" or (start == "auto" and _grid_size(partition) <= _SMALL_GRID):
        inputs, premises = _from_grid(partition)
    else:
        inputs, premises = _from_clusters(partition, x, targets, int(rules), seed)
    names = [f"line {rule + 1}" for rule in range(len(premises))]
    lines = zip(output_variables(targets, output_names), _linear_terms(partition, x, targets), strict=True)
    outputs = [replace(output, terms=dict.fromkeys(names, line)) for output, line in lines]
    written = [
        Rule(Clause("and", tuple(premise)), tuple(Condition(output.name, name) for output in outputs))
        for premise, name in zip(premises, names, strict=True)
    ]
    inputs = list(map(_widened, inputs))
    model = Mamdani(inputs, outputs, written, "product", defuzzifier="center_average", dtype=torch.float64)
    tune(model.to(x.device), x.double(), targets.T, steps=steps, seed=seed, progress=progress)
    return Mamdani.from_system(model.system).to(x.device)
