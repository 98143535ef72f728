"""Exported files predict what their systems do, here and in pyfuzzylite."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch

import torchfuzzy as fz
from tests.systems import SYSTEMS
from torchfuzzy import estimators
from torchfuzzy.data.encoding import encode
from torchfuzzy.formats import fis, fll

pytestmark = pytest.mark.filterwarnings("ignore:A .fis file cannot clamp")

ESTIMATORS = ["FuzzyRegressor", "FuzzyClassifier", "SSFRegressor", "WangMendelRegressor", "RoughFuzzyClassifier"]
INPUTS = "".join(f"input {name} in [0, 1]\n  lo: Triangle(0, 0, 1)\n  hi: Triangle(0, 1, 1)\n" for name in "abc")
OUTPUT = "output y in [0, 10]\n  lo: Triangle(0, 2, 6)\n  hi: Gaussian(7, 1)\n"


def built(system, **changes):
    return fz.Mamdani.from_system(replace(system, **changes), dtype=torch.float64)


def with_outputs(model, **changes):
    return built(model.system, outputs=tuple(replace(output, **changes) for output in model.outputs))


def small(rules, settings="conjunction: min", **changes):
    return with_outputs(fz.from_text(f"{settings}\n{INPUTS}{OUTPUT}{rules}"), **changes)


def outputs(model, x):
    with torch.no_grad():
        return model(torch.as_tensor(x, dtype=torch.float64)).numpy()


def rows(model, margin=0.0):
    low, high = np.array([variable.range for variable in model.inputs]).T
    return low + (high - low) * np.random.default_rng(0).uniform(-margin, 1 + margin, (40, len(low)))


def in_pyfuzzylite(path, x):
    engine = pytest.importorskip("fuzzylite").FllImporter().from_string(path.read_text(encoding="utf-8"))
    for variable, column in zip(engine.input_variables, np.asarray(x).T, strict=True):
        variable.value = column
    with np.errstate(all="ignore"):
        engine.process()
    return np.stack([np.broadcast_to(variable.value, len(x)) for variable in engine.output_variables], axis=1)


def exported(model, path, x, **options):
    """What the file predicts, by each engine that reads it."""
    fz.save(model, path, **options)
    yield outputs(fz.load(path), x)
    if path.suffix == ".fll":
        yield in_pyfuzzylite(path, x)


def check(model, path, x, tolerance=1e-7, **options):
    spans, expected = np.array([output.span for output in model.outputs]), outputs(model, x)
    if path.suffix == ".fis" and options.get("dialect") != "fuzzylite":
        expected = np.where(np.isnan(expected), [sum(output.range) / 2 for output in model.outputs], expected)
    for found in exported(model, path, x, **options):
        np.testing.assert_allclose(found / spans, expected / spans, rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", list(SYSTEMS)[::2])
def test_seeded_systems_as_fll(name, tmp_path):
    model = built(SYSTEMS[name].build().system)
    check(model, tmp_path / "a.fll", rows(model, 0.1), 1e-3 if model.system.integrates else 1e-7)


@pytest.mark.parametrize("name", SYSTEMS)
def test_seeded_systems_as_fis(name, tmp_path):
    model = with_outputs(SYSTEMS[name].build(), resolution=101, sampling="ends")
    try:
        fis.dumps(model.system)
    except fz.FuzzyError as error:
        if "one connective" not in str(error) or name.startswith("grid"):
            raise
        kept = [
            r for r in model.rules if r.is_conjunction and len({c.variable for c in r.conditions}) == len(r.conditions)
        ]
        model = built(model.system, rules=tuple(kept))
    check(model, tmp_path / "a.fis", rows(model))


@cache
def fitted(name):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(0, 10, (120, 2)), columns=["größe (mm)", "max"])
    y = table["größe (mm)"] - table["max"] / 2
    if name.startswith("Fuzzy"):
        table["colour"] = rng.choice(["red", "not red", "1"], len(table))
        y += 4 * (table["colour"] == "red")
    if name.endswith("Classifier"):
        y = pd.qcut(y, 3, labels=["low", "Low", "very high"]).astype(str)
    options = {"terms": 3} if name == "SSFRegressor" else {"max_rules": 6} if name.startswith("Fuzzy") else {}
    model = getattr(estimators, name)(random_state=0, **options).fit(table, y).model_
    return built(model.system, fallback=None), encode(model.system, table).numpy()


@pytest.mark.parametrize("suffix", [".fis", ".fll"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_learned_models(name, suffix, tmp_path):
    (model, x), path = fitted(name), tmp_path / f"a{suffix}"
    if name.endswith("Regressor"):
        check(model, path, x, {".fis": 1e-2, ".fll": 1e-4}[suffix] if model.system.integrates else 1e-7, fill=False)
        return
    expected = outputs(model, x)
    clear = np.diff(np.sort(expected)[:, -2:])[:, 0] > 1e-6
    assert clear.mean() > 0.8
    for found in exported(model, path, x, fill=False):
        assert (found.argmax(1) == expected.argmax(1))[clear].all()
        if model.system.defuzzifier == "softmax":
            np.testing.assert_allclose(torch.tensor(found).softmax(1), expected, atol=1e-7)
    assert "largest output" in path.read_text(encoding="utf-8")


@pytest.mark.parametrize("dumps", [fis.dumps, fll.dumps])
def test_fills_and_the_fallback_must_be_waived(dumps):
    system = fitted("RoughFuzzyClassifier")[0].system
    system = replace(system, fallback=0.5, inputs=tuple(replace(v, default=2.5) for v in system.inputs))
    with pytest.raises(fz.FuzzyError, match=r"(?s)fill=False.*fallback=False"):
        dumps(system)
    assert "with 2.5 beforehand" in dumps(system, fill=False, fallback=False)


NESTED = "if a is lo and (b is hi or c is not lo) then y is lo\nif a is hi or b is lo and c is hi then y is hi"
PRODUCTS = "conjunction: product, defuzzifier: "
CASES = {
    "nested under max": (NESTED, "conjunction: product, disjunction: max"),
    "nested under a sum": (NESTED, PRODUCTS + "center_average"),
    "negated conclusions": ("if a is lo then y is not lo\nif b is hi then y is not hi", "conjunction: min"),
    "two conclusions": ("if a is lo then y is lo and y is hi\notherwise y is lo with 0.2", "conjunction: min"),
    "heavy average": ("if a is lo then y is 14.2 with 7\notherwise y is hi", PRODUCTS + "center_average"),
    "heavy sum": ("if a is lo then y is -3 with 7\nif b is hi then y is hi", PRODUCTS + "weighted_sum"),
    "default": ("if a is lo then y is lo", "implication: product"),
    "default of an average": ("if a is lo then y is lo", PRODUCTS + "center_average"),
}


@pytest.mark.parametrize("suffix", [".fis", ".fll"])
@pytest.mark.parametrize("case", CASES)
def test_constructions_hold_inside_and_outside_the_range(case, suffix, tmp_path):
    model = small(*CASES[case], resolution=101, sampling="ends", default=3.1)
    check(model, tmp_path / f"a{suffix}", rows(model, 0.5))


def test_hedges_do_not_carry_on_to_later_conclusions(tmp_path):
    model = small("if a is not very lo then y is somewhat lo and y is hi", resolution=100)
    check(model, tmp_path / "a.fll", rows(model))
    check(model, tmp_path / "a.fis", rows(model), dialect="fuzzylite")


def awkward_names():
    names = ["very", "Very", "very_", "é", "e", "it's", "it_s", "a\nb", "温度", "湿度", "1", "any", "pi", "#%"]
    names += ["-big", "+big", "max", "a b", "Рост", "Вес", "a//b"]
    terms = {name: fz.Gaussian(place, 2) for place, name in enumerate(names)}
    inputs = [fz.Variable(name, (0, 14), terms) for name in names]
    quoted = [fz.spec.rules.quoted(name) for name in names]
    rules = [f"if {name} is {name} then y is {place - 5}" for place, name in enumerate(quoted)]
    return built(fz.Mamdani(inputs, [fz.Variable("y", (0, 14))], rules, defuzzifier="center_average").system)


@pytest.mark.parametrize("suffix", [".fis", ".fll"])
def test_awkward_names_stay_apart(suffix, tmp_path):
    model = awkward_names()
    check(model, tmp_path / f"a{suffix}", rows(model))


@pytest.mark.parametrize(
    ("dumps", "rules", "message"),
    [
        (fis.dumps, "if a is very lo then y is lo", "MATLAB has no hedges"),
        (fis.dumps, "if a is lo and a is hi then y is lo", "names each input once"),
        (fll.dumps, "if a is cubed lo then y is lo", "hedge 'cubed'"),
    ],
)
def test_refusals_name_the_cause(dumps, rules, message):
    with pytest.raises(fz.FuzzyError, match=message):
        dumps(small(rules).system)


def test_real_files_survive_load_save_load(shared, tmp_path):
    count = 0
    for source in sorted((shared / "formats").rglob("*.f[il][sl]")):
        try:
            model = fz.load(source)
        except fz.FuzzyError:
            continue
        count += 1
        if any(output.cutoff for output in model.outputs):  # which fuzzylite 6 has, and pyfuzzylite has not
            fz.save(model, tmp_path / "a.fll")
            assert fz.load(tmp_path / "a.fll").outputs[0].cutoff == 1e-6
            model = fz.load(source, exact=True)
        if source.stem == "Laundry":  # whose tops pyfuzzylite averages; tests/nn/test_chains.py has its round trip
            continue
        if source.stem == "tsukamoto":  # whose sigmoids fuzzylite 6 inverts wrongly
            check(model, tmp_path / "a.fll", rows(model), 1e-6, pyfuzzylite=True)
            with pytest.raises(fz.FuzzyError, match="does not invert"):
                fz.save(model, tmp_path / "a.fis", dialect="fuzzylite")
            continue
        check(model, tmp_path / "a.fll", rows(model), 1e-6)
        if source.suffix == ".fis":
            check(model, tmp_path / "a.fis", rows(model), dialect="matlab" if "wild" in source.parts else "fuzzylite")
    assert count >= 34 + 13
