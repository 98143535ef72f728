"""The metrics mean the same on narrow and on wide layers."""

import math

import pytest
import torch

import torchfuzzy as fz
from torchfuzzy.metrics import Coverage, MeanRuleLength, Redundancy, RuleCount

WIDTHS = [8, 40, 384, 1500]


def gaussian_rules(centres, sigma, extra=()):
    """A rule for each row of ``centres``, joined by the product."""
    inputs = [
        fz.Variable(f"x{i}", (-2, 2), {f"t{r}": fz.Gaussian(c, sigma) for r, c in enumerate(column)}, clamp=False)
        for i, column in enumerate(centres.T.tolist())
    ]
    premises = [" and ".join(f"{v.name} is t{r}" for v in inputs) for r in range(len(centres))]
    rules = [f"if {premise} then y is one" for premise in premises]
    output = fz.Variable("y", (0, 2), {"one": fz.Constant(1)})
    return fz.Mamdani(inputs, [output], [*rules, *extra], "product", defuzzifier="center_average")


@pytest.mark.parametrize("width", WIDTHS)
def test_a_fresh_layer_is_distinct_and_covers_only_near_rows(width):
    torch.manual_seed(0)
    layer, x = fz.MamdaniLayer(width, 2, rules=32 if width < 1000 else 8), torch.randn(200, width)
    assert Redundancy()(layer) < 0.15
    assert Coverage()(layer, x) == 1
    assert Coverage(0.01)(layer, x) > 0.95
    assert Coverage(0.01)(layer, x + 5) == 0
    assert Coverage()(layer, x + 30) == 0


@pytest.mark.parametrize("width", WIDTHS[:3])
@pytest.mark.parametrize("noise", [0, 0.05])
def test_copied_rules_are_redundant(width, noise):
    torch.manual_seed(0)
    centres = torch.randn(2, width).repeat(4, 1) + noise * torch.randn(8, width)
    assert Redundancy()(gaussian_rules(centres, width**0.25)) == 6 / 8


@pytest.mark.parametrize(("width", "strength"), [(2, math.exp(-1)), (4, math.exp(-2)), (36, math.exp(-18 / 3))])
def test_only_long_products_count_by_a_root(width, strength):
    model = gaussian_rules(torch.zeros(1, width), 1, ["otherwise y is one"])
    x = torch.ones(3, 1, width)  # one sigma away on each input
    assert Coverage(0.99 * strength)(model, x) == 1
    assert Coverage(1.01 * strength)(model, x) == 0


def test_a_product_below_float32_still_covers():
    model = gaussian_rules(torch.zeros(1, 400), 1)
    assert Coverage()(model, torch.ones(1, 400)) == 1  # e⁻²⁰⁰, whose tenth root is e⁻²⁰


def test_masked_rules_do_not_cover():
    model = gaussian_rules(torch.tensor([[0.0], [4.0]]).expand(2, 9), 1)
    model.active = [False, True]
    assert Coverage(0.01)(model, torch.tensor([[0.0], [4.0], [4.0], [4.0]]).expand(4, 9)) == 0.75


def test_a_given_method_is_kept():
    # Half a sigma apart, two Gaussians share Φ(-0.25) / Φ(0.25) = 0.67 of their area; on 16 inputs, 0.19.
    model = gaussian_rules(torch.tensor([[0.0], [0.5]]).expand(2, 16), 1)
    assert Redundancy(method="geometric_mean")(model) == 0.5
    assert Redundancy()(model) == 0


@pytest.mark.parametrize("metric", [RuleCount, MeanRuleLength, Coverage, Redundancy])
def test_keywords_reach_torchmetrics(metric):
    built = metric(sync_on_compute=False, dist_sync_on_step=True)
    assert (built.sync_on_compute, built.dist_sync_on_step) == (False, True)
    with pytest.raises(ValueError, match="treshold"):
        metric(treshold=0.5)
