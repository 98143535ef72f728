"""Additive models in fuzzylite and Octave."""

import itertools

import numpy as np
import pytest
import torch

import torchfuzzy as fz
from tests.examples import tipper
from tests.formats.tools import in_fuzzylite, in_octave
from tests.spec.test_additive import LOAN, PRICE
from torchfuzzy.functional import norms

YIELD = """
crop starts at 5, and is never below 0
if rain is at least medium then add 7
if rain is at most medium and soil is one of a, b, d then subtract 9
if rain is one of low, high and soil is not one of b, d then add 3
if rain is not at least high and soil is at most c then add 1.5
if rain is not one of low, high then subtract 2
if rain is low or soil is at least d then add 0.25

rain: low 1, medium 37, high 181
soil: one of a, b, c, d, e
"""
ROWS = np.array(list(itertools.product([-50, 1, 10, 37, 100, 181, 900], range(-1, 5))), dtype=float)


def predicted(model, rows):
    return model(torch.from_numpy(rows)).detach().numpy()


@pytest.mark.parametrize(("name", "options"), [("m.fll", {}), ("m.fis", {"dialect": "fuzzylite"})])
def test_runs_sets_and_the_floor_in_fuzzylite(name, options, tmp_path):
    model = fz.from_text(YIELD)
    expected = predicted(model, ROWS)
    assert (expected == 0).any()
    fz.save(model, tmp_path / name, **options)
    np.testing.assert_allclose(predicted(fz.load(tmp_path / name), ROWS), expected, atol=1e-9)
    np.testing.assert_allclose(in_fuzzylite(tmp_path / name, ROWS), expected, atol=1e-9)


def test_effects_and_odds_in_octave(tmp_path):
    crop = fz.from_text(YIELD)
    with pytest.raises(fz.FuzzyError, match=r"falling below 0.*floor=False"):
        fz.save(crop, tmp_path / "crop.fis", dialect="octave")
    fz.save(crop, tmp_path / "crop.fis", dialect="octave", floor=False)
    assert "Raise 'crop' to 0 afterwards" in (tmp_path / "crop.fis").read_text()
    rich = fz.from_text(YIELD.replace("starts at 5", "starts at 11"))  # It cannot reach its floor.
    fz.save(rich, tmp_path / "rich.fis", dialect="octave")
    fz.save(fz.from_text(LOAN), tmp_path / "loan.fis", dialect="octave")
    found = in_octave(tmp_path, {"crop.fis": ROWS, "rich.fis": ROWS, "loan.fis": np.array([[25.0], [15.0]])})
    np.testing.assert_allclose(found["crop.fis"].clip(0), predicted(crop, ROWS), atol=1e-9)
    np.testing.assert_allclose(found["rich.fis"], predicted(rich, ROWS), atol=1e-9)
    np.testing.assert_allclose(np.exp(found["loan.fis"]), [[1, 4], [1, 0.5]])


def test_odds_in_fuzzylite(tmp_path):
    fz.save(fz.from_text(LOAN), tmp_path / "m.fll")
    np.testing.assert_allclose(np.exp(in_fuzzylite(tmp_path / "m.fll", np.array([[25], [15]]))), [[1, 4], [1, 0.5]])


@pytest.mark.parametrize("name", ["m.fll", "m.fis"])
def test_what_no_format_holds_is_named(name, tmp_path, monkeypatch):
    with pytest.raises(fz.FuzzyError, match=r"rules that multiply.*squared_error"):
        fz.save(fz.from_text(PRICE), tmp_path / name)
    for table in (norms.T_NORMS, norms.NORMS):
        monkeypatch.setitem(table, "yager", norms.NORMS["product"])
    with pytest.raises(fz.FuzzyError, match=r"(FLL|fis file) has no name for the operator 'yager'"):
        fz.save(tipper(conjunction="yager", disjunction="max"), tmp_path / name)
    age = fz.Variable("age", (0, 9), {"young": fz.Gaussian(0, 2), "old": fz.Gaussian(9, 2)})
    model = fz.Mamdani(
        [age], [fz.Variable("y", (0, 1))], "if age is not at most old then add 1", defuzzifier="additive"
    )
    with pytest.raises(fz.FuzzyError, match="no sum of terms"):
        fz.save(model, tmp_path / name)
