"""The module: inference, training steps, compilation, and looking inside."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd
import torch

import torchfuzzy as fz
from experiments.benchmarks import peers
from experiments.benchmarks.formats import rates
from experiments.benchmarks.inference import check, step
from experiments.benchmarks.layer import OUTPUTS, peer_of
from experiments.benchmarks.sweep.catalogue import SYSTEMS
from experiments.benchmarks.sweep.results import Result, batched, race
from torchfuzzy.similarity import rule_similarity

BATCHES = ((1000, torch.float32), (20_000, torch.float64), (1_000_000, torch.float32))


def inference(folder: Path) -> Iterator[Result]:
    for name, system in SYSTEMS.items():
        model = system.build()
        fz.save(model, folder / "a.fll", resolution=200)
        for rows, dtype in BATCHES:
            rows = min(rows, 5 * 10**7 // len(system.inputs))
            ours, peer, theirs = rates(folder / "a.fll", model, rows, dtype)
            work, target = f"{name}; {rows:,} rows, {str(dtype)[6:]}", 5 if system.defuzzifier == "centroid" else 2
            yield Result("module", work, rows / ours, peer, rows / theirs, target)


def training(_: Path) -> Iterator[Result]:
    for name, system in SYSTEMS.items():
        usual = (system.implication, system.aggregation, system.defuzzifier) == ("min", "max", "centroid")
        for rows in (64, 1024) if usual and len(system.rules) < 1000 else ():
            x = torch.tensor(system.sample(rows), dtype=torch.float32)
            ours = partial(step, system.build(), x)
            theirs = partial(step, peers.torch_fis_module(system, 100), peers.columns(system, x))
            fired = ours().isfinite()
            check(system, ours()[fired].numpy(), theirs()[fired].numpy(), "torch-fis")
            work = f"{name}; forward and backward, {rows:,} rows"
            yield race("module", work, ours, {"torch-fis": theirs}, batched(rows))


def layers(_: Path) -> Iterator[Result]:
    for rows, inputs, rules in ((32, 4, 8), (1000, 10, 20), (5000, 100, 50)):
        layer, x = fz.MamdaniLayer(inputs, OUTPUTS, rules), torch.randn(rows, inputs)
        work = f"`MamdaniLayer`, {inputs} inputs, {rules} rules; forward and backward, {rows:,} rows"
        yield race("module", work, partial(step, layer, x), {"PyTSK": partial(step, peer_of(layer), x)}, batched(rows))


def compiled(_: Path) -> Iterator[Result]:
    for name in ("3 rules, 1 input", "Uneven, pruned grid", "Gaussians", "Centre average"):
        torch.compiler.reset()
        model, x = SYSTEMS[name].build(), torch.tensor(SYSTEMS[name].sample(100_000), dtype=torch.float32)
        made = torch.compile(model, dynamic=False)
        with torch.no_grad():
            yield race("compiled", f"{name}; 100,000 rows", partial(made, x), {"the plain call": partial(model, x)})
        ours, plain = partial(step, made, x[:4096]), partial(step, model, x[:4096])
        yield race("compiled", f"{name}; forward and backward, 4,096 rows", ours, {"the plain call": plain})


@torch.no_grad()
def inspection(_: Path) -> Iterator[Result]:
    system = SYSTEMS["Centre average"]
    model = system.build()
    for rows in (10, 200_000):
        x = torch.tensor(system.sample(rows))
        frame, forward = pd.DataFrame(x.numpy(), columns=model.input_names), {"the plain call": partial(model, x)}
        for method, rows_in in (("firing", x), ("coverage", x), ("predict", frame), ("explain", frame)):
            yield race("module", f"`{method}`; {rows:,} rows", partial(getattr(model, method), rows_in), forward)
    for name in ("Uneven, pruned grid", "10,000 rules"):
        model, build = SYSTEMS[name].build(), {"building the model": SYSTEMS[name].build}
        yield race("module", f"`validate`; {name.lower()}", model.validate, build, repeats=1)
        model.active = torch.arange(len(model.active)) < 1000
        for method in ("geometric_mean", "volume"):
            work = f"`rule_similarity`, {method}; {len(model.rules):,} rules"
            yield race("module", work, partial(rule_similarity, model, method), build, repeats=1)
