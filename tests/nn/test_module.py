"""``Mamdani`` as an ordinary module, and its behaviour at the edges."""

import copy
import io
import math
import pickle
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise

import pandas as pd
import pytest
import torch
from torch.testing import assert_close

import torchfuzzy as fz
from tests.examples import FOOD, RULES, SERVICE, TIP, assert_same, shake, tipper, uniform
from tests.random_systems import grid, sparse

# Rules fire 0.7 (mid) and 0.3 (high); a triangle of base 10 clipped at w has area 10w - 5w².
TIP_AT_POINT = (4.55 * 15 + 2.55 * 25) / (4.55 + 2.55)
POINT = torch.tensor([[6.5, 9.8]])


def test_tipper_by_hand(device):
    model, x = tipper().to(device), POINT.to(device)
    assert model(x).item() == pytest.approx(TIP_AT_POINT)
    assert model.firing(x).tolist()[0] == pytest.approx([0, 0.7, 0.3])
    assert model.coverage(x).item() == pytest.approx(0.7)
    assert tipper(defuzzifier="center_average").to(device)(x).item() == pytest.approx(18)


@pytest.mark.parametrize("shape", [(), (0,), (3,), (2, 0), (2, 3, 4)])
@pytest.mark.parametrize("build", [tipper, grid((6, 6)).build, sparse(8, sizes=(3, 3)).build])
def test_any_leading_shape(build, shape, device):
    model, x = build().to(device), uniform(*shape, 2).to(device)
    for mode in (torch.enable_grad, torch.no_grad, torch.inference_mode):
        with mode():
            assert model(x).shape == (*shape, 1)
            assert model.firing(x).shape == (*shape, len(model.rules))
            assert model.coverage(x).shape == shape
    model(x).nansum().backward()


def test_float64_input_gets_the_numbers_as_written():
    x = fz.Variable("x", (0, 1), {"up": fz.Triangle(0.1, 0.7, 0.9)})
    model = fz.Mamdani([x], [TIP], "if x is up then tip is low")
    for each in (model, copy.deepcopy(model).double()):
        assert each.firing(torch.tensor([0.4], dtype=torch.float64)).item() == pytest.approx(0.5, abs=1e-15)
    assert model.inputs[0] == x
    assert model(torch.tensor([[0]])).dtype == torch.float32


def test_inputs_are_clamped_and_gaps_stay_in_their_row(device):
    model = tipper().to(device)
    x = torch.tensor([[99, math.inf], [10, 10], [math.nan, 3], [0, 7], [5, math.nan]], device=device)
    y = model(x)[:, 0]
    assert y[:2].tolist() == pytest.approx([25, 25])
    assert y[2:].isnan().all()
    y[:2].sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_defaults_of_outputs_and_inputs():
    model = fz.Mamdani([SERVICE, replace(FOOD, default=9.8)], [replace(TIP, default=12)], RULES)
    assert model(torch.tensor([[0, 7], [6.5, math.nan]]))[:, 0].tolist() == pytest.approx([12, TIP_AT_POINT])
    assert "9.8 if missing" in str(model)
    assert "12 if no rule fires" in str(model)


@pytest.mark.parametrize("defuzzifier", ["centroid", "center_average"])
def test_no_rules_and_only_otherwise(defuzzifier):
    assert tipper("", defuzzifier=defuzzifier)(POINT).isnan().all()
    model = tipper("otherwise tip is mid with 0.1", defuzzifier=defuzzifier)
    assert model(POINT).item() == pytest.approx(15)
    assert model.coverage(POINT).item() == 0


def test_shared_conclusions_are_aggregated():
    rules = ["if service is good then tip is mid", "if service is excellent then tip is mid with 0.5"]
    rules.append("if food is delicious then tip is high with 0.3125")
    for order in (rules, rules[::-1]):
        assert tipper(order)(POINT).item() == pytest.approx(TIP_AT_POINT)


