"""Rule similarity, against hand calculation, dense integration and quasi-Monte Carlo.

Here a rule is a list with one condition for each input: a term, ``Not(term)``, or ``None`` to leave it out.
"""

import math
from dataclasses import dataclass
from functools import cache
from itertools import combinations, combinations_with_replacement, pairwise

import numpy as np
import pytest
import torch
from scipy.stats import qmc

import torchfuzzy as fz
from tests.examples import assert_same, bumpy, shake, tipper
from torchfuzzy import Gaussian, Trapezoid, Triangle, learn
from torchfuzzy.estimators import SSFRegressor, WangMendelRegressor
from torchfuzzy.similarity import METHODS, RuleSimilarity, overlap_areas, rule_similarity

UNIT = (0.0, 1.0)
OUTPUT = fz.Variable("y", UNIT, {"low": Triangle(0, 0.25, 0.5)})
PER_INPUT = ("min", "product", "geometric_mean", "area_sum")

each_method = pytest.mark.parametrize("method", METHODS)
each_dtype = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["float32", "float64"])
each_kind = pytest.mark.parametrize("kind", ["gaussian", "triangle", "mixed"])


@dataclass(frozen=True)
class Not:
    term: object


def bare(condition):
    return condition.term if isinstance(condition, Not) else condition


def build(rules, ranges=None, dtype=torch.float64):
    """A model in which every rule has terms of its own."""
    inputs = [
        fz.Variable(f"x{d}", ranges[d] if ranges else UNIT, {f"t{r}": bare(c) for r, c in enumerate(column) if c})
        for d, column in enumerate(zip(*rules, strict=True))
    ]
    lines = []
    for r, rule in enumerate(rules):
        premise = " and ".join(f"x{d} is {'not ' * isinstance(c, Not)}t{r}" for d, c in enumerate(rule) if c)
        lines.append(f"if {premise} then y is low" if premise else "otherwise y is low")
    return fz.Mamdani(inputs, [OUTPUT], lines, dtype=dtype)


def unpack(model):
    """The inverse of ``build``: a model's rules and ranges, without the inputs that no rule names."""
    named = [{c.variable: c for c in rule.conditions} for rule in model.rules]
    inputs = [variable for variable in model.inputs if any(variable.name in rule for rule in named)]

    def condition(variable, c):
        return c and (Not(variable.terms[c.term]) if c.negated else variable.terms[c.term])

    return [[condition(v, rule.get(v.name)) for v in inputs] for rule in named], [v.range for v in inputs]


def similarity(model, method):
    with torch.no_grad():
        return rule_similarity(model, method).cpu().double().numpy()


def random_rules(kind, count, inputs, seed=0, spread=0.15):
    """Rules that overlap. Of the mixed ones, the first names every input."""
    rng = np.random.default_rng(seed)

    def draw(shapes):
        centre, shape = 0.5 + spread * rng.uniform(-1, 1), rng.choice(shapes)
        left, right = 0.3 + spread * rng.uniform(-0.5, 0.5, 2)
        return {
            "gaussian": Gaussian(centre, left / 2.4),
            "triangle": Triangle(centre - left, centre, centre + right),
            "trapezoid": Trapezoid(centre - left, centre - left / 4, centre + right / 4, centre + right),
            "shoulder": Trapezoid(0, 0, centre, centre + right / 2),
            "negated": Not(Triangle(0, 0, centre)),
            "absent": None,
        }[shape]

    mixed = [*["gaussian", "triangle", "trapezoid"] * 3, "shoulder", "negated", "absent"]
    return [
        [draw([kind] if kind != "mixed" else mixed if r else mixed[:-1]) for _ in range(inputs)] for r in range(count)
    ]


# The reference, in NumPy.


def membership(condition, x, ends):
    low, high = ends
    if condition is None:
        return 1.0 * ((x >= low) & (x <= high))
    if isinstance(condition, Not):
        return membership(None, x, ends) * (1 - membership(condition.term, x, ends))
    if isinstance(condition, Gaussian):
        return np.exp(-0.5 * ((x - condition.center) / condition.sigma) ** 2)
    a, b, c, d = condition.corners
    rise = (x - a) / (b - a) if b > a else 1.0 * (x >= max(a, low) if a <= low else x >= a)
    fall = (d - x) / (d - c) if d > c else 1.0 * (x <= min(d, high) if d >= high else x <= d)
    return np.minimum(rise, fall).clip(0, 1)


