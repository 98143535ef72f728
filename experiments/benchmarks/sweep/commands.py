"""The command line, as whole processes. No peer has one, so the baselines are the scripts that a user would write."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

import torchfuzzy as fz
from experiments.benchmarks.sweep.catalogue import SYSTEMS, simulated
from experiments.benchmarks.sweep.results import Result, batched, race

PREDICT = """
import fuzzylite, pandas
engine, table = fuzzylite.FllImporter().from_file("a.fll"), pandas.read_csv("rows.csv")
for start in range(0, len(table), 2000):
    engine.input_values = table.iloc[start : start + 2000, : len(engine.input_variables)].to_numpy()
    engine.process()
    table.loc[start : start + 1999, "y0"] = engine.output_values[:, 0]
table.to_csv("out.csv", index=False)
"""
FIT = """
import ex_fuzzy, pandas
table = pandas.read_csv("table.csv")
ex_fuzzy.BaseFuzzyRulesRegressor(nRules=20, nAnts=3).fit(table.to_numpy()[:, :-1], table["y"].to_numpy())
"""


def commands(folder: Path) -> Iterator[Result]:
    def python(*words: str) -> partial:
        return partial(subprocess.run, [sys.executable, *words], cwd=folder, check=True, capture_output=True)

    def line(work: str, words: str, name: str, code: str, target: float | None = None) -> Result:
        ours = python("-m", "torchfuzzy", *words.split())
        return race("command", work, ours, {name: python("-c", code)}, target, repeats=2)

    system = SYSTEMS["Uneven, pruned grid"]
    fz.save(system.build(), folder / "a.fll", resolution=200)
    for rows in (100, 1_000_000):
        frame = pd.DataFrame(system.sample(rows).round(4), columns=[variable.name for variable in system.inputs])
        frame.to_csv(folder / "rows.csv", index=False)
        words, target = "predict a.fll rows.csv --out out.csv", batched(rows)
        yield line(f"`predict`; {rows:,} rows", words, "pandas and pyfuzzylite", PREDICT, target)
    for rows in (300, 10_000):
        pd.concat(simulated(rows, 6), axis=1).to_csv(folder / "table.csv", index=False)
        words, target = "fit table.csv --target y --out a.json", batched(rows)
        yield line(f"`fit`; {rows:,} × 6", words, "pandas and ex-fuzzy", FIT, target)
    for words in ("show a.json", "convert a.fll b.json", "explain a.json table.csv --row 2"):
        yield line(f"`{words.split()[0]}`", words, "`import torch`", "import torch")
    yield line("`report`; 10,000 rows", "report a.json table.csv --out a.html", "`import torch`", "import torch")
