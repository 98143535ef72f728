"""The c-means and rough-set classifier: cluster each class, name the centres, and reduce the table of names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.learn.checks import check_tensors
from torchfuzzy.learn.cmeans import cmeans
from torchfuzzy.learn.partition import column_variable
from torchfuzzy.learn.rough.decision_table import ANY, DecisionTable, tabulate
from torchfuzzy.learn.rough.held_out import HeldOut
from torchfuzzy.learn.rough.needed import reduce_to_needed
from torchfuzzy.learn.rough.published import reduce_as_published
from torchfuzzy.learn.rough.scoring import MATCH, Rows
from torchfuzzy.nn import Mamdani, memberships
from torchfuzzy.spec import Clause, Condition, Gaussian, Rule, Variable
from torchfuzzy.spec.names import default_names, ordered_names, rounded

MAX_SCORED_ROWS = 2048
MAX_CLUSTERED_ROWS = 1024
PUBLISHED_CLUSTERS = 2
TRIED_CLUSTERS = (2, 3, 5, 8)
_SIZES = {"lowest": "tiny", "highest": "huge"}


def size_terms(variable: Variable, count: int) -> Variable:
    """``variable`` with ``count`` evenly spaced Gaussians, from ``tiny`` through ``medium`` to ``huge``."""
    sigma = variable.span / (count - 1) / np.sqrt(-2 * np.log(MATCH))
    names = [_SIZES.get(name, name.replace("low", "small").replace("high", "large")) for name in ordered_names(count)]
    centres = np.linspace(*variable.range, count).tolist()
    terms = [Gaussian(rounded(centre, variable.span), rounded(sigma, 10 * sigma)) for centre in centres]
    return replace(variable, terms=dict(zip(names, terms, strict=True)))


def class_centres(x: Tensor, y: Tensor, clusters: int = 2, seed: int = 0) -> Tensor:
    """C-means centres ``(classes, features, clusters)`` of each feature within each class, in one batch."""
    ordered = [x[y == label].T.sort(1).values for label in range(int(y.max()) + 1)]
    size = min(MAX_CLUSTERED_ROWS, max(part.shape[1] for part in ordered))
    points, weights = x.new_zeros(2, len(ordered), x.shape[1], size)
    for label, part in enumerate(ordered):
        kept = part[:, torch.linspace(0, part.shape[1] - 1, min(size, part.shape[1])).round().long()]
        points[label, :, : kept.shape[1]] = kept
        weights[label, :, : kept.shape[1]] = 1.0
    found = cmeans(points.unsqueeze(3), clusters, weights=weights, tolerance=1e-4, max_iterations=100, seed=seed)
    return found.centres.squeeze(3).sort(2).values


def _nearest_terms(x: Tensor, y: Tensor, centres: Tensor, inputs: Sequence[Variable]) -> np.ndarray:
    """``(rows, features)``: the best term of the centre that each value is nearest to, among its class's."""
    named = torch.stack([memberships(v, centres[:, f]).argmax(-1) for f, v in enumerate(inputs)], 1)
    values = torch.empty_like(x, dtype=torch.long)
    for label, (own, terms) in enumerate(zip(centres, named, strict=True)):
        borders = ((own[:, 1:] + own[:, :-1]) / 2).contiguous()
        values[y == label] = terms.gather(1, torch.searchsorted(borders, x[y == label].T.contiguous())).T
    return values.numpy()


def _inputs(x: Tensor, y: Tensor, names: Sequence[str], terms: int, universe: str) -> tuple[list[Variable], Tensor]:
    """The variables, and ``x`` with its gaps filled and its far values brought into range."""
    fills = bool(x.isnan().any())
    with np.errstate(over="ignore"):  # a column whose medians overflow is refused by name
        inputs = [
            column_variable(name, column, fills=fills, classes=y.numpy())[0]
            for name, column in zip(names, x.T.numpy(), strict=True)
        ]
    x = x.where(~x.isnan(), x.new_tensor([variable.default or 0.0 for variable in inputs]))
    x = x.clamp(*x.new_tensor([variable.range for variable in inputs]).T)
    whole = min(variable.range[0] for variable in inputs), max(variable.range[1] for variable in inputs)
    return [size_terms(replace(v, range=whole) if universe == "shared" else v, terms) for v in inputs], x


class _Clustering(NamedTuple):
    """What a number of clusters gives. ``values`` are the scored rows' combinations of terms."""

    centres: Tensor
    table: DecisionTable
    values: np.ndarray


