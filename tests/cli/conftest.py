"""Running a command as a user does."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import torchfuzzy as fz
from torchfuzzy.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder with a table, ``data.csv``, and ``line.json``, which predicts 2x - 10."""
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(np.random.default_rng(1).uniform(0, 10, (60, 2)), columns=["width", "height"])
    table.assign(y=table["width"] - table["height"] / 3).to_csv("data.csv", index=False)
    x = fz.Variable("size x", (0, 10), {"low": fz.Triangle(0, 0, 10), "high": fz.Triangle(0, 10, 10)})
    y = fz.Variable("y", (-20, 20), {"low": fz.Triangle(-20, -10, 0), "high": fz.Triangle(0, 10, 20)})
    rules = 'if "size x" is low then y is low\nif "size x" is high then y is high'
    fz.save(fz.Mamdani([x], [y], rules, defuzzifier="center_average"), "line.json")

    def run(command):
        with pytest.raises(SystemExit) as stop:
            main(command.split())
        return Result(stop.value.code, *capsys.readouterr())

    return run
