"""Support and coverage, on a system small enough to work out by hand."""

import math

import pytest
import torch

import torchfuzzy as fz
from torchfuzzy.analysis import model as protocol
from torchfuzzy.analysis.support import best_truth, support

# "low" is 1, 0.75 and 0.5 on the complete rows, and "high" is 0, 0.25 and 0.5.
X = torch.tensor([[0.0], [math.nan], [1.0], [2.0]], dtype=torch.float64)


@pytest.fixture
def model():
    terms = {"low": fz.Triangle(0, 0, 4), "high": fz.Triangle(0, 4, 4)}
    rules = "if x is low then y is low with 0.5\nif x is high then y is high"
    return fz.Mamdani([fz.Variable("x", (0, 4), terms)], [fz.Variable("y", (0, 4), terms)], rules)


@pytest.mark.parametrize("chunk", [1, 2**22])
@pytest.mark.parametrize(
    ("measure", "sums"),
    [("truth", [2.25, 0.75]), ("mass", [1.125, 0.75]), ("rows", [3, 2]), ("share", [1 + 0.6 + 1 / 3, 0.4 + 2 / 3])],
)
def test_each_measure_is_a_mean_over_the_complete_rows(model, monkeypatch, chunk, measure, sums):
    monkeypatch.setattr(protocol, "CHUNK_NUMBERS", chunk)
    assert (3 * support(model, X, measure)).tolist() == pytest.approx(sums)


def test_rows_count_by_their_weights(model):
    weights = torch.tensor([3.0, 100.0, 0.0, 1.0])
    assert support(model, X, "truth", sample_weight=weights).tolist() == pytest.approx([3.5 / 4, 0.5 / 4])


def test_support_needs_a_complete_row(model):
    with pytest.raises(fz.FuzzyError, match="at least one row"):
        support(model, X[1:2])


def test_best_truth_ignores_weights_and_gives_a_gap_zero(model):
    assert best_truth(model, model.outputs[0], X).tolist() == pytest.approx([1, 0, 0.75, 0.5])
