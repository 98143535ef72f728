"""Reading MATLAB's and fuzzylite's files."""

import math
import random
import re
import time
import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch

import torchfuzzy as fz
from torchfuzzy.formats import fis, fll

FIS = """[System]
Name='fan'
Type='mamdani'
Version=2.0
NumInputs=2
NumOutputs=1
NumRules=2
AndMethod='min'
OrMethod='max'
ImpMethod='min'
AggMethod='max'
DefuzzMethod='centroid'

[Input1]
Name='température'
Range=[0 40]
NumMFs=2
MF1='cold':'trimf',[-20 0 15]
MF2='hot':'trimf',[20 40 60]

[Input2]
Name='damp'
Range=[0 1]
NumMFs=1
MF1='100% wet':'gaussmf',[0.4 1]

[Output1]
Name='fan'
Range=[0 10]
NumMFs=2
MF1='slow':'trimf',[0 0 6]
MF2='fast':'trimf',[3 9 10]

[Rules]
1 0, 1 (1) : 1
2 1, 2 (0.5) : 1
"""
FLL = """Engine: fan
description: réglé à la main
InputVariable: heat
  range: 0 40
  lock-range: false
  term: cold Triangle -20 0 15
  term: hot Triangle 20 40 60
InputVariable: damp
  range: 0 1
  term: wet Gaussian 1 0.4
OutputVariable: fan
  range: 0 10
  aggregation: Maximum
  defuzzifier: Centroid 20
  default: nan
  lock-previous: false
  term: slow Triangle 0 0 6
  term: fast Triangle 3 9 10
RuleBlock: main
  conjunction: Minimum
  disjunction: none
  implication: Minimum
  activation: General
  rule: if heat is cold then fan is slow
  rule: if heat is hot and damp is wet then fan is fast with 0.5
"""
TEXTS = {"fis": FIS, "fll": FLL}
READERS = {"fis": fis.loads, "fll": fll.loads}
REFUSED = {
    "approximation": "Function",
}


def run(model, rows):
    if not isinstance(model, fz.Mamdani):
        model = fz.Mamdani.from_system(model, dtype=torch.float64)
    with torch.no_grad():
        return model(torch.tensor(np.asarray(rows), dtype=torch.float64)).reshape(len(rows), -1).numpy()


def gap(model, table, skip_nan=False):
    """The largest difference from a table of inputs and outputs, as a share of the output's range."""
    count = len(model.system.inputs)
    found, expected = run(model, table[:, :count]), table[:, count:]
    with np.errstate(invalid="ignore"):
        gaps = np.abs(found - expected) / [output.span for output in model.system.outputs]
    gaps[(found == expected) | (np.isnan(expected) & (skip_nan | np.isnan(found)))] = 0
    return np.nan_to_num(gaps, nan=math.inf).max()


def edited(kind, old, new):
    assert old in TEXTS[kind]
    return READERS[kind](TEXTS[kind].replace(old, new, 1))


def test_fuzzylite_examples_match_their_tables(shared):
    paths = [path for path in sorted(shared.glob("formats/fuzzylite/**/*.fll")) if path.stem not in REFUSED]
    gaps = {str(path): gap(fz.load(path), np.loadtxt(path.with_suffix(".fld"), skiprows=1)) for path in paths}
    assert len(gaps) == 37
    assert {name: value for name, value in gaps.items() if value > 1e-3} == {}


def test_fis_twins_are_the_same_systems_or_are_refused(shared):
    for path in sorted(shared.glob("formats/fuzzylite/**/*.fis")):
        if path.stem in REFUSED:
            for twin in (path, path.with_suffix(".fll")):
                with pytest.raises(fz.FuzzyError, match=rf"Line \d+: .*{REFUSED[path.stem]}"):
                    fz.load(twin)
        elif path.stem in ("Laundry", "SimpleDimmerChained", "SimpleDimmerInverse"):
            with pytest.raises(fz.FuzzyError, match=r"Line \d+: "):  # The format has no place for a chain.
                fz.load(path)
        elif path.parent.name == "hybrid":
            with pytest.raises(fz.FuzzyError, match=r"Line \d+: .*single value.*centroid"):
                fz.load(path)
        else:
            twin = fll.loads(re.sub(r"Centroid \d+", "Centroid 100", path.with_suffix(".fll").read_text()))
            rows = np.loadtxt(path.with_suffix(".fld"), skiprows=1)[::9, : len(twin.inputs)]
            np.testing.assert_allclose(run(fz.load(path), rows), run(twin, rows), atol=1e-9, err_msg=str(path))


