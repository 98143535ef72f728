"""One plain system description, built in each of the other engines through its public interface.

An adapter returns a function from ``(rows, inputs)`` to ``(rows,)``: the peer's best batched call, on a
system with one output, min, max and the centroid. ``resolution`` counts the samples of the output range.
"""

import operator
from collections.abc import Callable
from functools import reduce
from importlib.metadata import PackageNotFoundError, version
from typing import NamedTuple

import numpy as np
import torch

from tests.random_systems import SHAPES, System, Variable

type Predict = Callable[[np.ndarray], np.ndarray]


FERRIFUZZ_DEFUZZIFIERS = {"centroid": "centroid", "bisector": "bisector"}
FERRIFUZZ_DEFUZZIFIERS |= {f"{kind}_of_maximum": f"{kind[0]}om" for kind in ("mean", "smallest", "largest")}


def columns(system: System, x):
    return {variable.name: x[:, index] for index, variable in enumerate(system.inputs)}


def ferrifuzz_engine(system: System, resolution: int):
    import ferrifuzz as ff

    def convert(variable: Variable):
        made = ff.Variable(variable.name, variable.low, variable.high)
        for name, (shape, numbers) in variable.terms.items():
            made[name] = getattr(ff.mf, shape)(*numbers)
        return made

    (output,) = system.outputs
    engine = ff.FuzzySystem(
        resolution=resolution,
        implication={"min": "mamdani", "product": "larsen"}[system.implication],
        defuzz_method=FERRIFUZZ_DEFUZZIFIERS[system.defuzzifier],
    )
    for variable in system.inputs:
        engine.add_input(convert(variable))
    engine.add_output(convert(output))
    engine.add_rules([str(rule) for rule in system.rules])
    return engine


def ferrifuzz(system: System, resolution: int) -> Predict:
    engine = ferrifuzz_engine(system, resolution)
    return lambda x: engine.compute_batch(columns(system, x))[system.outputs[0].name]


def torch_fis_module(system: System, resolution: int) -> torch.nn.Module:
    """torch-fis has no weights. It has no ``or`` or ``not`` either, but takes any norm and any term."""
    import fuzzy_torch as ft

    class Complement(ft.MembershipFunction):
        def __init__(self, term: torch.nn.Module) -> None:
            super().__init__()
            self.term = term

        def forward(self, x: torch.Tensor) -> torch.Tensor:
            return 1 - self.term(x)

    if any(rule.weight != 1 for rule in system.rules):
        raise ValueError("torch-fis has no rule weights.")
    shapes = dict(zip(SHAPES, (ft.TriangularMF, ft.TrapezoidalMF, ft.GaussianMF), strict=True))
    made = {}
    for variable in system.inputs + system.outputs:
        made[variable.name] = ft.FuzzyVariable(variable.name, variable.low, variable.high)
        for name, (shape, numbers) in variable.terms.items():
            made[variable.name].add_term(name, shapes[shape](*numbers))
    for name, term, negated in {condition for rule in system.rules for condition in rule.conditions}:
        if negated:
            made[name].add_term(f"not_{term}", Complement(made[name].terms[term]))
    (output,) = system.outputs
    rules = [
        ft.FuzzyRule(
            [(made[name], "not_" * negated + term) for name, term, negated in rule.conditions],
            (made[output.name], rule.conclusions[0].term),
            ft.Min() if rule.connective == "and" else ft.Max(),
        )
        for rule in system.rules
    ]
    inputs = [made[variable.name] for variable in system.inputs]
    return ft.FuzzyModule(inputs, made[output.name], rules, ft.Centroid(output.low, output.high, resolution))


def torch_fis(system: System, resolution: int, dtype: torch.dtype = torch.float32) -> Predict:
    module = torch_fis_module(system, resolution).eval().to(dtype)

    @torch.no_grad()
    def predict(x: np.ndarray) -> np.ndarray:
        return module(columns(system, torch.as_tensor(x, dtype=dtype))).numpy()

    return predict