def cell_edges(conditions, ends, cells=2000):
    """Fine cells that cover the conditions, with an edge at every corner and jump."""
    breaks = set(ends)
    for term in filter(None, map(bare, conditions)):
        is_gaussian = isinstance(term, Gaussian)
        breaks |= {term.center + k * term.sigma for k in (-9, -3, 0, 3, 9)} if is_gaussian else set(term.corners)
    pieces = [np.linspace(left, right, cells, endpoint=False) for left, right in pairwise(sorted(breaks))]
    return np.concatenate([*pieces, [max(breaks)]])


@cache
def dense_areas(first, second, ends=UNIT):
    edges = cell_edges([first, second], ends)
    both = [membership(condition, (edges[1:] + edges[:-1]) / 2, ends) for condition in (first, second)]
    widths = np.diff(edges) / (ends[1] - ends[0])
    return (np.minimum(*both) * widths).sum(), (np.maximum(*both) * widths).sum()


def dense_similarity(first, second, method, ranges):
    common, total = np.array([dense_areas(*one) for one in zip(first, second, ranges, strict=True)]).T
    ratios = common / total
    return {
        "min": ratios.min(),
        "product": ratios.prod(),
        "geometric_mean": ratios.prod() ** (1 / len(ratios)),
        "area_sum": common.sum() / total.sum(),
    }[method]


@cache
def sobol(inputs):
    return qmc.Sobol(inputs, seed=0).random_base2(16).T.copy()


def sampled_volume(first, second, ranges):
    """∫min(A, B) is ∫A times the mean of min(1, B / A) over points drawn from A, the smaller rule."""

    def size(rule):
        return math.prod(dense_areas(c, c, ends)[0] for c, ends in zip(rule, ranges, strict=True))

    first, second = sorted((first, second), key=size)
    ratio = 1.0
    for a, b, ends, uniform in zip(first, second, ranges, sobol(len(first)), strict=True):
        edges = cell_edges([a], ends, 300)
        mass = np.append(0, np.cumsum(membership(a, (edges[1:] + edges[:-1]) / 2, ends) * np.diff(edges)))
        x = np.interp(uniform * mass[-1], mass, edges)
        ratio = ratio * membership(b, x, ends) / membership(a, x, ends)
    common = size(first) * np.minimum(ratio, 1).mean()
    return common / (size(first) + size(second) - common)


def assert_matches_the_reference(model, most_pairs=12):
    rules, ranges = unpack(model)
    found = {method: similarity(model, method) for method in METHODS}
    assert all(matrix.shape == (len(rules), len(rules)) for matrix in found.values())
    pairs = sorted(combinations(range(len(rules)), 2), key=lambda pair: -found["area_sum"][pair])
    for i, j in pairs[:most_pairs] + pairs[most_pairs:][-2:]:
        for method in PER_INPUT:
            expected = dense_similarity(rules[i], rules[j], method, ranges)
            assert found[method][i, j] == pytest.approx(expected, abs=2e-5), (method, i, j)
        expected = sampled_volume(rules[i], rules[j], ranges)
        assert found["volume"][i, j] == pytest.approx(expected, abs=1e-3), (i, j)
        assert found["volume_root"][i, j] ** len(ranges) == pytest.approx(expected, abs=1e-3), (i, j)


# Worked values.


def box(left, right):
    return Trapezoid(left, left, right, right)


def test_the_six_measures():
    assert tuple(METHODS) == (*PER_INPUT, "volume", "volume_root")


@pytest.mark.parametrize(("ratios", "product"), [((0.4, 0.4, 0.4), 0.064), ((0.4, 0.9, 0.9), 0.324)])
def test_the_papers_values_for_min_and_product(ratios, product):
    # A triangle inside another, under the same peak: S is the ratio of their bases, and so is M5 for one input.
    model = build([[Triangle(0, 0.5, 1)] * 3, [Triangle(0.5 - s / 2, 0.5, 0.5 + s / 2) for s in ratios]])
    expected = {"min": 0.4, "product": product, "geometric_mean": product ** (1 / 3)}
    assert {method: similarity(model, method)[0, 1] for method in expected} == pytest.approx(expected)
    assert similarity(model, "volume")[0, 1] == pytest.approx(product, abs=1e-3)


