"""Exported files give the model's numbers in the C++ fuzzylite and in Octave, or are refused with the cause."""

import warnings
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import torchfuzzy as fz
from tests.examples import shake, tipper
from tests.formats.test_writers import (
    CASES,
    ESTIMATORS,
    PRODUCTS,
    awkward_names,
    built,
    fitted,
    in_pyfuzzylite,
    outputs,
    rows,
    small,
    with_outputs,
)
from tests.formats.tools import in_fuzzylite, in_octave
from torchfuzzy.cli.app import app

pytestmark = pytest.mark.filterwarnings("ignore:A .fis file cannot clamp")

# Each end of these ranges is crossed by a rising and by a falling edge, as after tuning.
CROSSING = """
    input a in [-1, 1]
      lo: Triangle(-1.2, -1.2, 0.9)
      mid: Triangle(-1.3, 0.1, 1.4)
      hi: Triangle(-1.1, 1.3, 1.3)
    input b in [0, 10]
      lo: Triangle(-3, 1, 12)
      hi: Trapezoid(2, 11, 12, 13)
    output y in [0, 10]
      lo: Triangle(0.5, 2, 6)
      hi: Triangle(4, 8, 9.5)
"""
SINGLE = "if a is lo then y is lo\nif a is hi then y is hi\nif a is mid then y is hi with 0.3"
PAIRS = "if a is lo and b is lo then y is lo\nif a is mid and b is hi then y is hi\nif a is hi and b is lo then y is hi"
FAINT = """
    input a in [0, 40]
      lo: Gaussian(0, 2)
      hi: Gaussian(3, 2.2)
    output y in [0, 10]
      lo: Triangle(0.5, 2, 6)
      hi: Triangle(4, 8, 9.5)
    if a is lo then y is lo
    if a is hi then y is hi with 0.5
"""


def crossing(settings, rules):
    return fz.from_text(settings + CROSSING + rules)


def tuned_line():
    terms = {"t0": fz.Triangle(-1, -1, 1), "t1": fz.Triangle(-1, 1, 1)}
    rules = ["if e is t0 then y is -1", "if e is t1 then y is 1"]
    model = fz.Mamdani(
        [fz.Variable("e", (-1, 1), terms)], [fz.Variable("y", (-1, 1))], rules, defuzzifier="center_average"
    )
    x = torch.linspace(-1, 1, 64).unsqueeze(1)
    fz.learn.tune(model, x, 0.8 * x)
    return built(model.system)


def layer(width):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return built(fz.nn.MamdaniLayer(width, 1, 8).system)


def tsukamoto(term):
    x = fz.Variable("x", (0, 1), {"hi": fz.Triangle(0, 1, 1), "lo": fz.Triangle(0, 0, 1)})
    y = fz.Variable("y", (0, 10), {"up": term, "down": fz.Ramp(9, 1)})
    return fz.Mamdani([x], [y], "if x is hi then y is up\nif x is lo then y is down", defuzzifier="tsukamoto").double()


def with_term(model, term):
    first, *others = model.inputs
    return built(model.system, inputs=(replace(first, terms={**first.terms, "lo": term}), *others))


