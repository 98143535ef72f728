"""Comparing, merging, pruning and tuning additive models."""

import pytest
import torch
from torch.testing import assert_close

import torchfuzzy as fz
from tests.examples import uniform
from torchfuzzy import learn, metrics
from torchfuzzy.similarity import rule_similarity

TERMS = "\nx: low 0, medium 4, high 10\n"
X = uniform(200, 1, dtype=torch.float64)
CLASSES = "y starts at odds of 1 for a to 2 for b to 3 for c\n"


def test_runs_and_sets_are_as_similar_as_their_sums():
    runs = fz.from_text(
        "y starts at 0\nif x is at least medium then add 1\nif x is at most medium then add 1\n"
        "if x is medium then add 1\nif x is not at most medium then add 1" + TERMS
    )
    # The areas: the range 10, at least medium 8, at most medium 7, medium 5 and high 3.
    assert rule_similarity(runs)[1].tolist() == pytest.approx([0.8, 1, 0.5, 5 / 8, 3 / 8])
    sets = fz.from_text(
        "y starts at 0\nif k is one of a, b, d then add 1\nif k is at least b then add 1\nk: one of a, b, c, d, e"
    )
    assert rule_similarity(sets)[1].tolist() == pytest.approx([3 / 5, 1, 2 / 5])


@pytest.mark.parametrize(
    ("start", "first", "second", "effect"),
    [
        ("y starts at 5\n", "add 3", "subtract 7", -4),
        ("y starts at a base of 5\n", "multiply by 3", "multiply by 0.5", 1.5),
        (CLASSES, "multiply the odds of b by 2", "multiply the odds of b by 0.125", 0.25),
    ],
)
def test_merging_two_effects_adds_them(start, first, second, effect):
    rules = f"if x is at least medium then {first}\nif x is at least medium then {second}\n"
    model = fz.from_text(start + rules + TERMS)
    before = model(X)
    starts = [rule for rule in model.rules if rule.is_start]
    learn.merge(model, X, term_threshold=0.0)
    assert list(model.rules[:-1]) == starts
    assert model.rules[-1].effect == pytest.approx(effect)
    assert_close(model(X), before)


def test_merging_keeps_other_classes_and_the_terms_of_runs():
    rules = "if x is at least medium then multiply the odds of a by 2\nif x is medium then multiply the odds of b by 2"
    model = fz.from_text(CLASSES + rules + TERMS)
    before = str(model)
    learn.merge(model, X, 0.0, term_threshold=0.0, tolerance=1e9)
    assert str(model) == before


def test_pruning_keeps_the_starts_and_does_not_count_them():
    rules = [f"if x is {term} then multiply the odds of a by 2" for term in ("low", "at least medium", "high")]
    model = fz.from_text(CLASSES + "\n".join(rules) + TERMS)
    starts = [rule for rule in model.rules if rule.is_start]
    assert metrics.Redundancy(0.9)(model) == 0
    assert learn.prune(model, X, max_rules=3) == []
    learn.prune(model, X, max_rules=1)
    assert list(model.rules[:-1]) == starts
    assert str(model.rules[-1]).startswith("if x is at least medium")


def test_freezing_a_run_holds_all_its_terms():
    text = "y starts at 0\nif x is at most b then add 1\nif x is e then add 1\nx: z 0, a 1, b 3, c 5, d 7, e 10"
    model = fz.from_text(text)
    y = (X - 4).abs()
    history = learn.tune(model, X, y, "both", freeze_rules=[1], steps=30)
    assert history[-1] < history[0] / 2
    assert [term.middle for term in model.inputs[0].terms.values()][1:4] == [1, 3, 5]
    assert model.rules[1].effect == 1
    assert model.system.is_additive