@pytest.mark.parametrize(("common", "printed"), [((0.4, 0.4), 0.5), ((0.4, 0.35), 0.47)])
def test_the_papers_values_for_area_sum(common, printed):
    model = build([[box(0.1, 0.9)] * 2, [Triangle(0.5 - area, 0.5, 0.5 + area) for area in common]])
    intersection, union = overlap_areas(model)
    assert intersection[0, 1].tolist() == pytest.approx(common)
    assert union[0, 1].tolist() == pytest.approx([0.8, 0.8])
    assert similarity(model, "area_sum")[0, 1] == pytest.approx(sum(common) / 1.6)
    assert round(similarity(model, "area_sum")[0, 1], 2) == printed


def test_the_volume_of_two_squares():
    model = build([[box(0.1, 0.5)] * 2, [box(0.3, 0.7)] * 2])
    assert similarity(model, "volume")[0, 1] == pytest.approx(1 / 7, abs=1e-3)
    assert similarity(model, "volume_root")[0, 1] == pytest.approx(7**-0.5, abs=1e-3)


@pytest.mark.parametrize("inputs", [1, 4, 16, 64])
@pytest.mark.parametrize("distance", [0.1, 1, 4, 10])
def test_the_volume_of_gaussians_of_one_width(inputs, distance):
    # The plane halfway between the centres cuts a normal tail off each.
    model = build([[Gaussian(0.3, 0.02)] * inputs, [Gaussian(0.3 + 0.02 * distance / inputs**0.5, 0.02)] * inputs])
    tails = math.erfc(distance / 8**0.5)
    assert similarity(model, "volume")[0, 1] == pytest.approx(tails / (2 - tails), abs=1e-3)
    assert similarity(model, "volume_root")[0, 1] == pytest.approx((tails / (2 - tails)) ** (1 / inputs), abs=2e-3)


def test_the_tipper_by_hand():
    # Poor and good share 1/8 of the service range and cover 5/8. Rancid is 1/4 of the food range.
    expected = {"min": 0.2, "product": 0.05, "geometric_mean": 0.05**0.5, "area_sum": 0.375 / 1.625}
    assert {method: similarity(tipper(), method)[0, 1] for method in expected} == pytest.approx(expected, abs=1e-6)


# The five axioms.


@each_method
@each_kind
@each_dtype
def test_axioms_bounded_symmetric_and_one_exactly_for_equal_rules(method, kind, dtype):
    for seed, inputs in enumerate([1, 3, 6]):
        rules = random_rules(kind, 4, inputs, seed, spread=0.3)
        found = similarity(build(rules + rules[:2], dtype=dtype), method)
        equal = np.array([[a == b for a in rules + rules[:2]] for b in rules + rules[:2]])
        assert ((found >= 0) & (found <= 1)).all()
        np.testing.assert_array_equal(found, found.T)
        np.testing.assert_array_equal(found.diagonal(), 1)
        np.testing.assert_allclose(found[equal], 1, rtol=0, atol=10 * torch.finfo(dtype).eps)
        assert (found[~equal] < 0.999).all()


@each_method
@each_kind
def test_the_order_of_rules_and_inputs_does_not_matter(method, kind):
    rules = random_rules(kind, 4, 3)
    backwards = similarity(build([rule[::-1] for rule in rules[::-1]]), method)
    np.testing.assert_allclose(backwards[::-1, ::-1], similarity(build(rules), method), atol=1e-6)


@each_method
@pytest.mark.parametrize("seed", range(3))
def test_axiom_zero_exactly_for_disjoint_rules(method, seed):
    rules = random_rules("triangle", 8, 3, seed, spread=0.5)
    apart = np.array(
        [[[a.right <= b.left or b.right <= a.left for a, b in zip(r, s, strict=True)] for r in rules] for s in rules]
    )
    assert (apart.any(2) & ~apart.all(2)).any()
    # M4 breaks the paper's axiom: it is 0 only for rules that are disjoint on every input.
    disjoint = apart.all(2) if method == "area_sum" else apart.any(2)
    np.testing.assert_array_equal(similarity(build(rules), method) == 0, disjoint)