def pyfuzzylite(system: System, resolution: int) -> Predict:
    import fuzzylite as fl

    shapes = dict(zip(SHAPES, (fl.Triangle, fl.Trapezoid, fl.Gaussian), strict=True))

    def convert(kind, variable: Variable, **options):
        terms = [shapes[shape](name, *numbers) for name, (shape, numbers) in variable.terms.items()]
        return kind(name=variable.name, minimum=variable.low, maximum=variable.high, terms=terms, **options)

    (output,) = system.outputs
    target = convert(fl.OutputVariable, output, aggregation=fl.Maximum(), defuzzifier=fl.Centroid(resolution))
    block = fl.RuleBlock(
        conjunction=fl.Minimum(),
        disjunction=fl.Maximum(),
        implication=fl.Minimum(),
        activation=fl.General(),
        rules=[fl.Rule.create(str(rule)) for rule in system.rules],
    )
    inputs = [convert(fl.InputVariable, variable) for variable in system.inputs]
    engine = fl.Engine(input_variables=inputs, output_variables=[target], rule_blocks=[block])

    def predict(x: np.ndarray) -> np.ndarray:
        engine.input_values = x
        engine.process()
        return np.asarray(target.value)

    return predict


def scikit_fuzzy(system: System, resolution: int) -> Predict:
    import skfuzzy
    from skfuzzy import control

    def convert(kind, variable: Variable, samples: int):
        universe = np.linspace(variable.low, variable.high, samples)
        made = kind(universe, variable.name)
        for name, (shape, numbers) in variable.terms.items():
            if shape == "gaussian":
                made[name] = skfuzzy.gaussmf(universe, *numbers)
            else:
                made[name] = (skfuzzy.trimf if shape == "triangle" else skfuzzy.trapmf)(universe, numbers)
        return made

    # It interpolates inputs between samples too, so they get enough to keep a vertical edge steep.
    inputs = {variable.name: convert(control.Antecedent, variable, 7681) for variable in system.inputs}
    (output,) = system.outputs
    used = {rule.conclusions[0].term for rule in system.rules}  # its batched call fails on an unused term
    terms = {name: term for name, term in output.terms.items() if name in used}
    target = convert(control.Consequent, output._replace(terms=terms), resolution)
    rules = []
    for rule in system.rules:
        parts = [~inputs[name][term] if negated else inputs[name][term] for name, term, negated in rule.conditions]
        premise = reduce(operator.and_ if rule.connective == "and" else operator.or_, parts)
        rules.append(control.Rule(premise, target[rule.conclusions[0].term] % rule.weight))
    simulation = control.ControlSystemSimulation(control.ControlSystem(rules), cache=False)

    def predict(x: np.ndarray) -> np.ndarray:
        simulation.reset()
        simulation.inputs(columns(system, x))
        simulation.compute()
        return simulation.output[output.name]

    return predict


class Peer(NamedTuple):
    name: str  # of its distribution
    build: Callable[[System, int], Predict]
    resolution: int
    max_rows: int  # a slow peer is timed on no more rows than this, at about its best rate
    max_rules: int = 10_000

    @property
    def version(self) -> str | None:
        try:
            return version(self.name)
        except PackageNotFoundError:
            return None


# ferrifuzz and torch-fis run at their default resolution. pyfuzzylite's default of 1,000 would only slow it
# down. scikit-fuzzy has no default, and its build time grows too steeply for systems of hundreds of rules.
PEERS = [
    Peer("ferrifuzz", ferrifuzz, 200, 100_000),
    Peer("torch-fis", torch_fis, 100, 2_000),
    Peer("pyfuzzylite", pyfuzzylite, 100, 1_000),
    Peer("scikit-fuzzy", scikit_fuzzy, 101, 200, max_rules=50),
]
