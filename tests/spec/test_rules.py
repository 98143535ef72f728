"""Rule text, and the checks on variables and terms."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import torchfuzzy as fz
from tests.examples import FOOD, SERVICE, TIP, tipper
from torchfuzzy.spec.grammar import parse_rule

POINT = torch.tensor([6.5, 9.0])  # poor 0, good 0.7, excellent 0.3; delicious 0.8


@pytest.mark.parametrize(
    ("premise", "conjunction", "strength"),
    [
        ("service is not good", "min", 0.3),
        ("service is good and food is delicious", "product", 0.56),
        ("service is good or food is delicious", "product", 0.94),
        ("service is good and food is delicious", "einstein", 0.56 / 1.06),
        ("service is good or food is delicious", "einstein", 1.5 / 1.56),
        ("food is delicious or service is good and service is excellent", "min", 0.8),
        ("not (service is good and food is delicious)", "min", 1 - 0.7),
        ("not (service is good and food is delicious)", "einstein", 1 - 0.56 / 1.06),
        ("NOT(service is good or food is not delicious) and food is delicious", "product", 0.3 * 0.8 * 0.8),
        ("not (service is good and not (food is delicious or service is excellent))", "product", 1 - 0.7 * 0.2 * 0.7),
        ("not (service is very good)", "min", 1 - 0.49),
        ("not service is good and food is delicious", "product", 0.3 * 0.8),
        ("((food is delicious OR service is good)) AND service is excellent", "min", 0.3),
    ],
)
def test_connectives(premise, conjunction, strength):
    model = tipper(f"if {premise} then tip is mid with 0.5  # a comment", conjunction=conjunction)
    assert model.firing(POINT).item() == pytest.approx(strength / 2)


@pytest.mark.parametrize("text", ["(tip is low) and (tip is not mid)", "(tip is low and tip is not mid)"])
def test_conclusions_may_have_brackets(text):
    rule = parse_rule(f"if (food is rancid) then {text} with 0.5")
    assert str(rule) == "if food is rancid then tip is low and tip is not mid with 0.5"


def test_negated_brackets_need_dual_operators():
    operators = {"conjunction": "product", "disjunction": "max"}
    model = tipper("if not (service is good) then tip is mid", **operators)
    assert model.firing(POINT).item() == pytest.approx(0.3)
    with pytest.raises(fz.FuzzyError, match=r"line 1.*De Morgan"):
        tipper("if not (service is good and food is delicious) then tip is mid", **operators)


def test_a_number_is_a_conclusion():
    rules = ["if service is good then tip is 10", "otherwise tip is about 20 with 0.1"]
    assert tipper(rules, defuzzifier="center_average")(POINT).item() == pytest.approx(9 / 0.8)
    with pytest.raises(fz.FuzzyError, match="center_average"):
        tipper(rules)


def test_awkward_names():
    names = ["Größe", "größe", "wind speed", "or", "android"]
    terms = {"very low": fz.Triangle(0, 0, 1), "not": fz.Triangle(0, 1, 1)}
    text = 'if Größe is very low and größe is "not" and wind speed is not very low and "or" is not "not"'
    text += " and android is very low then tip is low"
    model = fz.Mamdani([fz.Variable(name, (0, 1), terms) for name in names], [TIP], text, "product")
    assert model.firing(torch.tensor([0.1, 0.2, 0.3, 0.4, 0.5])).item() == pytest.approx(0.9 * 0.2 * 0.3 * 0.6 * 0.5)
    assert str(model.rules[0]) == text


@given(st.text(min_size=1), st.text(min_size=1), st.booleans(), st.floats(0, 1))
def test_any_names_survive_printing(variable, term, negated, weight):
    premise = fz.Clause("and", (fz.Condition(variable, term, negated),))
    rule = fz.Rule(premise, (fz.Condition(term, variable),), weight)
    assert parse_rule(str(rule)) == rule


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("if servise is good then tip is mid", "line 2.*no input 'servise'. Did you mean 'service'"),
        ("if service is god then tip is mid", "line 2.*no term 'god'. Did you mean 'good'"),
        ("if service is good then tips is mid", "no output 'tips'. Did you mean 'tip'"),
        ("if service is good", "line 2.*end of the rule"),
        ("if service is good then tip is mid with much", "not a number"),
        ("if service is good then tip is mid with -1", "not negative"),
        ("if service is good then tip is mid with 2", "between 0 and 1"),
        ("if " + "(food is rancid or " * 40 + "food is rancid" + ")" * 40 + " then tip is mid", "nest"),
    ],
)
def test_bad_rules(rule, message):
    with pytest.raises(fz.FuzzyError, match=message):
        tipper("\n" + rule)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: fz.Triangle(0, 2, 1), "in order"),
        (lambda: fz.Gaussian(0, 0), "above zero"),
        (lambda: fz.Gaussian(math.nan, 1), "finite"),
        (lambda: fz.Gaussian("0", 1), "number"),
        (lambda: fz.Variable("x", (1, 1), {}), "low < high"),
        (lambda: fz.Variable("x", (0, 1), {"a": (0, 1, 2)}), "Triangle"),
        (lambda: fz.Mamdani([SERVICE, FOOD, FOOD], [TIP], ""), "2 variables are called 'food'"),
        (lambda: fz.Mamdani([], [TIP], ""), "at least one"),
        (lambda: tipper(conjunction="prod"), "Did you mean 'product'"),
    ],
)
def test_bad_values(build, message):
    with pytest.raises(fz.FuzzyError, match=message):
        build()
