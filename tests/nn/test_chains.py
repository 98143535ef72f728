"""An output as a later rule's condition."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.func import functional_call
from torch.testing import assert_close

import torchfuzzy as fz
from tests.formats.tools import in_fuzzylite
from tests.forms import chained
from torchfuzzy import learn, metrics
from torchfuzzy.report import page
from torchfuzzy.similarity import rule_similarity

X = fz.Variable("x", (0, 10), {"low": fz.Triangle(0, 0, 10), "high": fz.Triangle(0, 10, 10)})
LOAD = fz.Variable("load", (0, 10), {"light": fz.Triangle(0, 2, 4), "heavy": fz.Triangle(6, 8, 10)})
FAN = fz.Variable("fan", (0, 10), {"slow": fz.Triangle(0, 1, 2), "fast": fz.Triangle(8, 9, 10)})
RULES = [
    "if x is low then load is light",
    "if x is high then load is heavy with 0.5",
    "if x is very high then load is heavy",
    "if load is heavy then fan is fast",
    "if load is not heavy then fan is slow",
]
ROWS = torch.tensor([[2.0], [8.0]])


def model(rules=RULES, **settings):
    return fz.Mamdani([X], [LOAD, FAN], rules, implication="product", **settings)


@pytest.mark.parametrize(
    ("aggregation", "heavy"), [("max", [0.1, 0.64]), ("sum", [0.14, 1.0]), ("probor", [0.136, 0.784])]
)
def test_a_condition_is_as_true_as_the_earlier_rules_conclude_it(aggregation, heavy):
    heavy = torch.tensor(heavy)
    assert_close(model(aggregation=aggregation).firing(ROWS)[:, 3], heavy)
    assert_close(model(aggregation=aggregation)(ROWS)[:, 1], 1 + 8 * heavy)


def test_a_masked_rule_leaves_the_chain():
    masked = model()
    masked.active = [True, False, True, True, True]
    assert_close(masked(ROWS)[:, 1], 1 + 8 * torch.tensor([0.04, 0.64]))
    masked.active = [True, False, False, True, True]
    assert masked.compact()(ROWS)[:, 1].tolist() == [1, 1]
    assert [finding.rules for finding in masked.validate() if finding.kind == "dead rule"] == [(1,)]


def test_gradients_pass_through_the_chain():
    chain = model(train_weights=True, dtype=torch.float64)
    changes = torch.full_like(chain.rule_weights, -0.1).requires_grad_()

    def fan(rows, weights):
        return functional_call(chain, {"rule_weights": weights}, (rows,))[:, 1]

    rows = ROWS.double().requires_grad_()
    assert torch.autograd.gradcheck(fan, (rows, changes))
    assert torch.autograd.grad(fan(rows, changes).sum(), changes)[0][1:3].ne(0).all()


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (RULES[::-1], "is concluded by rule 4"),
        (["if load is heavy then load is heavy"], "is concluded by rule 1"),
        (["if load is at least light then fan is slow"], "names one term"),
        (["if load is hevy then fan is slow"], "Did you mean 'heavy'"),
    ],
)
def test_bad_chains(rules, message):
    with pytest.raises(fz.FuzzyError, match=message):
        model(rules)


def test_a_chain_prints_saves_and_runs_in_fuzzylite(tmp_path):
    assert_close(fz.from_text(str(model()))(ROWS), model()(ROWS))
    for name in ("chain.json", "chain.fll"):
        fz.save(model(), tmp_path / name)
        assert_close(fz.load(tmp_path / name)(ROWS), model()(ROWS), atol=1e-3, rtol=0)
    np.testing.assert_allclose(in_fuzzylite(tmp_path / "chain.fll", ROWS.numpy()), model()(ROWS).detach(), atol=1e-3)


def test_fuzzylites_laundry_keeps_its_first_tops_in_c_and_in_a_round_trip(shared, tmp_path):
    path = shared / "formats/fuzzylite/mamdani/Laundry.fll"
    rows, expected = np.hsplit(np.loadtxt(path.with_suffix(".fld"), skiprows=1), 2)
    fz.save(fz.load(path), tmp_path / "laundry.fll")
    np.testing.assert_allclose(fz.compile(fz.load(tmp_path / "laundry.fll"))(rows), expected, atol=1e-6)


def test_the_tools_follow_a_chain():
    chain = chained()
    x = 10 * torch.rand(60, 2, generator=torch.Generator().manual_seed(0))
    table = pd.DataFrame(x.numpy(), columns=chain.input_names)
    parts = chain.explain(table, by="input", output="mood")
    np.testing.assert_allclose(parts[["service", "food"]].sum(axis=1), chain.predict(table)["mood"], atol=1e-6)
    assert "food" in page.render(chain, chain.outputs[1], table, None, 60, source="visits", model_name=None)
    assert metrics.Coverage()(chain, x) == 1
    y = chain(x).detach().nan_to_num(4.0) * 0.9
    history = learn.tune(chain, x, y, steps=10, freeze_rules=[3])
    assert history[-1] < history[0]


def test_what_cannot_follow_a_chain_says_so(tmp_path):
    for call in (
        lambda: fz.save(model(), tmp_path / "chain.fis"),
        lambda: rule_similarity(model()),
        lambda: learn.merge(model(), ROWS),
        lambda: learn.anneal(model(), lambda: 0.0, moves="conclusions"),
    ):
        with pytest.raises(fz.FuzzyError, match="an output that is a condition, as in 'load is heavy'"):
            call()
