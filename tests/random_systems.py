"""Seeded random fuzzy systems as plain data, from which the tests and the benchmarks build each engine's own.

All corners lie on a lattice of 240 steps over ranges chosen so that float32 holds them exactly: every engine
then gets the very same system, whatever its precision.
"""

from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

import numpy as np

import torchfuzzy as fz

STEPS = 240
RANGES = [(0.0, 15.0), (-7.5, 7.5), (-80.0, -20.0), (1.0, 2.875), (100.0, 340.0)]
SHAPES = ("triangle", "trapezoid", "gaussian")


class Term(NamedTuple):
    shape: str
    numbers: tuple[float, ...]  # the corners from left to right, or a Gaussian's centre and sigma


class Variable(NamedTuple):
    name: str
    low: float
    high: float
    terms: dict[str, Term]


class Condition(NamedTuple):
    variable: str
    term: str
    negated: bool = False


class Rule(NamedTuple):
    conditions: tuple[Condition, ...]
    conclusions: tuple[Condition, ...]
    connective: str = "and"
    weight: float = 1.0

    def __str__(self) -> str:
        def join(parts: tuple[Condition, ...], word: str) -> str:
            return f" {word} ".join(f"{name} is {'not ' * negated}{term}" for name, term, negated in parts)

        text = f"if {join(self.conditions, self.connective)} then {join(self.conclusions, 'and')}"
        return text if self.weight == 1 else f"{text} with {self.weight}"


@dataclass(frozen=True)
class System:
    inputs: list[Variable]
    outputs: list[Variable]
    rules: list[Rule] = field(repr=False)
    conjunction: str = "min"
    implication: str = "min"
    aggregation: str = "max"
    defuzzifier: str = "centroid"

    def build(self) -> fz.Mamdani:
        """The system in torchfuzzy, by way of rule text."""
        shapes = {"triangle": fz.Triangle, "trapezoid": fz.Trapezoid, "gaussian": fz.Gaussian}

        def convert(variable: Variable) -> fz.Variable:
            terms = {name: shapes[shape](*numbers) for name, (shape, numbers) in variable.terms.items()}
            return fz.Variable(variable.name, (variable.low, variable.high), terms)

        return fz.Mamdani(
            [convert(variable) for variable in self.inputs],
            [convert(variable) for variable in self.outputs],
            rules="\n".join(map(str, self.rules)),
            conjunction=self.conjunction,
            implication=self.implication,
            aggregation=self.aggregation,
            defuzzifier=self.defuzzifier,
        )

    def sample(self, rows: int, seed: int = 0, margin: float = 0.0) -> np.ndarray:
        """Uniform rows that float32 holds exactly, reaching ``margin`` of each range past its ends."""
        low, high = np.array([(variable.low, variable.high) for variable in self.inputs]).T
        unit = np.random.default_rng(seed).uniform(-margin, 1 + margin, (rows, len(self.inputs)))
        return (low + unit * (high - low)).astype(np.float32).astype(np.float64)


def on_lattice(rng: np.random.Generator, name: str, terms: list[Term]) -> Variable:
    """A variable with a random range, from terms measured in lattice steps."""
    low, high = RANGES[rng.integers(len(RANGES))]
    step = (high - low) / STEPS

    def place(term: Term) -> Term:
        if term.shape == "gaussian":
            return Term(term.shape, (float(low + term.numbers[0] * step), float(term.numbers[1] * step)))
        return Term(term.shape, tuple(float(low + number * step) for number in term.numbers))

    return Variable(name, low, high, {f"t{index}": place(term) for index, term in enumerate(terms)})


def partition(rng: np.random.Generator, count: int, even: bool = True) -> list[Term]:
    """Triangles whose feet are their neighbours' peaks, with a shoulder at each end of the range."""
    peaks = np.linspace(0, STEPS, count).round()
    if not even:
        reach = STEPS // (count - 1) // 3
        peaks[1:-1] += rng.integers(-reach, reach + 1, count - 2)
    points = [peaks[0], *peaks, peaks[-1]]
    return [Term("triangle", tuple(points[index : index + 3])) for index in range(count)]


