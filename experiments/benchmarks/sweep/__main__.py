"""Runs the sections, and prints their results worst first."""

import argparse
import logging
import sys
import tempfile
import warnings
from pathlib import Path

from experiments.benchmarks import sweep
from experiments.benchmarks.sweep import budgets, commands, files, learning, module, pictures
from experiments.benchmarks.sweep.results import tables

RACES = (
    *(module.inference, module.training, module.layers, module.compiled, module.inspection),
    *(learning.estimators, learning.callbacks, commands.commands, files.formats, pictures.plots),
)
BUDGETS = (budgets.small_changes, budgets.one_row, budgets.scale)


def main() -> None:
    names = [section.__name__ for section in RACES + BUDGETS]
    parser = argparse.ArgumentParser(description=sweep.__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    chosen, results = parser.parse_args().only, []
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        for section in (section for section in RACES if section.__name__ in chosen):
            for result in section(Path(folder)):
                print(*result.cells(), sep=" | ", file=sys.stderr)
                results.append(result)
        print(tables(results), flush=True)
        for section in (section for section in BUDGETS if section.__name__ in chosen):
            print(f"### {section.__doc__}\n\n{section(Path(folder))}\n", flush=True)


if __name__ == "__main__":
    main()