@pytest.mark.parametrize("number", range(1, 14))
def test_users_files_match_their_values(shared, number):
    path = shared / f"formats/wild/user-{number:02}.fis"
    model = fz.load(path)
    if number == 7:
        assert run(model, [[0.5]]).item() == sum(model.system.outputs[0].range) / 2
        return
    table = np.loadtxt(path.with_suffix(".csv"), skiprows=1, delimiter=",", encoding="utf-8")
    assert gap(model, table, skip_nan=True) <= {10: 1e-9, 11: 0.015, 12: 1e-9, 13: 1e-9}.get(number, 1e-6)


def test_matlabs_documented_tipper(shared):
    text = (shared / "formats/fuzzylite/mamdani/matlab/tipper.fis").read_text().replace("Version=6.0", "Version=2.0")
    found = run(fis.loads(text), [[2, 1], [4, 5], [7, 8]])
    np.testing.assert_allclose(found[:, 0], [7.0169, 14.4585, 20.3414], atol=5e-5)


@pytest.mark.parametrize(
    ("kind", "grid", "unfired"), [("fis", np.linspace(0, 10, 101), 5), ("fll", np.arange(0.25, 10, 0.5), math.nan)]
)
def test_each_tools_sampling_default_and_range(tmp_path, kind, grid, unfired):
    path = tmp_path / f"fan.{kind}"
    path.write_text(TEXTS[kind], encoding="utf-8")
    cut = np.minimum(1 - grid / 6, 0.5).clip(0)
    sampled = (grid * cut).sum() / cut.sum()
    model = fz.load(path)
    assert model.dtype == torch.float64
    np.testing.assert_allclose(run(model, [[7.5, 0], [-10, 0], [17, 0]])[:, 0], [sampled, sampled, unfired])
    assert run(fz.load(path, exact=True), [[7.5, 0]]).item() == pytest.approx(7 / 3, abs=1e-9)


def test_locks_and_defaults():
    assert edited("fll", "lock-range: false", "lock-range: true").inputs[0].clamp
    assert run(edited("fll", "default: nan", "default: 12"), [[17, 0]]).item() == 12
    assert run(edited("fll", "default: nan", "default: 12\nlock-range: true"), [[17, 0]]).item() == 10
    assert np.isnan(run(edited("fll", "default: nan", "default: 1\nenabled: false"), [[5, 0]])).all()