SATURATING = {
    "tipper": lambda: built(tipper().system),
    "tuned line": tuned_line,
    "shaken tipper": lambda: built(shake(tipper()).system),
    "crossing, one condition": partial(crossing, "defuzzifier: center_average", SINGLE),
    "crossing, product": partial(crossing, PRODUCTS + "center_average", PAIRS),
    "crossing, weighted sum": partial(crossing, PRODUCTS + "weighted_sum", PAIRS),
    "crossing, min": partial(crossing, "conjunction: min", PAIRS),
    "crossing, or": partial(crossing, "conjunction: min", PAIRS.replace("mid and", "mid or")),
    "one rule": partial(small, "if a is lo then y is lo"),
    "gap in an average": partial(
        small, "if a is lo then y is -5\nif b is lo then y is 5", PRODUCTS + "center_average", default=5
    ),
    **{name: partial(small, *CASES[name], default=3.1) for name in CASES if name != "negated conclusions"},
}
OTHERS = {
    "names": awkward_names,
    "faint average": partial(fz.from_text, "defuzzifier: center_average" + FAINT),
    "faint centroid": partial(fz.from_text, FAINT),
    "faint product": partial(fz.from_text, "implication: product, aggregation: sum" + FAINT),
    "narrow layer": partial(layer, 3),
    **{name: partial(lambda name: fitted(name)[0], name) for name in ESTIMATORS},
}
NOT_FOR_MATLAB = {
    "probor": partial(
        small,
        "if a is lo or b is hi then y is lo\nif c is hi then y is hi",
        "conjunction: product, aggregation: probor",
    ),
    "gap in a sum": partial(small, "if a is very lo then y is 4", PRODUCTS + "weighted_sum", default=0),
    "unused operator": partial(small, "if a is very lo then y is lo\notherwise y is hi", "conjunction: nilpotent_min"),
    "hedges": partial(small, "if a is very lo then y is lo\nif b is not somewhat hi then y is hi"),
}
NOT_FOR_OCTAVE = {"wide layer": partial(layer, 256), "ramps": partial(tsukamoto, fz.Ramp(2, 8))}
NOT_FOR_OCTAVE["low peak"] = partial(
    small, "if a is lo then y is hi with 0.0002", "implication: product, defuzzifier: largest_of_maximum"
)
MODELS = SATURATING | OTHERS | NOT_FOR_MATLAB | NOT_FOR_OCTAVE


@cache
def model_named(name):
    return MODELS[name]()


def probes(name, margin):
    """Rows that reach ``margin`` ranges past each end, and the two corners of the ranges."""
    model = model_named(name)
    low, high = np.array([variable.range for variable in model.inputs]).T
    if name in ESTIMATORS:
        return fitted(name)[1][:40].astype(float).clip(np.where(low == 0, -1, low), high)
    return np.vstack([low, high, rows(model, margin)])


def assert_agree(model, found, x, tolerance, unfired=np.nan):
    expected = outputs(model, x)
    if not model.outputs[0].is_categorical:
        span = model.outputs[0].span
        expected = np.where(np.isnan(expected), unfired, expected)
        np.testing.assert_allclose(found / span, expected / span, rtol=0, atol=tolerance)
    elif model.system.defuzzifier == "softmax":
        np.testing.assert_allclose(torch.tensor(found).softmax(1), expected, rtol=0, atol=1e-6)
    else:
        clear = np.diff(np.sort(expected)[:, -2:])[:, 0] > 1e-6
        assert clear.mean() > 0.5
        np.testing.assert_array_equal(found.argmax(1)[clear], expected.argmax(1)[clear])


def sampled(model, **sampling):
    """The model on the tool's own samples, so that the two can agree closely."""
    return model if model.outputs[0].is_categorical else with_outputs(model, **sampling)


@pytest.mark.parametrize("name", MODELS)
def test_fll_in_fuzzylite(name, tmp_path):
    model, x, path = model_named(name), probes(name, 0.5), tmp_path / "a.fll"
    fz.save(model, path, fill=False)
    tolerance = 1e-3 if model.system.integrates else 1e-5
    assert_agree(model, in_fuzzylite(path, x), x, tolerance)
    assert_agree(model, outputs(fz.load(path), x), x, tolerance)
    assert_agree(model, in_pyfuzzylite(path, x), x, tolerance)


@pytest.mark.parametrize("name", MODELS)
def test_fis_in_fuzzylite(name, tmp_path):
    model, path = sampled(model_named(name), resolution=100), tmp_path / "a.fis"
    x = probes(name, 0.5 * (name in SATURATING))
    fz.save(model, path, dialect="fuzzylite", fill=False)
    assert_agree(model, in_fuzzylite(path, x), x, 1e-5)
    assert_agree(model, outputs(fz.load(path), x), x, 1e-7)


