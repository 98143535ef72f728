"""Every loadable FLL file in a folder, on 100,000 rows, beside the peers that can run it.

pyfuzzylite reads the file itself. ferrifuzz and torch-fis join in for the plain Mamdani systems that they can hold.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import fuzzylite as fl
import numpy as np
import torch

import torchfuzzy as fz
from experiments.benchmarks import peers
from experiments.timing import compare, table, verdict
from tests import random_systems

ROWS, PEER_ROWS = 100_000, (2000, 20_000)


def pyfuzzylite(engine: fl.Engine, x: np.ndarray) -> np.ndarray:
    engine.input_values = x
    engine.process()
    return engine.output_values


def plain(model: fz.Mamdani) -> random_systems.System | None:
    """The system as the other peers take it: one output, min and max, and three shapes."""
    system = model.system
    shapes = {type(term).__name__.lower() for v in system.inputs + system.outputs for term in v.terms.values()}
    implication, aggregation, defuzzifier = system.method(system.outputs[0])
    if (
        len(system.outputs) > 1
        or not shapes <= set(random_systems.SHAPES)
        or defuzzifier not in peers.FERRIFUZZ_DEFUZZIFIERS
    ):
        return None
    if {system.conjunction, system.s_norm, aggregation} != {"min", "max"} or implication not in ("min", "product"):
        return None
    if any(rule.weight != 1 for rule in system.rules):
        return None

    def variable(v: fz.Variable) -> random_systems.Variable:
        terms = {
            name: random_systems.Term(type(term).__name__.lower(), term.parameters) for name, term in v.terms.items()
        }
        return random_systems.Variable(v.name, *v.range, terms)

    def side(conditions: tuple[fz.Condition, ...]) -> tuple[random_systems.Condition, ...]:
        return tuple(random_systems.Condition(c.variable, c.term, c.negated) for c in conditions)

    rules = [random_systems.Rule(side(r.conditions), side(r.conclusions), r.premise.connective) for r in system.rules]
    return random_systems.System(
        list(map(variable, system.inputs)),
        list(map(variable, system.outputs)),
        rules,
        "min",
        implication,
        "max",
        defuzzifier,
    )


@torch.no_grad()
def rates(
    path: Path, model: fz.Mamdani, count: int = ROWS, dtype: torch.dtype = torch.float32
) -> tuple[float, str, float]:
    """Our rows per second on the system in ``path``, the fastest peer, and its rows per second."""
    low, high = np.array([variable.range for variable in model.inputs]).T
    x = np.random.default_rng(0).uniform(low, high, (count, len(low)))
    rows, conditions = torch.tensor(x, dtype=dtype), sum(len(rule.conditions) for rule in model.rules)
    runners = {"pyfuzzylite": partial(pyfuzzylite, fl.FllImporter().from_file(path))} if conditions < 5000 else {}
    if system := plain(model):
        resolution = model.outputs[0].resolution
        usual = (system.implication, system.defuzzifier) == ("min", "centroid")
        runners["ferrifuzz"] = peers.ferrifuzz(system, resolution or 200)
        if conditions < 5000 and usual:
            runners["torch-fis"] = peers.torch_fis(system, resolution or 100, dtype)
    sizes = {min(count, size) for size in PEER_ROWS[: 1 + (conditions < 60)]}
    calls, ours = {("torchfuzzy", count): partial(model, rows)}, model(rows[:500]).numpy()
    for name, runner in runners.items():
        gaps = abs(runner(x[:500]).reshape(ours.shape) - ours) / [output.span for output in model.outputs]
        if np.nanmedian(gaps) > 0.01:
            raise SystemExit(f"{name} gives other answers for {path}.")
        calls |= {(name, size): partial(runner, x[:size]) for size in sizes}
    found = {key: key[1] / time for key, time in compare(calls, repeats=3, least=0.05).items()}
    rate, fastest = found.pop(("torchfuzzy", count)), max(found, key=found.__getitem__)
    return rate, fastest[0], found[fastest]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, lines = parser.parse_args().folder, []
    warnings.simplefilter("ignore", RuntimeWarning)
    for path in sorted(folder.rglob("*.fll")):
        try:
            model = fz.load(path)
        except fz.FuzzyError:
            continue
        ours, peer, theirs = rates(path, model)
        cells = [path.relative_to(folder).with_suffix(""), f"{ours:,.0f}", peer, f"{theirs:,.0f}"]
        lines.append((ours / theirs, [*cells, *verdict(ours / theirs, 2)]))
    header = ["Example", "Rows/s", "Fastest peer", "Its rows/s", "Ratio", "Target"]
    print(table(header, [cells for _, cells in sorted(lines, key=lambda line: line[0])]))


if __name__ == "__main__":
    main()
