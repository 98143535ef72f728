"""Damaged input, sizes past the limits, extreme scales, and threads."""

import contextlib
import random
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import torchfuzzy as fz
from tests.examples import FOOD, RULES, SERVICE, TIP, assert_same, tipper, uniform
from tests.random_systems import sparse
from torchfuzzy import limits
from torchfuzzy.estimators import FuzzyRegressor, SSFRegressor

MODELS = sorted(path for path in (Path(__file__).parent / "stored" / "v1").glob("*.json") if path.stem != "expected")
ODD = ["", "0", "-1", "1e308", "-1e308", "1e-320", "1e999", "NaN", "null", "true", "[]", '""', "(", ")", "not", "very"]
ODD += ["and", "or", "is", "\\", '"', "9" * 400, "\x00", "é", "\\ud800", '"sum"', '"softmax"', '"Linear"', '"Category"']


def damaged(text, count):
    """Copies of ``text`` with one or two tokens replaced by an odd one, or by another of its own."""
    rng, tokens = random.Random(0), re.findall(r'"\w+"|[\w.+-]+|\s+|.', text)
    places = [place for place, token in enumerate(tokens) if token[-1].isalnum() or len(token.strip()) > 2]
    for _ in range(count):
        copy = tokens[:]
        for place in rng.sample(places, rng.choice([1, 1, 2])):
            copy[place] = rng.choice(ODD) if rng.random() < 0.6 else tokens[rng.choice(places)]
        yield "".join(copy)


def builds_or_is_refused(build):
    with contextlib.suppress(fz.FuzzyError):
        model = build()
        assert model(torch.ones(2, model.in_features, dtype=torch.float64)).shape == (2, model.out_features)
        assert fz.Mamdani.from_system(model.system).system == model.system
        assert str(model)


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_damaged_model_files_and_printouts(path, tmp_path):
    for text in damaged(path.read_text("utf-8"), 100):
        (tmp_path / "a.json").write_text(text, "utf-8")
        builds_or_is_refused(lambda: fz.load(tmp_path / "a.json"))
    for text in damaged(str(fz.load(path)), 100):
        builds_or_is_refused(lambda text=text: fz.from_text(text))


def test_damaged_rule_text():
    extra = 'if (service is not very good or food is "rancid") and food is rancid then tip is not low with 0.5'
    for text in damaged(RULES + extra, 600):
        builds_or_is_refused(lambda text=text: tipper(text))


def test_sizes_past_the_limits_are_refused(tmp_path):
    with pytest.raises(fz.FuzzyError, match="limit of 200,000"):
        tipper(["if service is good then tip is mid"] * (limits.MAX_RULES + 1))
    with pytest.raises(fz.FuzzyError, match="100,000"):
        replace(TIP, resolution=10**9)
    with pytest.raises(fz.FuzzyError, match="Lower its resolution"):
        fz.Mamdani([SERVICE, FOOD], [replace(TIP, resolution=10**5)], RULES * 100, aggregation="probor")
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(fz.FuzzyError, match="64 MB"):
        fz.load(tmp_path / "big.json")
    (tmp_path / "deep.json").write_text("[" * 100_000)
    with pytest.raises(fz.FuzzyError, match="damaged"):
        fz.load(tmp_path / "deep.json")
    assert len(tipper("if " + "(" * 5000 + "food is rancid" + ")" * 5000 + " then tip is low").rules) == 1


@pytest.mark.parametrize("scale", [1e-200, 1e-20, 1e20, 1e200])
def test_huge_and_tiny_scales(scale):
    def scaled(variable):
        terms = {name: fz.Triangle(*np.multiply(term.parameters, scale)) for name, term in variable.terms.items()}
        return fz.Variable(variable.name, (0, variable.span * scale), terms)

    model, x = fz.Mamdani([scaled(SERVICE), scaled(FOOD)], [scaled(TIP)], RULES), uniform(50, 2, dtype=torch.float64)
    assert_close(model(x * scale) / scale, tipper()(x), equal_nan=True)
    if 1e-30 < scale < 1e30:
        assert_close(model((x * scale).float()) / scale, tipper()(x.float()), equal_nan=True, atol=1e-3, rtol=0)
    else:
        with pytest.raises(fz.FuzzyError, match="float64"):
            model(x.float())


@pytest.mark.parametrize(("origin", "scale"), [(0, 1e-200), (0, 1e200), (1.7e9, 1e-2)])
@pytest.mark.parametrize("learner", [FuzzyRegressor, SSFRegressor])
def test_learners_at_extreme_scales(learner, origin, scale):
    x = uniform(1200, 1, dtype=torch.float64).numpy()
    y, far = np.tanh(x[:, 0] - 4), origin + scale * x
    predicted = learner(random_state=0).fit(far, origin + scale * y).predict(far)
    assert abs((predicted - origin) / scale - y).mean() < 0.05


@pytest.mark.parametrize("mode", [torch.no_grad, torch.enable_grad])
def test_threads_share_one_model(mode):
    system, threads = sparse(20), torch.get_num_threads()
    batches = [torch.tensor(system.sample(size, seed=size), dtype=torch.float32) for size in (1, 50, 40_000, 7) * 3]
    torch.set_num_threads(2)
    try:
        expected = list(map(mode()(system.build()), batches))
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(mode()(system.build()), batches))
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)
    assert_same(found, expected)