@pytest.mark.parametrize("kind", TEXTS)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_encodings_comments_and_spaces_change_nothing(tmp_path, kind, ending, encoding):
    mark = "%" if kind == "fis" else "#"
    lines = [
        f"\t {line.replace('=', ' = ').replace(':', ' : ')}  {mark} it's a note" for line in TEXTS[kind].split("\n")
    ]
    path = tmp_path / f"fan.{kind.upper()}"
    path.write_bytes(ending.join(lines).encode(encoding))
    assert fz.load(path).system == fz.Mamdani.from_system(READERS[kind](TEXTS[kind]), dtype=torch.float64).system


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        ("fis", "[0.4 1]", "[-0.4, 1, 100]"),
        ("fis", "[3 9 10]", "[3,9,10]"),
        ("fis", "[0.4 1]", "[0.4,1]"),
        ("fis", "NumInputs=2", 'NumInputs="2"'),
        ("fis", "Type='mamdani'", 'Type="mamdani"'),
        ("fis", "OrMethod='max'", "OrMethod='my_own'"),
        ("fis", "1 0, 1 (1) : 1", "1.000 0.000 , 1.000 (1.000) : 2"),
        ("fll", "Gaussian 1 0.4", "Gaussian 1 0.4 1.0"),
        ("fll", "General", "Highest 2"),
        ("fll", "General", "Threshold > 0.0"),
        ("fll", "implication: Minimum\n  activation: General", "activation: Minimum"),
        ("fll", "if heat is cold", "if ((heat is cold)) and (damp is any or damp is wet)"),
        ("fll", "if heat is cold", "if heat is cold or damp is not any"),
        (
            "fll",
            "with 0.5",
            "with 0.5\nRuleBlock:\nenabled: false\nactivation: First\nrule: if fan is slow then fan is fast",
        ),
        ("fll", "with 0.5", "with 0.5\nRuleBlock:\nconjunction: AlgebraicProduct"),
    ],
)
def test_what_changes_nothing_is_accepted(kind, old, new):
    assert edited(kind, old, new) == READERS[kind](TEXTS[kind])


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("fis", "Version=2.0", "TypeReductionMethod='karnikmendel'", "Line 4: .*type-2"),
        ("fis", "'gaussmf'", "'gausmf'", "Line 25: .*Did you mean 'gaussmf'"),
        ("fis", "[0.4 1]", "[0.4 exp(1)]", "Line 25: Expected a number"),
        ("fis", "AndMethod='min'", "AndMethod='my_own'", "Line 8: Unknown conjunction 'my_own'"),
        ("fis", "2 1, 2", "3 1, 2", "Line 36: .*2 terms"),
        ("fis", "2 1, 2", "2 1, 2.2", "Line 36: Octave's hedge"),
        ("fis", "MF2='hot'", "MF3='hot'", "Line 19: .*no MF2"),
        ("fis", "(0.5)", "(0,5)", "Line 36: Expected a rule"),
        ("fis", "(0.5)", "(5)", "Line 36: .*weight"),
        ("fis", "[0 0 6]", "[0 2,5 10]", "Line 31: '2,5' .*decimal comma. Write '2.5'"),
        ("fis", "[0 0 6]", "[0, 2,5, 10]", "Line 31: '2,5' .*decimal comma"),
        ("fis", "'trimf',[0 0 6]", "'constant',[7,25]", "Line 31: '7,25' .*decimal comma"),
        ("fis", "[0.4 1]", "[0,4 1]", "Line 25: '0,4' .*decimal comma"),
        ("fis", "[0 40]", "[0 39,5]", "Line 16: '39,5' .*decimal comma"),
        ("fis", "[0 0 6]", "[0 0 1e40]", "Line 31: 'slow' of 'fan' reaches"),
        ("fll", "Gaussian 1 0.4", "Gaussian 0,4 1", "Line 10: '0,4' .*decimal comma"),
        ("fll", "20 40 60", "20 40 1e40", "Line 7: 'hot' of 'heat' reaches"),
        ("fll", "Gaussian 1 0.4", "Function exp(damp)", "Line 10: .*'wet'.*Function"),
        ("fll", "Gaussian 1 0.4", "Gaussian 1 0.4 0.5", "Line 10: .*height"),
        ("fll", "lock-previous: false", "lock-previous: true", "Line 16: lock-previous"),
        ("fll", "General", "Highest 1", "Line 23: .*Highest"),
        ("fll", "conjunction: Minimum", "conjunction: none", "Line 20: .*conjunction"),
        ("fll", "if heat is cold", "if fan is fast", "Line 24: .*'fan is fast' is concluded by rule 2"),
        ("fll", "if heat is cold", "if " + "(" * 5000, "Line 24: Parentheses"),
        ("fll", "range: 0 1\n", "enabled: false\n", "Line 25: .*disabled input 'damp'"),
        ("fll", "Centroid 20", "WeightedAverage", "Line 17: .*Triangle"),
    ],
    ids=lambda value: value[:24],
)
def test_refusals_name_the_cause_and_line(kind, old, new, message):
    with pytest.raises(fz.FuzzyError, match=message):
        edited(kind, old, new)


@pytest.mark.parametrize("kind", TEXTS)
def test_accents_are_joined_to_their_letters(kind):
    text = TEXTS[kind].replace("cold", "ku\u0308hl", 1).replace("cold", "k\u00fchl")
    assert READERS[kind](text).rules[0].conditions[0].term == "k\u00fchl"


def test_an_unused_function_is_left_out_with_a_warning():
    with pytest.warns(UserWarning, match="Line 11: .*'odd'.*left out"):
        assert edited("fll", "Gaussian 1 0.4", "Gaussian 1 0.4\nterm: odd Function sin(damp)") == fll.loads(FLL)


def test_hedges_and_negation_follow_the_dialect():
    text = FIS.replace("2 1, 2", "-2.3 1, -2")
    matlab, fuzzylite = (fis.loads(text.replace("=2.0", version)).rules[1] for version in ("=2.0", "=6.0"))
    assert re.search("is not cubed hot .* fan is not fast", str(matlab))
    assert re.search("is not extremely hot .* fan is complement fast", str(fuzzylite))
    rule = edited("fll", "fan is slow", "fan is very slow and fan is somewhat fast").rules[0]
    assert [conclusion.hedges for conclusion in rule.conclusions] == [("very",), ("somewhat", "very")]