def scattered(rng: np.random.Generator, count: int, shape: str = "mixed", layout: str = "loose") -> list[Term]:
    """Terms of one shape, or of all in turn. A quarter of the straight edges are vertical.

    Layouts: ``loose`` (spread over the range), ``deep`` (all overlap), ``nested`` (each inside the last) and
    ``overhang`` (the outer terms peak beyond the range).
    """
    index = np.arange(count)
    centres, reaches = {
        "loose": ((index + 0.5) * STEPS / count, rng.uniform(0.6, 1.3, count) * STEPS / count),
        "deep": (np.linspace(90, 150, count), rng.uniform(70, 85, count)),
        "nested": (np.full(count, 100), 95 * 0.65**index),
        "overhang": (np.linspace(-12, STEPS + 12, count), rng.uniform(70, 130, count)),
    }[layout]
    terms = []
    for number, centre, reach in zip(index + rng.integers(3), centres, reaches, strict=True):
        kind = SHAPES[number % 3] if shape == "mixed" else shape
        centre += rng.uniform(-0.1, 0.1) * reach
        if kind == "gaussian":
            numbers = [centre, max(reach / 2, 2)]
        else:
            top = [-0.3, 0.25] if kind == "trapezoid" else [0.0]
            numbers = [centre + reach * offset for offset in (-rng.uniform(0.8, 1), *top, rng.uniform(0.8, 1))]
            left, right = rng.random(2) < 0.25
            if left:
                numbers[1] = numbers[0]
            if right and not (left and kind == "triangle"):
                numbers[-2] = numbers[-1]
        terms.append(Term(kind, tuple(np.round(numbers))))
    return terms


def pick(rng: np.random.Generator, variable: Variable, negated: bool = False) -> Condition:
    return Condition(variable.name, f"t{rng.integers(len(variable.terms))}", negated)


def output(rng: np.random.Generator, name: str, count: int, shape: str, layout: str) -> Variable:
    if layout in ("even", "uneven"):
        return on_lattice(rng, name, partition(rng, count, layout == "even"))
    return on_lattice(rng, name, scattered(rng, count, shape, layout))


def grid(
    sizes: tuple[int, ...],
    seed: int = 0,
    *,
    even: bool = True,
    keep: float = 1.0,
    weights: bool = False,
    outputs: tuple[int, ...] = (7,),
    output_shape: str = "mixed",
    layout: str = "even",
    **operators: str,
) -> System:
    """Partitions of ``sizes`` triangles, with one rule each for a share ``keep`` of their cells.

    ``outputs`` counts each output's terms. Their ``layout`` is an ``even`` or ``uneven`` partition, or one of
    :func:`scattered` with terms of ``output_shape``.
    """
    rng = np.random.default_rng(seed)
    inputs = [on_lattice(rng, f"x{index}", partition(rng, size, even)) for index, size in enumerate(sizes)]
    targets = [output(rng, f"y{index}", count, output_shape, layout) for index, count in enumerate(outputs)]
    cells = list(product(*([Condition(each.name, term) for term in each.terms] for each in inputs)))
    rules = [
        Rule(
            cells[cell],
            tuple(pick(rng, target) for target in targets),
            weight=int(rng.integers(2, 17)) / 16 if weights else 1.0,
        )
        for cell in rng.permutation(len(cells))[: max(1, round(keep * len(cells)))]
    ]
    return System(inputs, targets, rules, **operators)


