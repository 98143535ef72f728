"""Building, reading and writing systems."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import fuzzylite as fl

import torchfuzzy as fz
from experiments.benchmarks.sweep.catalogue import SYSTEMS
from experiments.benchmarks.sweep.results import Result, race


def formats(folder: Path) -> Iterator[Result]:
    for name in ("40 rules, or and not", "200 rules, 500 inputs", "10,000 rules"):
        model, theirs = SYSTEMS[name].build(), folder / "theirs.fll"
        fz.save(model, theirs)
        load = partial(fl.FllImporter().from_file, theirs)
        save = partial(fl.FllExporter().to_file, folder / "again.fll", load())
        for suffix in (".json", ".fis", ".fll"):
            path = folder / f"ours{suffix}"
            for work, ours, other in (
                ("Save", partial(fz.save, model, path), save),
                ("Load", partial(fz.load, path), load),
            ):
                yield race("format", f"{work} `{suffix}`; {name}", ours, {"pyfuzzylite's FLL": other})