@each_method
def test_area_sum_alone_is_not_zero_for_rules_that_are_disjoint_on_one_input(method):
    left, right = Triangle(0, 0.25, 0.5), Triangle(0.5, 0.75, 1)
    found = similarity(build([[left, left], [left, right], [right, right]]), method)
    assert found[0, 1] == (pytest.approx(1 / 3) if method == "area_sum" else 0)
    assert found[0, 2] == 0


def moved(condition, shift, scale):
    if isinstance(condition, Not):
        return Not(moved(condition.term, shift, scale))
    if isinstance(condition, Gaussian):
        return Gaussian(shift + scale * condition.center, scale * condition.sigma)
    return condition and type(condition)(*(shift + scale * point for point in condition.parameters))


@each_method
@each_kind
@pytest.mark.parametrize("seed", range(2))
def test_axiom_unchanged_by_shifting_and_scaling(method, kind, seed):
    rng = np.random.default_rng(seed)
    rules, scales = random_rules(kind, 4, 3, seed), 10 ** rng.uniform(-4, 4, 3)
    changes = list(zip(scales * rng.uniform(-100, 100, 3), scales, strict=True))
    other = [[moved(c, *change) for c, change in zip(rule, changes, strict=True)] for rule in rules]
    expected = similarity(build(rules), method)
    ranges = [(shift, shift + scale) for shift, scale in changes]
    np.testing.assert_allclose(similarity(build(other, ranges), method), expected, atol=1e-6)
    if kind != "mixed":
        # With the ranges left in place, M4 needs one scale for all inputs.
        scales = [0.3] * 3 if method == "area_sum" else [0.3, 1, 5]
        other = [[moved(c, 0.4, scale) for c, scale in zip(rule, scales, strict=True)] for rule in rules]
        np.testing.assert_allclose(similarity(build(other), method), expected, atol=1e-6)


# Accuracy.

CONDITIONS = {
    "triangles": [Triangle(0, 5, 10), Triangle(2, 3, 9), Triangle(-4, 1, 4), Triangle(7, 11, 14), Triangle(4, 4.1, 5)],
    "trapezoids": [Trapezoid(1, 3, 6, 9), Trapezoid(2, 4, 7, 10), Trapezoid(-3, -1, 2, 12)],
    "vertical edges": [Triangle(3, 3, 8), Triangle(1, 6, 6), box(3, 6), Trapezoid(6, 6, 7, 9)],
    "gaussians": [Gaussian(5, 1), Gaussian(5, 2), Gaussian(6, 1), Gaussian(6.5, 1 + 1e-6), Gaussian(0, 3)],
    "odd gaussians": [Gaussian(4, 0.02), Gaussian(12, 9), Gaussian(5 + 1e-6, 1)],
    "shoulders": [Triangle(0, 0, 5), Triangle(5, 10, 10), Trapezoid(-2, -2, 3, 6), Trapezoid(4, 8, 13, 13)],
    "negated": [Not(Triangle(2, 5, 8)), Not(Triangle(0, 0, 5)), Not(Trapezoid(-3, 1, 2, 6)), Not(box(3, 6))],
    "negated gaussians": [Not(Gaussian(5, 1)), Not(Gaussian(1, 2.5))],
    "left out": [None],
}


@pytest.mark.parametrize(("first", "second"), list(combinations_with_replacement(CONDITIONS, 2))[:-1])
def test_areas_agree_with_dense_integration(first, second, device):
    conditions, ends = CONDITIONS[first] + CONDITIONS[second] * (first != second), (0.0, 10.0)
    expected = np.array([[dense_areas(a, b, ends) for b in conditions] for a in conditions])
    for dtype in (torch.float64, torch.float32):
        with torch.no_grad():
            areas = overlap_areas(build([[c] for c in conditions], [ends], dtype).to(device))
        np.testing.assert_allclose(torch.cat(areas, 2).cpu(), expected, rtol=0, atol=1e-5)