IN_OCTAVE = [(name, "matlab") for name in SATURATING | OTHERS]
IN_OCTAVE += [(name, "octave") for name in (*NOT_FOR_MATLAB, "gap in an average", "faint centroid", "FuzzyClassifier")]


@pytest.fixture(scope="module")
def octave(tmp_path_factory):
    """Each case's model, rows and what Octave gave. Octave takes no row outside the ranges."""
    folder, cases = tmp_path_factory.mktemp("octave"), {}
    for place, (name, dialect) in enumerate(IN_OCTAVE):
        model = sampled(model_named(name), resolution=101, sampling="ends")
        fz.save(model, folder / f"{place}.fis", dialect=dialect, fill=False)
        cases[f"{place}.fis"] = model, probes(name, 0)[:8]
    found = in_octave(folder, {file: x for file, (_, x) in cases.items()})
    return {key: (*cases[file], found[file]) for key, file in zip(IN_OCTAVE, cases, strict=True)}


def test_fis_in_octave(octave, subtests):
    for (name, dialect), (model, x, found) in octave.items():
        with subtests.test(name=name, dialect=dialect):
            assert not isinstance(found, str), found
            if model.system.integrates:  # Octave halves the two end samples, where these terms are not all 0
                assert_agree(model, found, x, 1e-2 if name in ESTIMATORS else 1e-3)
            else:
                assert_agree(model, found, x, 1e-9, unfired=sum(model.outputs[0].range) / 2)


@pytest.mark.parametrize("name", SATURATING)
def test_matlabs_fis_saturates_outside_the_ranges(name, tmp_path):
    model, x = sampled(model_named(name), resolution=101, sampling="ends"), probes(name, 1)
    with warnings.catch_warnings(action="error"):
        fz.save(model, tmp_path / "a.fis")
    assert_agree(model, outputs(fz.load(tmp_path / "a.fis"), x), x, 1e-8, unfired=sum(model.outputs[0].range) / 2)


def test_a_tuned_line_keeps_its_end_values(tmp_path):
    fz.save(model_named("tuned line"), tmp_path / "a.fis")
    x = [[-1.5], [0.5], [30]]
    np.testing.assert_allclose(outputs(fz.load(tmp_path / "a.fis"), x)[:, 0], [-0.8, 0.4, 0.8], atol=0.02)


@pytest.mark.parametrize("build", [OTHERS["faint average"], partial(crossing, "defuzzifier: center_average", PAIRS)])
def test_an_input_that_must_be_clamped_warns(build, tmp_path):
    model, path = build(), tmp_path / "a.fis"
    with pytest.warns(UserWarning, match="cannot clamp inputs such as 'a'"):
        fz.save(model, path)
    assert "Note: Clamp 'a' to" in path.read_text()
    assert_agree(model, outputs(fz.load(path), rows(model)), rows(model), 1e-9)


def test_a_scaled_file_reads_back_with_its_own_weights(tmp_path):
    fz.save(model_named("faint centroid"), tmp_path / "a.fll")
    assert "with 5e+99" in (tmp_path / "a.fll").read_text()
    assert [rule.weight for rule in fz.load(tmp_path / "a.fll").rules] == [1, 0.5]
    fz.save(tipper(), tmp_path / "a.fll")
    assert "with" not in (tmp_path / "a.fll").read_text()


def narrow(width):
    return small("if a is lo then y is lo", terms={"lo": fz.Triangle(5.01, 5.01 + width / 2, 5.01 + width)})