@pytest.mark.parametrize("defuzzifier", ["centroid", "center_average"])
@pytest.mark.parametrize("conjunction", ["product", "einstein"])
@pytest.mark.parametrize("shape", [lambda c: fz.Triangle(c - 1, c, c + 1), lambda c: fz.Gaussian(c, 0.3)])
def test_hundreds_of_inputs_do_not_underflow(shape, conjunction, defuzzifier):
    inputs = [fz.Variable(f"x{i}", (0, 1), {"a": shape(0), "b": shape(1)}) for i in range(300)]
    rules = [
        f"if {' and '.join(f'x{i} is {term}' for i in range(300))} then tip is {tip}"
        for term, tip in (("a", "low"), ("b", "high"))
    ]
    model = fz.Mamdani(inputs, [TIP], rules, conjunction, defuzzifier=defuzzifier)
    y = model(torch.tensor([[0.5], [0.4]]).expand(2, 300))
    assert y[:, 0].tolist() == pytest.approx([15, 5], abs=5e-3)
    y.sum().backward()
    assert model.input_terms.grad.isfinite().all()


@pytest.mark.parametrize(("origin", "unit", "dtype"), [(101_325, 1, torch.float32), (1.7e18, 1e6, torch.float64)])
def test_narrow_range_far_from_zero(origin, unit, dtype):
    def shifted(variable):
        terms = {n: fz.Triangle(*(origin + p * unit for p in t.parameters)) for n, t in variable.terms.items()}
        return fz.Variable(variable.name, (origin, origin + variable.span * unit), terms)

    model = fz.Mamdani([shifted(SERVICE), shifted(FOOD)], [TIP], RULES)
    x = (origin + unit * torch.tensor([6.5, 9.75], dtype=torch.float64)).to(dtype)
    assert model(x).item() == pytest.approx(TIP_AT_POINT, abs=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_any_parameters_give_valid_ordered_terms(seed):
    bells = fz.Variable("bells", (0, 1), {name: fz.Gaussian(i / 2, 0.2) for i, name in enumerate("abc")})
    model = shake(fz.Mamdani([SERVICE, FOOD, bells], [TIP], RULES), size=2.0, seed=seed)
    for variable in (*model.inputs, *model.outputs):
        assert all(a.middle <= b.middle for a, b in pairwise(variable.terms.values()))
    x = uniform(200, 3)
    assert_close(fz.nn.memberships(model.inputs[0], x[:, 0]).sum(1), torch.ones(200))
    assert_close(fz.Mamdani.from_system(model.system)(x), model(x), equal_nan=True)


def test_training_fits_a_shifted_system():
    x = uniform(300, 2) * 0.9 + 0.5
    target, model = shake(tipper(), 0.04, seed=3)(x).detach(), tipper()
    keep = target[:, 0].isfinite()
    optimizer, losses = torch.optim.Adam(model.parameters(), 0.005), []
    for _ in range(100):
        optimizer.zero_grad()
        losses.append((model(x[keep]) - target[keep]).square().mean())
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] / 10


@torch.no_grad()
@pytest.mark.parametrize("build", [tipper, sparse(8, sizes=(3, 3)).build])
def test_nothing_goes_stale(build):
    model, x = build(), uniform(50, 2)
    first, state = model(x), copy.deepcopy(model.state_dict())
    model.output_terms.data.add_(0.01)
    assert_same(model(x), fz.Mamdani.from_system(model.system)(x))
    assert not torch.equal(model(x).nan_to_num(), first.nan_to_num())
    model.load_state_dict(state)
    assert_same(model(x), first)
    assert_close(model.double()(x.double()).float(), first, equal_nan=True, atol=1e-3, rtol=0)
    model.active = [False] * len(model.active)
    assert model(x).isnan().all()


def test_copies_are_equal_and_independent():
    model, x = shake(tipper(train_weights=True)), uniform(50, 2)
    with torch.no_grad():
        expected = model(x)
    copies = copy.deepcopy(model), pickle.loads(pickle.dumps(model))
    shake(model)
    for each in copies:
        assert_same(each(x), expected)


@pytest.mark.parametrize("compact", [False, True])
def test_pruned_state_loads_into_a_fresh_model(compact, device):
    model, x = shake(tipper()).to(device), uniform(50, 2).to(device)
    model.active = [False, True, True]
    expected = model(x)
    if compact:
        model.compact()
        assert [list(v.terms) for v in model.inputs] == [["good", "excellent"], ["delicious"]]
        model(x).nansum().backward()
    file, fresh = io.BytesIO(), tipper().to(device)
    torch.save(model.state_dict(), file)
    fresh.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert_close(fresh(x), expected, equal_nan=True)
    assert list(map(str, fresh.rules)) == [line.strip() for line in RULES.strip().splitlines()[1:]]