def test_for_one_input_volume_is_the_ratio_of_areas():
    conditions, ends = [c for group in CONDITIONS.values() for c in group], (0.0, 10.0)
    expected = [[np.divide(*dense_areas(a, b, ends)) for b in conditions] for a in conditions]
    found = similarity(build([[c] for c in conditions], [ends]), "volume")
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-3)


@each_kind
@pytest.mark.parametrize("inputs", range(1, 9))
def test_volume_agrees_with_quasi_monte_carlo(kind, inputs):
    rules = random_rules(kind, 3, inputs, seed=inputs, spread=0.25 / inputs**0.5)
    rules.append([moved(c, 0.01, 1) if isinstance(c, Gaussian | Triangle) else c for c in rules[0]])
    pairs = [(0, 1), (1, 2), (0, 3)]
    expected = [sampled_volume(rules[i], rules[j], [UNIT] * inputs) for i, j in pairs]
    assert max(expected) > 0.1
    for dtype in (torch.float64, torch.float32):
        found = similarity(build(rules, dtype=dtype), "volume")
        assert [found[pair] for pair in pairs] == pytest.approx(expected, abs=1e-3)


@each_dtype
@pytest.mark.parametrize("inputs", [1, 8, 64])
@pytest.mark.parametrize(
    "terms",
    [
        [Gaussian(0.1, 0.04), Gaussian(0.9, 0.07)],
        [Gaussian(0, 1e-4), Gaussian(1, 1e-4)],
        [Gaussian(0.5, 1e-4), Gaussian(0.5, 0.5)],
        [Triangle(0, 0.2, 0.51), Triangle(0.5, 0.9, 1)],
        [Triangle(0, 0.1, 0.2), Triangle(0.8, 0.9, 1)],
        [Triangle(0, 0.1, 0.2), Gaussian(0.9, 0.1)],
        [Triangle(0, 0.1, 0.2), Gaussian(0.9, 1e-3)],
    ],
    ids=["gaussians", "spikes", "spike inside", "feet touch", "disjoint", "tail", "triangle and spike"],
)
def test_far_apart_rules_are_never_similar_negative_or_nan(terms, inputs, dtype):
    model = build([[term] * inputs for term in terms], dtype=dtype)
    for method in METHODS:
        found = rule_similarity(model, method)[0, 1]
        assert 0 <= found.item() < 1e-3, method
        assert torch.autograd.grad(found, model.input_terms)[0].isfinite().all(), method


# Gradients and training.


@each_method
@each_kind
def test_gradcheck(method, kind):
    model = build(random_rules(kind, 3, 2, seed=1))
    # gradcheck nudges the tensor that it is given in place, which is the model's own.
    assert torch.autograd.gradcheck(lambda _: rule_similarity(model, method), model.input_terms, atol=1e-4)


@each_method
@each_dtype
def test_gradients_are_finite_for_equal_touching_and_disjoint_rules(method, dtype):
    conditions = [c for group in CONDITIONS.values() for c in group[:2]] + [Triangle(5, 7, 9), Gaussian(5, 1)]
    model = build([[c, c] for c in conditions + conditions[:1]], [(0, 10)] * 2, dtype)
    rule_similarity(model, method).sum().backward()
    assert model.input_terms.grad.isfinite().all()
    assert model.input_terms.grad.any()
    assert model.output_terms.grad is None


@pytest.mark.parametrize(("settings", "excess"), [({}, 0.3), ({"margin": 0.7}, 0.1), ({"margin": 0.9}, 0)])
def test_the_penalty_by_hand(settings, excess):
    # Of the three pairs, one has similarity 0.8 and two have none.
    model = build([[box(0.1, 0.6)], [box(0.1, 0.5)], [box(0.7, 0.9)]])
    penalty = RuleSimilarity("min").penalty(model, **settings)
    assert penalty.shape == ()
    assert penalty.item() == pytest.approx(excess**2 / 3)


@each_method
@pytest.mark.parametrize("kind", ["gaussian", "triangle"])
def test_the_penalty_separates_rules(method, kind):
    model = build(random_rules(kind, 3, 2, spread=0.02), dtype=torch.float32)
    measure, distinct = RuleSimilarity(method), ~np.eye(3, dtype=bool)
    assert similarity(model, method)[distinct].min() > 0.7
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(25):
        optimizer.zero_grad()
        measure.penalty(model).backward()
        optimizer.step()
    assert similarity(model, method)[distinct].max() < 0.55