@dataclass(frozen=True)
class RoughFit:
    """Each stage of :func:`rough_classifier`.

    Attributes:
        inputs: The variables, with all their terms.
        output: The classes.
        centres: ``(classes, features, clusters)``.
        table: The decision table. Its values are places among each variable's terms.
        reduct: The features that the table needs: for held-out rows, or without ``extend`` to tell its classes apart.
        features: Those of them that the rules name.
        rules: The reduced table.
    """

    inputs: tuple[Variable, ...]
    output: Variable
    centres: Tensor
    table: DecisionTable
    reduct: tuple[int, ...]
    features: tuple[int, ...]
    rules: DecisionTable

    def model(self, table: DecisionTable | None = None) -> Mamdani:
        """The model of ``rules``, or of another table over the same terms."""
        table = self.rules if table is None else table
        scales = [
            [Condition(variable.name, name) for name in variable.terms] for variable in (*self.inputs, self.output)
        ]
        rules = [
            Rule(
                Clause("and", tuple(scales[f][value] for f, value in enumerate(table.values[row]) if value != ANY)),
                (scales[-1][table.decisions[row]],),
            )
            for row in np.argsort(table.decisions, kind="stable")
        ]
        return Mamdani(self.inputs, [self.output], rules, defuzzifier="vote", fallback=MATCH, dtype=torch.float64)


def rough_classifier(
    x: Tensor,
    y: Tensor,
    terms: int = 9,
    clusters: int | None = None,
    *,
    universe: str = "feature",
    reduce: bool = True,
    extend: bool = True,
    input_names: Sequence[str] | None = None,
    output: Variable | None = None,
    seed: int = 0,
) -> RoughFit:
    """Learn rules from ``x`` ``(rows, features)`` and classes ``y``, numbered from 0. Call ``.model()`` on the result.

    Args:
        x: The features.
        y: The classes.
        terms: Gaussian terms for each feature.
        clusters: C-means centres for each feature within each class. By default held-out rows choose 2, 3, 5
            or 8, and without ``extend`` it is 2.
        universe: ``"feature"`` lays the terms over each feature's range, and ``"shared"`` over one range for all.
        reduce: Whether to reduce the decision table.
        extend: Whether to keep what held-out training rows need. ``False`` is the paper's procedure, which keeps
            only what tells the table's classes apart.
        input_names: The features' names.
        output: A categorical variable that names the classes.
        seed: The seed of c-means, and of the sample of rows that scores candidates.
    """
    check_choice("universe", universe, ("feature", "shared"))
    tried = TRIED_CLUSTERS if extend else (PUBLISHED_CLUSTERS,)
    counts = tried if clusters is None else (clusters,)
    for name, count, least in (("terms", terms, 2), ("clusters", counts[0], 1)):
        if not isinstance(count, int | np.integer) or count < least:
            raise FuzzyError(f"{name} must be a whole number of at least {least}, not {count!r}.")
    check_tensors(x=x, y=y)
    x = x.detach().cpu().double()
    y = y.cpu().long()
    if x.dim() != 2 or not x.numel() or y.shape != x.shape[:1] or y.min() < 0 or not y.bincount().all():
        raise FuzzyError("x must be (rows, features), and y one class for each row, numbered from 0 with none unused.")
    inputs, x = _inputs(x, y, input_names or default_names("x", x.shape[1]), terms, universe)
    classes = int(y.max()) + 1
    shuffled = torch.randperm(len(x), generator=torch.Generator().manual_seed(seed))
    sample = shuffled[:MAX_SCORED_ROWS]
    degrees = torch.stack([memberships(v, x[sample, f]).T for f, v in enumerate(inputs)])
    rows = Rows(degrees.float().numpy(), y[sample].numpy(), classes)
    # Of equally common combinations the first stay, and a sorted table's first rows are no fair sample.
    order = shuffled.numpy() if extend else np.arange(len(x))

    def clustered(count: int) -> _Clustering:
        centres = class_centres(x, y, count, seed)
        values = _nearest_terms(x, y, centres, inputs)
        return _Clustering(centres, tabulate(values[order], y.numpy()[order]), values[sample.numpy()])

    def credit(clustering: _Clustering) -> float:
        rules = HeldOut.of(clustering.table, rows, clustering.values)
        return rules.credit(rules.scores())

    centres, table, values = max(map(clustered, counts), key=credit)
    if not reduce:
        reduct, rules = table.features, table.without_conflicts()
    elif extend:
        reduct, rules = reduce_to_needed(table, rows, values)
    else:
        reduct, rules = reduce_as_published(table, rows)
    output = output or Variable.categorical("class", map(str, range(classes)))
    return RoughFit(tuple(inputs), output, centres, table, reduct, rules.features, rules)