def near_grid(change: str, seed: int = 0, **options) -> System:
    """A 4 × 3 grid that one ``change`` keeps from being one, to catch a fast form picked wrongly."""
    system = grid((4, 3), seed, **options)
    rng = np.random.default_rng(seed)
    rule = system.rules[0]
    if change in ("moved_input", "moved_output"):
        side = "inputs" if change == "moved_input" else "outputs"
        first, *others = getattr(system, side)
        left, peak, right = first.terms["t1"].numbers
        moved = Term("triangle", (left, peak, right + (first.high - first.low) / STEPS * 8))
        return replace(system, **{side: [first._replace(terms=first.terms | {"t1": moved}), *others]})
    elsewhere = tuple(pick(rng, target) for target in system.outputs)
    added = {
        "or": Rule(rule.conditions, elsewhere, "or"),
        "not": Rule((rule.conditions[0]._replace(negated=True), rule.conditions[1]), elsewhere),
        "duplicate": rule,
        "conflict": Rule(rule.conditions, elsewhere),
        "left_out": Rule(rule.conditions[:1], elsewhere),
        "input_twice": Rule((Condition("x0", "t1"), Condition("x0", "t2")), elsewhere),
    }[change]
    return replace(system, rules=[*system.rules, added])


def sparse(
    rules: int,
    seed: int = 0,
    *,
    sizes: tuple[int, ...] = (3, 5, 4),
    input_shape: str = "mixed",
    outputs: tuple[int, ...] = (5,),
    output_shape: str = "mixed",
    layout: str = "loose",
    weights: bool = True,
    logic: bool = True,
    **operators: str,
) -> System:
    """Rules of one to three conditions on scattered terms. With ``logic``, they hold ``or`` and ``is not``.

    Past 30 rules, each has three conditions and all ``or`` rules share a consequent. Otherwise every output
    term would fire fully on every row, and any engine that returns a constant would look right.
    """
    rng = np.random.default_rng(seed)
    inputs = [on_lattice(rng, f"x{i}", scattered(rng, size, input_shape)) for i, size in enumerate(sizes)]
    targets = [output(rng, f"y{index}", count, output_shape, layout) for index, count in enumerate(outputs)]
    made, crowded = [], rules > 30
    for index in range(rules):
        either, negate = logic and index % 5 == 1, logic and index % 3 == 2
        named = rng.permutation(len(inputs))[: 3 if crowded else rng.integers(2 if either else 1, 4)]
        conditions = tuple(pick(rng, inputs[i], negate and slot == 0) for slot, i in enumerate(named))
        concluded = [target for target in targets if index == 0 or rng.random() < 0.7] or targets
        weight = int(rng.integers(2, 16)) / 16 if weights and rng.random() < 0.4 else 1.0
        conclusions = tuple(pick(rng, target) for target in concluded)
        if crowded and either:
            conclusions = tuple(conclusion._replace(term="t0") for conclusion in conclusions)
        made.append(Rule(conditions, conclusions, "or" if either else "and", weight))
    return System(inputs, targets, made, **operators)


def any_system(seed: int) -> System:
    """A grid or a sparse system, with any shapes, layout, operators and defuzzifier. The usual ones are likelier."""
    rng = np.random.default_rng(seed)
    t_norms = ["product", "einstein", "bounded_difference", "drastic_product", "hamacher_product", "nilpotent_min"]
    s_norms = ["probor", "einstein_sum", "bounded_sum", "drastic_sum", "hamacher_sum", "nilpotent_max"]
    maxima = ["mean_of_maximum", "smallest_of_maximum", "largest_of_maximum"]

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    options = {
        "conjunction": one_of("min", "min", "product", one_of(*t_norms)),
        "implication": one_of("min", "min", "product", one_of(*t_norms)),
        "aggregation": one_of("max", "max", "sum", one_of(*s_norms)),
        "defuzzifier": one_of("centroid", "centroid", "centroid", "center_average", "bisector", one_of(*maxima)),
        "outputs": one_of((3,), (5,), (7,), (4, 2)),
        "output_shape": one_of("mixed", *SHAPES),
        "layout": one_of("even", "uneven", "loose", "deep", "nested", "overhang"),
        "weights": one_of(False, True),
    }
    if rng.random() < 0.4:
        sizes = one_of((3, 3), (7, 7), (9,), (5, 4, 6))
        return grid(sizes, seed, even=False, keep=one_of(1.0, 0.7), **options)
    return sparse(one_of(3, 8, 20, 40), seed, input_shape=one_of("mixed", *SHAPES), **options)
