"""The shortcuts of sampled outputs, against a dense integral, the general form and values by hand."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import torchfuzzy as fz
from tests import oracle
from tests.inference.test_inference import assert_agree
from tests.random_systems import sparse

LAYOUTS = ("loose", "deep", "nested", "overhang")


def weakened(system, factor):
    return replace(system, rules=[rule._replace(weight=rule.weight * factor) for rule in system.rules])


def assert_within_a_ten_thousandth(system, dtypes=(torch.float32, torch.float64)):
    x, model = system.sample(25), system.build()
    expected = oracle.predict(system, x)
    for dtype in dtypes:
        for tracked in (False, True):
            with torch.set_grad_enabled(tracked):
                assert_agree(system, model(torch.tensor(x, dtype=dtype)), expected, 1e-4)


@pytest.mark.parametrize("factor", [1, 0.1, 1e-6])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("implication", "aggregation"), [("min", "probor"), ("min", "einstein_sum"), ("product", "probor")]
)
def test_centroids_under_s_norms_near_the_sum(implication, aggregation, layout, factor):
    system = sparse(10, 31, layout=layout, implication=implication, aggregation=aggregation)
    assert_within_a_ten_thousandth(weakened(system, factor))


@pytest.mark.parametrize("factor", [1, 1e-3, 1e-12, 1e-28])
@pytest.mark.parametrize("terms", [2, 6, 11])
@pytest.mark.parametrize("aggregation", ["max", "sum"])
def test_tables_of_curved_terms_hold_for_faint_firing(aggregation, terms, factor):
    system = sparse(25, 32, outputs=(terms,), output_shape="gaussian", aggregation=aggregation)
    assert_within_a_ten_thousandth(weakened(system, factor))


def always(terms, weights, **settings):
    x = fz.Variable("x", (0, 1), {"any": fz.Trapezoid(0, 0, 1, 1)})
    y = fz.Variable("y", (0, 20), {f"t{i}": term for i, term in enumerate(terms)})
    return fz.Mamdani([x], [y], [f"if x is any then y is t{i} with {w}" for i, w in enumerate(weights)], **settings)


@pytest.mark.parametrize(
    ("kind", "expected"),
    # At 1/2 the tops are [1, 5], [4, 8], [5.5, 6.5] and [15, 17]. The last term stays lower.
    [("mean", (7 * 4.5 + 2 * 16) / 9), ("smallest", 1), ("largest", 17)],
)
def test_tied_maxima_that_overlap_by_hand(kind, expected):
    corners = [(14, 16, 18), (0, 2, 8), (2, 6, 10), (5, 6, 7), (17, 19, 20)]
    model = always([fz.Triangle(*c) for c in corners], [0.5] * 4 + [0.4], defuzzifier=f"{kind}_of_maximum")
    x = torch.tensor([[0.5]], requires_grad=True)
    assert model(x).item() == pytest.approx(expected, abs=5e-3)
    assert torch.autograd.grad(model(x), x)[0].item() == 0


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_plateaus_that_tie_or_nearly_tie_count_once(dtype):
    boxes = [fz.Trapezoid(a, a, b, b) for a, b in ((0, 10), (1, 12), (2, 16))]
    for first, second in product(range(13), repeat=2):
        weights = [1 - steps * torch.finfo(dtype).eps for steps in (0, first, second)]
        x = torch.zeros(1, dtype=dtype, requires_grad=True)
        y = always(boxes, weights, implication="product")(x)
        assert y.item() == pytest.approx(8, abs=1e-4)
        assert torch.autograd.grad(y, x)[0].isfinite().all()


def test_a_term_whose_tail_alone_is_in_range_has_the_centroid_of_that_tail():
    y = np.linspace(0, 20, 400_001)
    tail = np.exp(-(((y + 12) / 2) ** 2) / 2)
    value = always([fz.Gaussian(-12, 2)], [1], aggregation="probor")(torch.zeros(1)).item()
    assert value == pytest.approx(np.trapezoid(tail * y) / np.trapezoid(tail), abs=2e-3)


@pytest.mark.parametrize("aggregation", ["max", "sum", "probor"])
@pytest.mark.parametrize("second", [fz.Triangle(3, 8, 10), fz.Gaussian(7, 1)])
@torch.no_grad()
def test_a_summed_or_above_1_clips_nothing(second, aggregation):
    x = fz.Variable("x", (0, 1), {"any": fz.Trapezoid(0, 0, 1, 1), "up": fz.Triangle(0, 1, 1)})
    y = fz.Variable("y", (0, 10), {"first": fz.Trapezoid(0, 1, 3, 5), "second": second})
    over, full = (
        fz.Mamdani([x], [y], [rule, "if x is up then y is second"], disjunction="sum", aggregation=aggregation)
        for rule in ("if x is any or x is up then y is first", "if x is any then y is first")
    )
    assert_close(over(torch.tensor([0.7])), full(torch.tensor([0.7])))


def test_the_mean_of_a_term_with_two_humps_by_hand():
    humps = fz.Discrete(0, 0, 2, 1, 4, 0, 10, 0, 14, 1, 18, 0)
    # At 1/2 the tops are [1, 3] and [12, 16].
    value = always([humps], [0.5], defuzzifier="mean_of_maximum")(torch.zeros(1)).item()
    assert value == pytest.approx((2 * 2 + 4 * 14) / 6, abs=5e-3)


@pytest.mark.parametrize("implication", ["min", "product"])
@pytest.mark.parametrize("kind", ["mean", "smallest", "largest"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_frequent_ties_agree_with_the_general_form(layout, kind, implication):
    options = {"input_shape": "trapezoid", "weights": False, "implication": implication}
    system = sparse(25, 33, layout=layout, defuzzifier=f"{kind}_of_maximum", **options)
    model, x = system.build(), torch.tensor(system.sample(60))
    with fz.nn.general_form():
        expected = model(x)
    assert_close(model(x), expected, equal_nan=True)


@pytest.mark.parametrize("conjunction", ["min", "product"])
def test_a_needle_of_a_gaussian_is_true_at_its_centre(conjunction):
    x = fz.Variable("x", (0, 1), {"needle": fz.Gaussian(0.5, 1e-20)})
    model = fz.Mamdani([x], [fz.Variable("y", (0, 9), {})], "if x is needle then y is 3", conjunction,
                       defuzzifier="center_average")  # fmt: skip
    np.testing.assert_array_equal(model.firing(torch.tensor([[0.5], [0.6]])).detach(), [[1], [0]])
