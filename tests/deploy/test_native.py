"""``fz.compile``."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch

import torchfuzzy as fz
from tests.deploy.tools import needs_gcc
from tests.examples import tipper

pytestmark = needs_gcc

RULES = """
    y starts at 1
    if x is high and shop is north then add 4
    x: low 0, high 10; 5 if missing
    shop: one of north, south
"""
X = np.stack([np.linspace(0, 10, 50_001), np.zeros(50_001)], 1)
Y = 1 + 0.4 * X[:, :1]


@pytest.fixture(scope="module")
def compiled():
    return fz.compile(fz.from_text(RULES))


def test_one_row(compiled):
    assert compiled([2.5, 0]) == [2.0]
    assert compiled((2.5, 1)) == [1.0]
    assert compiled([float("nan"), 0]) == [3.0]
    assert compiled(np.array([2.5, 0])).tolist() == [2.0]


@pytest.mark.parametrize(
    "convert",
    [np.asarray, np.asfortranarray, np.float32, torch.tensor, np.ndarray.tolist, lambda x: x.astype(">f8")],
)
def test_a_batch_in_any_layout(compiled, convert):
    np.testing.assert_allclose(compiled(convert(X)), Y, rtol=1e-6)


def test_odd_batches(compiled):
    np.testing.assert_allclose(compiled(X[::-3]), Y[::-3])
    assert compiled(X[:6].reshape(2, 3, 2)).shape == (2, 3, 1)
    assert compiled(X[:0]).shape == (0, 1)
    assert compiled([[0, 0], [10, 0]]).tolist() == [[1], [5]]


def test_a_table_is_read_by_name(compiled):
    assert compiled(pd.DataFrame({"shop": ["North", "south"], "x": [10, 10]})).tolist() == [[5], [1]]


@pytest.mark.parametrize("x", [[1.0], [1.0, 2.0, 3.0], [], np.zeros((4, 3)), 3.0, np.zeros((2, 1))])
def test_a_wrong_shape_is_refused(compiled, x):
    with pytest.raises(fz.FuzzyError, match="must hold the 2 inputs: x, shop"):
        compiled(x)


@pytest.mark.parametrize("x", [[1.0, "north"], [[1.0, 0.0], [1.0]], "12", np.zeros((1, 2), complex)])
def test_what_is_no_number_is_refused(compiled, x):
    with pytest.raises(fz.FuzzyError, match="real numbers"):
        compiled(x)


def test_threads_and_pickles(compiled):
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(pickle.loads(pickle.dumps(compiled)), [X] * 8):
            np.testing.assert_allclose(found, Y)


def test_it_is_frozen_and_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHFUZZY_CACHE", str(tmp_path))
    model = tipper()
    first = fz.compile(model)
    (library,) = tmp_path.iterdir()
    built = library.stat()
    fz.compile(model)
    assert library.stat().st_ino == built.st_ino
    model.active = [True, True, False]
    assert fz.compile(model)([6.5, 9.8]) == pytest.approx([15])
    assert first([6.5, 9.8]) == pytest.approx([18.59], abs=0.01)


def test_with_no_compiler_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    with pytest.raises(fz.FuzzyError, match="apt install gcc"):
        fz.compile(tipper())


def test_any_table_or_row_with_names_is_read_by_name(compiled):
    table = {"shop": ["north"], "x": [10]}
    assert compiled(pa.table(table)).tolist() == [[5]]
    assert compiled(pd.DataFrame(table).iloc[0]).tolist() == [5]
    assert compiled(pd.Series([10, 0])).tolist() == [5]


def test_a_masked_cell_is_a_gap(compiled):
    assert compiled(np.ma.masked_array([10, 0], [True, False])).tolist() == [3]


@pytest.mark.parametrize("x", [torch.zeros(2, dtype=torch.cfloat), [10**400, 0]])
def test_numbers_that_are_no_floats_are_refused(compiled, x):
    with pytest.raises(fz.FuzzyError, match="real numbers"):
        compiled(x)


def test_too_many_terms_are_refused(monkeypatch):
    monkeypatch.setattr("torchfuzzy.deploy.c.program.MAX_EXPORTED_TERMS", 11)
    with pytest.raises(fz.FuzzyError, match="12 input terms, and the limit in C is 11"):
        fz.compile(fz.MamdaniLayer(3, 1, rules=4))