def test_chunks_join_up_with_and_without_gradients():
    model, x = grid((7, 7)).build(), torch.tensor(grid((7, 7)).sample(150_001), dtype=torch.float32)
    expected = torch.cat([model(rows) for rows in x.split(5000)])
    assert_close(model(x), expected)
    with torch.no_grad():
        assert_close(model(x), expected)


def test_tables_are_matched_by_name():
    table = pd.DataFrame({"note": ["a"], "food": [9.8], "service": [6.5]}, index=[7])
    assert tipper().predict(table).loc[7, "tip"] == pytest.approx(TIP_AT_POINT)
    with pytest.raises(fz.FuzzyError, match=r"no column 'food'.*'Food'"):
        tipper().predict(table.rename(columns={"food": "Food"}))
    with pytest.raises(fz.FuzzyError, match="'food' has 'nice' in row 7"):
        tipper().predict(table.assign(food="nice"))
    with pytest.raises(fz.FuzzyError, match="2 inputs: service, food"):
        tipper()(torch.zeros(4, 3))


def test_validate_names_gaps_dead_rules_and_conflicts():
    extra = "if food is rancid and food is delicious then tip is low\nif service is good then tip is high"
    gap, dead, conflict = tipper(RULES + extra).validate()
    assert (gap.kind, dead.kind, conflict.kind) == ("gap", "dead rule", "conflict")
    assert "service = 0, food = 7.5" in gap.message
    assert (dead.rules, conflict.rules) == ((3,), (1, 4))
    assert grid((3, 4)).build().validate() == []


def test_printing_shows_terms_and_rules():
    text = str(tipper())
    assert "good: Triangle(0, 5, 10)" in text
    assert all(line.strip() in text for line in RULES.splitlines())


def test_import_loads_little_but_torch():
    code = "import sys, torchfuzzy as fz; fz.Mamdani; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"pandas", "sklearn", "pytorch_lightning", "matplotlib", "pydantic"} & set(loaded.split())


def test_a_recomputed_batch_has_the_same_gradients_of_both_orders(monkeypatch):
    def slopes():
        model, x = shake(sparse(8, sizes=(3, 3)).build().double(), 0.002), sparse(8, sizes=(3, 3)).sample(300)
        sources = [torch.tensor(x, requires_grad=True), *model.parameters()]
        first = torch.autograd.grad(model(sources[0]).nansum(), sources, create_graph=True)
        return first, torch.autograd.grad(first[0].square().sum(), sources)

    expected = slopes()
    monkeypatch.setattr("torchfuzzy.inference.chunks.MAX_KEPT", 1)
    monkeypatch.setattr("torchfuzzy.inference.chunks.CHUNK_BYTES", 16_000)
    assert_close(slopes(), expected)


def test_an_explanation_sums_to_a_locked_prediction():
    y = fz.Variable("y", (0, 10), {"far": fz.Constant(-6), "near": fz.Constant(2)}, lock=True)
    rules = ["if service is good then y is far", "otherwise y is near"]
    model = fz.Mamdani([SERVICE], [y], rules, defuzzifier="center_average")
    assert model.explain([[5.0], [0.0]]).to_numpy().tolist() == [[-3, 1, 2], [0, 2, 0]]


def test_an_oversized_layer_or_structure_is_refused(monkeypatch):
    with pytest.raises(fz.FuzzyError, match="more rules than the limit"):
        fz.MamdaniLayer(2, 1, 10**9)
    state = fz.MamdaniLayer(2, 1, 5).state_dict()
    with pytest.raises(fz.FuzzyError, match="structure is damaged"):
        fz.MamdaniLayer(2, 1).load_state_dict(state | {"structure": state["structure"][:-9]})
    monkeypatch.setattr("torchfuzzy.nn.stored.MAX_STRUCTURE_BYTES", 100)
    with pytest.raises(fz.FuzzyError, match="more bytes in structure than the limit"):
        fz.MamdaniLayer(2, 1).load_state_dict(state)