# Models.


@each_method
@each_dtype
def test_the_result_follows_the_models_dtype_and_device(method, dtype, device):
    rules = random_rules("mixed", 5, 3)
    model, measure = build(rules, dtype=dtype).to(device), RuleSimilarity(method)
    assert isinstance(measure, torch.nn.Module)
    found = rule_similarity(model, method)
    for result in (found, measure.penalty(model), *overlap_areas(model)):
        assert (result.dtype, result.device.type) == (dtype, device.type)
    torch.testing.assert_close(measure(model), found)
    np.testing.assert_allclose(found.detach().cpu(), similarity(build(rules), method), atol=1e-4)


def test_the_default_is_the_geometric_mean():
    assert_same(rule_similarity(tipper()), rule_similarity(tipper(), "geometric_mean"))


@pytest.mark.parametrize(
    "estimator", [SSFRegressor(schedule=learn.Schedule(draws=20), random_state=0), WangMendelRegressor(terms=4)]
)
def test_learned_rule_bases(estimator):
    x, y = bumpy()
    assert_matches_the_reference(estimator.fit(x.numpy(), y.numpy()).model_)


def test_terms_that_training_has_moved():
    assert_matches_the_reference(shake(tipper()))
    assert_matches_the_reference(shake(build(random_rules("mixed", 4, 3)), 0.02))


def test_otherwise_leaves_every_input_out():
    model = build([[Triangle(0, 0.5, 1), box(0.2, 0.4)], [None, None], [None, None]])
    assert similarity(model, "product")[0, 1] == pytest.approx(0.1)
    assert_matches_the_reference(model)


@each_method
def test_inputs_that_no_active_rule_names_do_not_count(method):
    rules = random_rules("triangle", 3, 2)
    model = build([*([a, None, b, None] for a, b in rules), [None, Gaussian(0.5, 0.1), None, None]])
    model.active = [True, True, True, False]
    np.testing.assert_allclose(similarity(model, method), similarity(build(rules), method), atol=1e-9)


@each_method
def test_masked_rules_are_left_out_until_revived(method):
    model = build(random_rules("gaussian", 4, 2))
    whole = similarity(model, method)
    for mask in ([True, False, True, True], [False, True, False, False], [False] * 4, [True] * 4):
        model.active = mask
        np.testing.assert_allclose(similarity(model, method), whole[np.ix_(mask, mask)], atol=1e-9)
        if sum(mask) < 2:
            assert RuleSimilarity(method).penalty(model).item() == 0


@each_method
def test_weights_and_conclusions_play_no_part(method):
    plain = tipper("if service is poor then tip is low\nif service is good then tip is low")
    other = tipper("if service is poor then tip is high with 0.1\nif service is good then tip is mid")
    assert_same(rule_similarity(other, method), rule_similarity(plain, method))


@each_method
def test_rules_with_no_conditions_at_all_are_equal(method):
    np.testing.assert_array_equal(similarity(tipper("otherwise tip is low\notherwise tip is high"), method), 1)


@pytest.mark.parametrize(
    "premise",
    [
        "service is poor or food is rancid",
        "(service is poor or service is good) and food is rancid",
        "service is good and service is not poor",
    ],
)
def test_a_rule_that_is_not_one_set_for_each_input_is_named(premise):
    model = tipper(f"if service is excellent then tip is high\nif {premise} then tip is low")
    for call in (overlap_areas, RuleSimilarity("min").penalty, *map(RuleSimilarity, METHODS)):
        with pytest.raises(fz.FuzzyError) as error:
            call(model)
        assert premise in str(error.value)
    model.active = [True, False]
    assert rule_similarity(model).tolist() == [[1]]


def test_an_unknown_method_is_refused_with_the_choices():
    with pytest.raises(fz.FuzzyError, match="geometric_mean"):
        rule_similarity(tipper(), "jaccard")
    with pytest.raises(fz.FuzzyError, match="jaccard"):
        RuleSimilarity("jaccard")
