"""The exported C, against the textbook's oracle and the module."""

import re

import numpy as np
import pytest
import torch

import torchfuzzy as fz
from tests import oracle
from tests.deploy.tools import STRICT, gap, in_c, needs_arm, needs_gcc, on_cortex_m4, run
from tests.examples import tipper
from tests.forms import FORMS, SHAPES, of_shapes
from tests.inference.on_standin import rows_for
from tests.random_systems import any_system, grid, near_grid

pytestmark = needs_gcc


def assert_agrees(model, x, folder):
    x = torch.as_tensor(x).float()
    with torch.no_grad():
        assert gap(model, in_c(model, x, folder), model(x.double()).numpy()) < 1e-4


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_modules_numbers(name, tmp_path):
    torch.manual_seed(0)
    model = FORMS[name]()
    x = rows_for(model, 60)
    x[0, 0] = torch.nan
    x[1, 0] = torch.inf if model.inputs[0].clamp else 50
    assert_agrees(model, x, tmp_path)


@pytest.mark.parametrize("seed", [*range(24), 1021, 1065])
def test_random_systems_give_the_textbooks_numbers(seed, tmp_path):
    system = any_system(seed)
    x = system.sample(8 if seed < 1000 else 100, margin=0.05)
    model = system.build()
    assert gap(model, in_c(model, x, tmp_path), oracle.predict(system, x)) < 1e-4


@pytest.mark.parametrize("change", ["moved_input", "or", "conflict", "left_out"])
def test_a_grid_with_other_rules(change, tmp_path):
    system = near_grid(change, weights=True)
    x = system.sample(30)
    assert gap(system.build(), in_c(system.build(), x, tmp_path), oracle.predict(system, x)) < 1e-4


def test_rows_on_the_vertical_edges_of_a_grid(tmp_path):
    steps = {f"t{i}": fz.Trapezoid(i, i, i + 1, i + 1) for i in range(12)}
    inputs = [fz.Variable(name, (0, 12), steps) for name in "ab"]
    rules = [f"if a is t{i} and b is t{j} then y is {i + 12 * j}" for i in range(12) for j in range(12)]
    model = fz.Mamdani(inputs, [fz.Variable("y", (0, 144))], rules, defuzzifier="center_average")
    np.testing.assert_allclose(in_c(model, [[0, 0], [3, 0.5], [3, 1], [12, 12]], tmp_path)[:, 0], [0, 2.5, 8.5, 143])


@pytest.mark.parametrize("defuzzifier", ["centroid", "bisector", "largest_of_maximum"])
def test_every_shape_as_an_output(defuzzifier, tmp_path):
    model = of_shapes(list(SHAPES), list(SHAPES)[::-1], "very", defuzzifier=defuzzifier)
    assert_agrees(model, torch.linspace(0.1, 9.9, 9)[:, None], tmp_path)


@pytest.mark.parametrize(("low", "span"), [(1e6, 100.0), (0.0, 1e-9), (-1e12, 3e12)])
def test_any_units(low, span, tmp_path):
    terms = {"low": fz.Triangle(low, low, low + span), "high": fz.Gaussian(low + span, span / 3)}
    model = fz.Mamdani(
        [fz.Variable("x", (low, low + span), terms)],
        [fz.Variable("y", (0, 1))],
        "if x is low then y is 0\nif x is high then y is 1",
        defuzzifier="center_average",
    )
    assert_agrees(model, low + span * torch.linspace(0, 1, 9)[:, None], tmp_path)


def test_rows_far_from_every_gaussian_keep_their_result(tmp_path):
    torch.manual_seed(0)
    assert_agrees(fz.MamdaniLayer(3, 2, 5), 30 * torch.randn(20, 3), tmp_path)


def test_a_tsukamoto_sigmoid_near_its_top(tmp_path):
    model = of_shapes([fz.Gaussian(5, 1)], ["Sigmoid"], defuzzifier="tsukamoto")
    model = fz.Mamdani(model.inputs, model.outputs, "if x is t0 then y is t0")
    assert_agrees(model, [[5.0001]], tmp_path)


def test_a_layer_of_short_rules(tmp_path):
    torch.manual_seed(0)
    assert_agrees(fz.MamdaniLayer(3, 2, 8, max_conditions=2, shape="gaussian").eval(), torch.randn(20, 3), tmp_path)


def test_names_stay_text(tmp_path):
    names = ["*/ #error /*", "int", "??/", "a\nb\\", "1st", "温度", "湿度", "x" * 200, "\u202eevil"]
    shop = fz.Variable.categorical("level", names)
    inputs = [fz.Variable(name, (0, 1), {name: fz.Triangle(0, 1, 1)}) for name in names]
    verdict = fz.Variable.categorical("outputs", names)
    rules = [
        fz.Rule(
            fz.Clause("or", (fz.Condition(name, name), fz.Condition("level", name))), (fz.Condition("outputs", name),)
        )
        for name in names
    ]
    x = torch.rand(5, len(names) + 1, generator=torch.Generator().manual_seed(0))
    x[:, -1] = torch.arange(5)
    assert_agrees(fz.Mamdani([*inputs, shop], [verdict], rules), x, tmp_path)


def test_the_file_shows_its_rules_and_terms_and_has_no_state(tmp_path):
    fz.save(tipper(), tmp_path / "fan.c")
    text = (tmp_path / "fan.c").read_text()
    assert all(str(rule) in text for rule in tipper().rules)
    assert "/* good: Triangle(0, 5, 10) */" in text
    assert re.findall("#include (.*)", text) == ['"fan.h"', "<math.h>"]
    assert "void fan(const float inputs[], float outputs[]);" in (tmp_path / "fan.h").read_text()
    run(tmp_path, "gcc", *STRICT, "-Wconversion", "-Wshadow", "-Wdouble-promotion", "-c", "fan.c")
    symbols = [line.split()[-2:] for line in run(tmp_path, "nm", "fan.o").splitlines()]
    assert [each for each in symbols if each[0] not in "rt"] == [["T", "fan"]]


@pytest.mark.parametrize(("stem", "function"), [("my-fan 2", "my_fan_2"), ("exp", "model_exp"), ("7x7", "x_7x7")])
def test_the_function_is_named_after_the_file(stem, function, tmp_path):
    fz.save(tipper(), tmp_path / f"{stem}.c")
    run(tmp_path, "gcc", *STRICT, "-c", f"{stem}.c", "-o", "model.o")
    assert f"T {function}\n" in run(tmp_path, "nm", "model.o")


def test_a_header_of_the_users_own_is_not_overwritten(tmp_path):
    (tmp_path / "fan.h").write_text("mine")
    with pytest.raises(fz.FuzzyError, match=r"fan\.h exists"):
        fz.save(tipper(), tmp_path / "fan.c")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    with pytest.raises(fz.FuzzyError, match="cannot be called 'a b'"):
        fz.save(tipper(), tmp_path / "other.c", name="a b")


@needs_arm
@pytest.mark.parametrize("implication", ["min", "product"])
def test_a_controller_fits_and_runs_on_a_cortex_m4(implication, tmp_path):
    system = grid((7, 7), implication=implication)
    x = system.sample(20)
    sizes, found = on_cortex_m4(system.build(), x, tmp_path)
    assert sizes["flash"] <= 4096
    assert sizes["static"] == 0
    assert gap(system.build(), found, oracle.predict(system, x)) < 1e-4
