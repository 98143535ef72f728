"""A random system is trained, pruned and merged. It must then answer, print, save, reload and export.

Set ``TORCHFUZZY_SEEDS`` to run more seeds than the quick share.
"""

import copy
import os
import warnings

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import torchfuzzy as fz
from tests.examples import shake
from tests.random_systems import grid, sparse
from torchfuzzy import learn

OPTIMIZERS = [torch.optim.SGD, torch.optim.Adam, torch.optim.AdamW, torch.optim.RMSprop, torch.optim.Adagrad]
DEFUZZIFIERS = ["centroid"] * 4 + ["center_average"] * 2 + ["bisector"]


def random_system(rng, seed):
    options = {
        "conjunction": rng.choice(["min", "product", "einstein"]),
        "implication": rng.choice(["min", "product"]),
        "aggregation": rng.choice(["max", "max", "sum", "probor"]),
        "defuzzifier": rng.choice(DEFUZZIFIERS),
        "layout": rng.choice(["even", "uneven", "loose", "deep", "overhang"]),
        "output_shape": rng.choice(["triangle", "trapezoid", "gaussian", "mixed"]),
    }
    options = {name: str(value) for name, value in options.items()}
    options["outputs"] = tuple(rng.integers(2, 8, rng.integers(1, 3)))
    if rng.random() < 0.5:
        return grid(tuple(rng.integers(2, 7, rng.integers(1, 3))), seed, even=rng.random() < 0.5, **options)
    return sparse(int(rng.integers(3, 15)), seed, **options)


def train(model, x, y, spans, rng):
    optimizer = OPTIMIZERS[rng.integers(len(OPTIMIZERS))](model.parameters(), lr=10 ** rng.uniform(-3, 0))
    for _ in range(25):
        optimizer.zero_grad()
        ((model(x) - y) / spans).nan_to_num(0.0).square().mean().backward()
        optimizer.step()


def fired_outputs(model, x):
    """``(rows, outputs)``: whether some rule concludes the output, above what float32 can hold."""
    concludes = [[any(c.variable == name for c in r.conclusions) for name in model.output_names] for r in model.rules]
    return (model.firing(x.double()) > 1e-30).double() @ torch.tensor(concludes).double() > 0


def save_fll(model, path):
    """For the C++ fuzzylite, unless training has left rules too faint for it."""
    try:
        fz.save(model, path)
    except fz.FuzzyError as error:
        if "ignores rules that fire below 1e-6" not in str(error):
            raise
        fz.save(model, path, pyfuzzylite=True)


@pytest.mark.parametrize("seed", range(int(os.environ.get("TORCHFUZZY_SEEDS", "30"))))
def test_a_trained_system_answers_prints_saves_and_exports(seed, tmp_path):
    rng = np.random.default_rng(seed)
    system = random_system(rng, seed)
    model = fz.Mamdani(**vars(system.build().system) | {"train_weights": bool(rng.random() < 0.3)})
    x = torch.tensor(system.sample(96, seed, margin=0.1), dtype=torch.float32)
    low, high = torch.tensor([output.range for output in model.outputs]).T
    spans = high - low
    # Steps and steep curves drive the output terms against the ends of their range.
    share = (x[:, :1] - x[:, 0].min()) / (x[:, 0].max() - x[:, 0].min())
    target = [share**3, (share > 0.5).float(), share * 0, 2 * share - 0.5][rng.integers(4)]
    train(model, x, low + spans * target, spans, rng)

    with torch.no_grad():
        answered = model(x).isfinite()
        assert answered[fired_outputs(model, x)].all()
        learn.prune(model, x)
        learn.merge(model, x)
        expected = model(x.double())
        assert model(x).isfinite()[answered | fired_outputs(model, x)].all()

        def check(other, tolerance, rows=slice(None)):
            assert_close(
                (other(x.double()) / spans)[rows], (expected / spans)[rows], atol=tolerance, rtol=0, equal_nan=True
            )

        blank = fz.MamdaniLayer(model.in_features, model.out_features, 1)
        blank.load_state_dict(model.state_dict())
        check(blank, 0)
        fz.save(model, tmp_path / "m.json")
        check(fz.load(tmp_path / "m.json"), 5e-5)  # Without the masked rules, quadrature takes other nodes.
        # A printout rounds, which shows on the very foot of a term, and where a bisector jumps a gap.
        is_steady = model.firing(x.double()).amax(1, True) > 0.02
        for size in (2e-4, -2e-4):
            is_steady = is_steady & ((shake(copy.deepcopy(model), size)(x.double()) - expected).abs() < 0.01 * spans)
        check(fz.from_text(str(model)), 1e-2, is_steady)
        save_fll(model, tmp_path / "m.fll")
        check(fz.load(tmp_path / "m.fll", exact=True), 1e-4, fired_outputs(model, x))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            fz.save(model, tmp_path / "m.fis")
        least, most = torch.tensor([variable.range for variable in model.inputs]).T
        is_covered = ((least <= x) & (x <= most)).all(1, True) | (not any("clamp" in str(w.message) for w in caught))
        check(fz.load(tmp_path / "m.fis", exact=True), 1e-4, fired_outputs(model, x) & is_covered)
        check(model.compact(), 5e-5)
