"""Every operator and defuzzifier against the dense integral."""

from dataclasses import replace
from itertools import cycle, product

import numpy as np
import pytest
import torch

from tests import oracle
from tests.inference.test_inference import assert_agree
from tests.random_systems import Term, sparse
from tests.systems import probes
from torchfuzzy.functional.norms import S_NORMS, T_NORMS
from torchfuzzy.spec.operators import INTEGRATING

LAYOUTS = cycle(["loose", "deep", "overhang", "nested", "loose"])
METHODS = [(*method, next(LAYOUTS)) for method in product(oracle.AND, oracle.AGGREGATE, INTEGRATING)]


def check(system, dtypes=(torch.float64,), rows=9):
    """On random rows, rows on knots, and rows far outside."""
    x = probes(system, rows)
    x = np.concatenate([x, x[:2] * [[1e6], [-1e6]]])
    expected, model = oracle.predict(system, x), system.build()
    for dtype in dtypes:
        with torch.no_grad():
            assert_agree(system, model(torch.tensor(x, dtype=dtype)), expected, 1e-4)


def test_the_oracle_knows_every_operator():
    assert oracle.AND.keys() == T_NORMS.keys()
    assert oracle.AGGREGATE.keys() == S_NORMS.keys()


@pytest.mark.parametrize("conjunction", oracle.AND)
def test_conjunctions_and_their_duals(conjunction):
    check(sparse(12, 5, conjunction=conjunction, input_shape="trapezoid"), rows=60)


@pytest.mark.parametrize(("implication", "aggregation", "defuzzifier", "layout"), METHODS)
def test_each_method(implication, aggregation, defuzzifier, layout):
    seed = METHODS.index((implication, aggregation, defuzzifier, layout))
    method = {"implication": implication, "aggregation": aggregation, "defuzzifier": defuzzifier}
    shape = "trapezoid" if implication == "drastic_product" else "triangle"  # It keeps the top alone.
    check(sparse(5, seed, input_shape="trapezoid", output_shape=shape, layout=layout, outputs=(4,), **method))


@pytest.mark.parametrize("defuzzifier", INTEGRATING)
@pytest.mark.parametrize("implication", ["min", "product", "bounded_difference"])
@pytest.mark.parametrize("shape", ["triangle", "gaussian"])
def test_very_narrow_terms_with_equal_peaks(shape, implication, defuzzifier):
    options = {"input_shape": "trapezoid", "weights": False, "implication": implication, "defuzzifier": defuzzifier}
    system = sparse(7, 3, outputs=(3,), **options)
    y, terms = system.outputs[0], {}
    for name, share, width in zip(y.terms, (0.13, 0.52, 0.9), (2e-4, 5e-4, 1e-3), strict=True):
        peak, reach = y.low + share * (y.high - y.low), width * (y.high - y.low)
        terms[name] = Term(shape, (peak, reach) if shape == "gaussian" else (peak - reach, peak, peak + 2 * reach))
    check(replace(system, outputs=[y._replace(terms=terms)]), (torch.float32, torch.float64))
