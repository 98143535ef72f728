"""A model outside Python: the C's agreement with the module, its size on a Cortex-M4, and ``fz.compile``'s speed."""

import argparse
import os
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import torch

import torchfuzzy as fz
from experiments.benchmarks.inference import GRIDS, SPARSE, check
from experiments.benchmarks.peers import ferrifuzz, ferrifuzz_engine
from experiments.timing import compare, table, verdict
from tests import oracle
from tests.deploy.tools import gap, in_c, on_cortex_m4
from tests.random_systems import System, any_system, grid, sparse

ROWS = 200_000
PEER_ROWS = 10_000
PEER_SAMPLES = 100


@torch.no_grad()
def _module_gap(model: fz.Mamdani, x: np.ndarray, folder: Path, name: str) -> float:
    return gap(model, in_c(model, x, folder, name), model(torch.tensor(x)).numpy())


def agreement(folder: Path, files: Path | None, count: int = 500) -> str:
    """The saved C against the float64 module, on 100 rows of each system."""
    gaps = []
    lines = []
    for seed in range(1000, 1000 + count):
        system = any_system(seed)
        x = system.sample(100, margin=0.05)
        own = _module_gap(system.build(), x, folder, f"random{seed}")
        gaps.append(own)
        if own > 1e-4:
            operators = (system.conjunction, system.implication, system.aggregation, system.defuzzifier)
            print(f"Seed {seed}, {operators}: {own:.1e} from the module", flush=True)
    lines.append(["random", count, sum(own <= 1e-4 for own in gaps), f"{np.median(gaps):.0e}"])
    gaps = []
    for number, path in enumerate(sorted(files.rglob("*.f[ilc][sl]")) if files else ()):
        try:
            with warnings.catch_warnings(action="ignore"):
                model = fz.load(path)
        except fz.FuzzyError:
            continue
        low, high = np.array([variable.range for variable in model.inputs]).T
        x = np.random.default_rng(0).uniform(low, high, (100, len(low))).astype(np.float32).astype(float)
        gaps.append(_module_gap(model, x, folder, f"file{number}"))
        if gaps[-1] > 1e-4:
            print(f"{path.name}: {gaps[-1]:.1e} from the module", flush=True)
    lines += [["real files", len(gaps), sum(own <= 1e-4 for own in gaps), f"{np.median(gaps):.0e}"]] if gaps else []
    return table(["Systems", "Count", "Within 1e-4 of the range", "Median gap"], lines)


def size(folder: Path) -> str:
    system = grid(GRIDS["2×7"])
    x = system.sample(100)
    sizes, found = on_cortex_m4(system.build(), x, folder)
    cells = [*sizes.values(), f"{gap(system.build(), found, oracle.predict(system, x)):.0e}"]
    return table(["Flash, bytes", "Static memory", "Gap under qemu"], [cells])


def _batch(name: str, system: System, target: float) -> list[str]:
    model = system.build()
    compiled = fz.compile(model)
    x = system.sample(ROWS).astype(np.float32)
    few = np.asfortranarray(x[:PEER_ROWS], np.float64)
    peer = ferrifuzz(system, PEER_SAMPLES)
    check(system, compiled(few)[:, 0], ferrifuzz(system, 1000)(few), "ferrifuzz")
    with torch.no_grad():
        calls = {
            "ours": partial(compiled, x),
            "module": partial(model, torch.from_numpy(x)),
            "peer": partial(peer, few),
        }
        ours, module, theirs = (
            time / rows for time, rows in zip(compare(calls).values(), (ROWS, ROWS, PEER_ROWS), strict=True)
        )
    return [name, *(f"{time * 1e9:,.0f}" for time in (ours, module, theirs)), *verdict(theirs / ours, target)]


def batches() -> str:
    lines = [_batch(f"grid {name}", grid(GRIDS[name]), target) for name, target in (("2×7", 100), ("4×5", 400))]
    for rules, sizes in SPARSE.items():
        for shape in ("triangle", "gaussian", "mixed"):
            system = sparse(rules, sizes=sizes, weights=False, input_shape=shape, output_shape=shape)
            lines.append(_batch(f"{rules} rules, {shape}", system, 30))
    return table(["System", "fz.compile, ns a row", "The module", "ferrifuzz", "Ratio", "Target"], lines)


def one_row() -> str:
    lines = []
    for name, sizes in GRIDS.items():
        system = grid(sizes)
        row = system.sample(1)[0].tolist()
        named = {variable.name: value for variable, value in zip(system.inputs, row, strict=True)}
        compiled = fz.compile(system.build())
        engine = ferrifuzz_engine(system, PEER_SAMPLES)
        check(system, np.array(compiled(row)), ferrifuzz(system, 1000)(np.array([row])), "ferrifuzz")
        calls = {"ours": lambda f=compiled, x=row: [f(x) for _ in range(1000)]}
        calls["peer"] = lambda f=engine.compute, x=named: [f(x) for _ in range(1000)]
        ours, theirs = compare(calls).values()
        lines.append([name, f"{ours * 1e3:.2f}", f"{theirs * 1e3:.2f}", *verdict(theirs / ours, 2)])
    return table(["Grid", "fz.compile, µs", "ferrifuzz", "Ratio", "Target"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=["agreement", "size", "batches", "row"])
    parser.add_argument("--files", type=Path, help="a folder of .fis and .fll files")
    options = parser.parse_args()
    os.environ["RAYON_NUM_THREADS"] = str(os.process_cpu_count())  # ferrifuzz's thread pool
    with tempfile.TemporaryDirectory() as folder:
        parts = {"agreement": partial(agreement, Path(folder), options.files), "size": partial(size, Path(folder))}
        parts |= {"batches": batches, "row": one_row}
        for part in options.parts or parts:
            print(parts[part](), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