PLAIN = "if a is lo and b is lo then y is lo"
TWINS = "if a is lo then y is lo with 0.5\nif a is lo then y is hi with 0.5"
LOW_PEAK = "otherwise y is hi with 0.00001"
LOW_PEAK_SETTINGS = "implication: product, aggregation: probor, defuzzifier: largest_of_maximum"
HALF_HIGH = {"lo": fz.Triangle(8, 12, 14)}
TINY_RANGE = "input a in [0, 1e-5]\n  lo: Triangle(0, 0, 1e-5)\noutput y in [0, 1]\nif a is lo then y is 1"
NOT_FOR_FUZZYLITE = [
    (partial(tsukamoto, fz.Sigmoid(5, 2)), "'up' of 'y' is a Sigmoid, which fuzzylite 6 does not invert"),
    (partial(tsukamoto, fz.SShape(2, 8)), "SShape, which fuzzylite 6 does not invert"),
    (lambda: with_term(small(PLAIN), fz.Arc(1, 0)), "Arc, which fuzzylite 6 lacks"),
    (partial(fz.from_text, "aggregation: probor" + FAINT), "ignores rules that fire below 1e-6, which changes 'y'"),
    (partial(small, TWINS, "defuzzifier: mean_of_maximum", resolution=200), "separate tops"),
    (partial(small, LOW_PEAK, LOW_PEAK_SETTINGS, resolution=200), "moves the maximum of 'y'"),
    (partial(small, TWINS, "aggregation: drastic_sum", resolution=200), "Gaussian, .* under 'drastic_sum'"),
    (partial(fz.from_text, "defuzzifier: center_average\n" + TINY_RANGE), "only 1e-05 long"),
]


@pytest.mark.parametrize(("build", "message"), NOT_FOR_FUZZYLITE)
def test_what_fuzzylite_gets_wrong_is_written_for_pyfuzzylite_only(build, message, tmp_path):
    model, path = build(), tmp_path / "a.fll"
    with pytest.raises(fz.FuzzyError, match=message):
        fz.save(model, path)
    with pytest.raises(fz.FuzzyError, match=message):
        fz.save(model, tmp_path / "a.fis", dialect="fuzzylite")
    fz.save(model, path, pyfuzzylite=True)
    assert_agree(model, in_pyfuzzylite(path, rows(model)), rows(model), 1e-3)


@pytest.mark.parametrize(
    ("build", "file", "options", "message"),
    [
        (partial(narrow, 0.05), "a.fis", {}, "'lo' of 'y' .* between the file's 101 samples"),
        (partial(narrow, 0.002), "a.fll", {}, "between the file's 2,000 samples"),
        (partial(small, PLAIN, "implication: nilpotent_min", terms=HALF_HIGH, default=1), "a.fll", {}, "empty"),
        (partial(small, PLAIN, PRODUCTS + "weighted_sum", default=2), "a.fis", {"dialect": "octave"}, "Octave stops"),
        (partial(small, PLAIN, cutoff=0.1), "a.fll", {}, "no cutoff"),
        (partial(tsukamoto, fz.Constant(3)), "a.fis", {"dialect": "fuzzylite"}, "mix values with Tsukamoto"),
        (partial(small, PLAIN, "defuzzifier: bisector"), "a.fis", {"dialect": "octave"}, "Octave's bisector"),
        (partial(small, PLAIN, "conjunction: nilpotent_min"), "a.fis", {"dialect": "octave"}, "'nilpotent_min'"),
        (partial(small, "if a is lo then y is very lo"), "a.fis", {"dialect": "octave"}, "hedge in a conclusion"),
        (lambda: with_term(small(PLAIN), fz.Bell(0, 1, 2.5)), "a.fis", {"dialect": "octave"}, "slope of a Bell"),
        (
            lambda: with_term(small(PLAIN), fz.SigmoidDifference(0.8, 9, 9, 0.2)),
            "a.fis",
            {"dialect": "octave"},
            "second sigmoid",
        ),
    ],
)
def test_refusals_name_the_cause(build, file, options, message, tmp_path):
    with pytest.raises(fz.FuzzyError, match=message):
        fz.save(build(), tmp_path / file, **options)


def test_the_command_line_writes_for_octave(tmp_path):
    fz.save(model_named("probor"), tmp_path / "a.json")
    done = CliRunner().invoke(
        app, ["convert", str(tmp_path / "a.json"), str(tmp_path / "a.fis"), "--dialect", "octave"]
    )
    assert done.exit_code == 0, done.output
    assert "AggMethod='algebraic_sum'" in (tmp_path / "a.fis").read_text()
