"""The budgets that need no peer's throughput: small changes, one row, and scale."""

import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import onnxruntime
import pyarrow
import torch
from pyarrow import csv

import torchfuzzy as fz
from experiments.benchmarks import peers
from experiments.benchmarks.sweep.catalogue import cells
from experiments.timing import compare, table
from tests.random_systems import Rule, System, Term, grid


@torch.no_grad()
def small_changes(_: Path) -> str:
    """What a small change to the 4×5 grid costs, on 100,000 rows. The target is at most 3×."""
    base = cells((5,) * 4)
    changed = {"one rule dropped": replace(base, rules=base.rules[1:])}
    changed["one or rule added"] = replace(base, rules=[*base.rules, Rule(*base.rules[0][:2], "or")])
    for side in ("inputs", "outputs"):
        first, *others = getattr(base, side)
        left, peak, right = first.terms["t1"].numbers
        moved = first._replace(terms=first.terms | {"t1": Term("triangle", (left, peak, right + (right - left) / 9))})
        changed[f"one point of the {side} moved"] = replace(base, **{side: [moved, *others]})
    x = torch.tensor(base.sample(100_000), dtype=torch.float32)
    times = compare({name: partial(system.build(), x) for name, system in {"": base, **changed}.items()}, 3)
    return table(["Change", "Time"], [[name, f"{times[name] / times['']:.2f}×"] for name in changed])


@torch.no_grad()
def one_row(folder: Path) -> str:
    """One row, in microseconds. The targets are for ONNX Runtime against ferrifuzz."""
    lines = []
    for name, sizes, target in (("2×7", (7, 7), 10), ("4×5", (5,) * 4, 3)):
        system = grid(sizes)
        model, row = system.build().eval(), system.sample(1)
        x = torch.tensor(row, dtype=torch.float32)
        torch.onnx.export(model, (x,), folder / "a.onnx", verbose=False)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(folder / "a.onnx", options)
        calls = {"eager": partial(model, x), "compiled": partial(torch.compile(model, dynamic=False), x)}
        calls["onnx"] = partial(session.run, None, {"x": x.numpy()})
        calls["peer"] = partial(peers.ferrifuzz(system, 200), row)
        times = compare(calls, 3)
        ratio = times["onnx"] / times["peer"]
        met = f"at most {target}× {'met' if ratio <= target else 'MISSED'}"
        lines.append([name, *(f"{time * 1e6:.1f}" for time in times.values()), f"{ratio:.1f}×", met])
    return table(["Grid", "Eager", "Compiled", "ONNX Runtime", "ferrifuzz", "Ratio", "Target"], lines)


_PEAK = """
import resource, time, numpy as np, torch
from tests.random_systems import grid
from torchfuzzy.cli.app import app
from torchfuzzy.estimators import FuzzyRegressor
x = np.random.default_rng(0).random(({rows}, 4), dtype=np.float32)
call = {call}
with torch.no_grad():
    call(x[:1000])
    before, start = int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize(), time.perf_counter()
    y = call(x)
peak = [int(line.split()[1]) * 1024 for line in open("/proc/self/status") if "VmHWM" in line][0]
print(time.perf_counter() - start, peak - before - getattr(y, "nbytes", 0))
"""
_SIZES = (10**6, 10**7)


def scale(folder: Path) -> str:
    """Ten times the size. The targets are at most 12× the time, and 500 MB beyond input and output (on Linux)."""
    system = grid((5,) * 4)
    fz.save(system.build(), folder / "grid.json")
    for rows in (1000, *_SIZES):
        csv.write_csv(pyarrow.table(peers.columns(system, system.sample(rows).round(4))), folder / f"{rows}.csv")
    words = f"'predict', '{folder}/grid.json', f'{folder}/{{len(x)}}.csv', '--out', '{folder}/out.csv'"
    calls = {
        "Module": "lambda x, model=grid((5,) * 4).build(): model(torch.from_numpy(x))",
        "Estimator": "FuzzyRegressor().fit(x[:3000], np.sin(5 * x[:3000]).prod(1)).predict",
        "`torchfuzzy predict`": f"lambda x: app([{words}], standalone_mode=False)",
    }
    lines = []
    for name, call in calls.items():
        codes = (_PEAK.format(rows=rows, call=call) for rows in _SIZES)
        (small, _), (large, peak) = (
            map(float, subprocess.check_output([sys.executable, "-c", code]).split()[-2:]) for code in codes
        )
        lines.append([f"{name}, 10⁷ rows", f"{large:.2f}", f"{large / small:.1f}×", f"{peak / 1e6:.0f}"])

    def cycle(system: System, times: int) -> None:
        for _ in range(times):
            fz.save(system.build(), folder / "a.json")
            fz.load(folder / "a.json")

    # Ten small rounds to one large, so that both meet as many of Python's rare full garbage collections.
    times = compare({count: partial(cycle, cells((10,) * 4, keep=1 / count), count) for count in (10, 1)}, 5)
    small, large = times[10] / 10, times[1]
    lines.append(["Build, save and load 10⁴ rules", f"{large:.2f}", f"{large / small:.1f}×", ""])
    return table(["Work", "Seconds", "To a tenth of the size", "Extra MB"], lines)