def test_repeated_names_and_open_ranges():
    system = edited("fis", "'hot'", "'cold'")
    assert list(system.inputs[0].terms) == ["cold", "cold_2"]
    assert system.rules[1].conditions[0].term == "cold_2"
    assert edited("fis", "'damp'", "'fan'").outputs[0].name == "fan_3"
    assert edited("fll", "range: 0 40", "range: -inf inf").inputs[0] == replace(
        fll.loads(FLL).inputs[0], range=(-20, 60)
    )
    assert repr(edited("fll", "-20 0 15", "-inf 0 15").inputs[0].terms["cold"]) == "Ramp(start=15.0, end=0.0)"


def test_a_linear_term_that_is_too_steep_is_refused_on_its_own_line():
    text = FIS.replace("centroid", "wtaver").replace("[0 40]", "[0 4e7]")
    text = text.replace("'trimf',[0 0 6]", "'linear',[3e31 0 1]").replace("'trimf',[3 9 10]", "'constant',[2]")
    with pytest.raises(fz.FuzzyError, match="Line 31: 'slow' of 'fan'"):
        fis.loads(text)


@pytest.mark.parametrize("stated", [0, 1, 27])
def test_a_stale_count_of_rules_warns(stated):
    with pytest.warns(UserWarning, match=f"Line 7: NumRules is {stated}, but the file has 2"):
        assert edited("fis", "NumRules=2", f"NumRules={stated}") == fis.loads(FIS)


@pytest.mark.parametrize("stated", [0, 1, 5])
def test_a_stale_count_of_terms_warns(stated):
    with pytest.warns(UserWarning, match=rf"Line 17: NumMFs is {stated}, but \[Input1\] has 2"):
        assert edited("fis", "NumMFs=2", f"NumMFs={stated}") == fis.loads(FIS)


def test_every_truncated_fis_is_noticed():
    first_rule = FIS.index("\n2 1, 2")
    for end in range(len(FIS.rstrip())):
        if end in (first_rule, first_rule + 1):
            with pytest.warns(UserWarning, match="NumRules is 2, but the file has 1"):
                fis.loads(FIS[:end])
        else:
            with pytest.raises(fz.FuzzyError, match=r"^Line \d+: "):
                fis.loads(FIS[:end])


@pytest.mark.parametrize("kind", TEXTS)
def test_damage_gives_a_system_or_an_error_with_a_line(kind):
    draw = random.Random(0)
    words = ["", "\n", "nan", "inf", "-inf", "1e308", "0", "-1", "9" * 5000, "²", "\0", "any", "not", *"'()[],:=#"]
    texts = [TEXTS[kind][:end] for end in range(len(TEXTS[kind]))]
    for _ in range(3000):
        tokens = re.findall(r"[\w.]+|\W", TEXTS[kind])
        for _ in range(draw.randint(1, 2)):
            tokens[draw.randrange(len(tokens))] = draw.choice(draw.choice([words, tokens]))
        texts.append("".join(tokens))
    messages = []
    for text in texts:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                READERS[kind](text)
        except fz.FuzzyError as error:
            messages.append(str(error))
    assert len(messages) > 2000
    assert [message for message in messages if not re.match(r"Line \d+: ", message)] == []


@pytest.mark.parametrize("kind", TEXTS)
@pytest.mark.parametrize("filler", [" ", "'", "':'", "(", "1 ", "very "])
def test_long_lines_take_linear_time(kind, filler):
    start = time.process_time()
    for old in ("cold", "[0.4", "(0.5)") if kind == "fis" else ("cold", "hot and"):
        with pytest.raises(fz.FuzzyError):
            READERS[kind](TEXTS[kind].replace(old, filler * 100_000 + "\n!" + old))
    assert time.process_time() - start < 5


def test_bytes_that_are_not_text(tmp_path):
    for data in (b"", bytes(range(256)) * 4):
        (tmp_path / "fan.fis").write_bytes(data)
        with pytest.raises(fz.FuzzyError, match=r"fan\.fis\. Line 1: "):
            fz.load(tmp_path / "fan.fis")
