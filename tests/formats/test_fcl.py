"""The Fuzzy Control Language, against hand calculations, jFuzzyLogic's results and round trips."""

import math
import re
import sqlite3
import warnings

import numpy as np
import pandas as pd
import pytest
import torch

import torchfuzzy as fz
from torchfuzzy.formats import fcl

VALVE = """FUNCTION_BLOCK valve (* Überdruck *)
VAR_INPUT heat, load : REAL; END_VAR
VAR_OUTPUT valve : REAL; END_VAR
FUZZIFY heat
  TERM cold := (10, 1) (30, 0);
  TERM hot := (10, 0) (30, 1);
END_FUZZIFY
FUZZIFY load
  TERM größer := (0, 0) (10, 1); // rises
END_FUZZIFY
DEFUZZIFY valve
  TERM closed := 0;
  TERM open := 100;
  METHOD : COGS; DEFAULT := 7;
END_DEFUZZIFY
RULEBLOCK first /* two rules
  share 'open' */ AND : MIN; ACCU : MAX;
  RULE 1 : IF heat IS cold THEN valve IS open WITH 0.8;
  RULE 2 : IF heat IS hot THEN valve IS closed;
  RULE 3 : IF load IS größer THEN valve IS open;
END_RULEBLOCK
END_FUNCTION_BLOCK
"""
ROW = [15.0, 4.0]  # cold 0.75, hot 0.25, größer 0.4
BY_MAX = 100 * 0.6 / 0.85
THIRD = "IF load IS größer THEN valve IS open"


def opened(folder, text, encoding="utf-8"):
    (folder / "m.fcl").write_bytes(text.encode(encoding))
    return fz.load(folder / "m.fcl")


def result(model, row=ROW):
    return model(torch.tensor([row], dtype=torch.float64)).item()


def rows_around(model):
    low, high = torch.tensor([variable.range for variable in model.system.inputs], dtype=torch.float64).T
    shares = torch.rand(200, len(low), dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    return low + (high - low) * (1.6 * shares - 0.3)


def assert_round_trip(model, path, *, exact=False):
    fz.save(model, path)
    rows = rows_around(model)
    torch.testing.assert_close(fz.load(path, exact=exact)(rows), model(rows), atol=1e-6, rtol=1e-6, equal_nan=True)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", BY_MAX),
        ("ACCU : MAX;", "", 100 / 1.25),
        ("METHOD : COGS", "method: cog", BY_MAX),
        ("open := 100", "open := FUNCTION 2 * (heat - load / 4) + -1", 27 * 0.6 / 0.85),
        (THIRD, "IF NOT (heat IS hot AND load IS größer) THEN (valve IS open)", 75),
        (THIRD, "IF NOT heat IS NOT cold THEN valve IS open", 75),
        (THIRD, "IF heat IS cold THEN valve IS open, valve IS closed WITH 0.4", 100 * 0.6 / 0.9),
        (THIRD, "IF heat IS cold THEN valve IS closed WITH 0.4, valve IS open", 100 * 0.75 / 1.05),
        ("(0, 0) (10, 1)", "(0, 0) (2, 0.5) (6, 0.9) (10, 1)", 100 * 0.7 / 0.95),
    ],
)
def test_results_match_a_hand_calculation(tmp_path, old, new, expected):
    model = opened(tmp_path, VALVE.replace(old, new))
    assert result(model) == pytest.approx(expected)
    assert_round_trip(model, tmp_path / "again.fcl")


@pytest.mark.parametrize(
    ("shape", "degree"),
    [
        ("TRIAN 0 5 6", 0.8),
        ("TRAPE 0 0 2 6", 0.5),
        ("GAUSS 5 2", math.exp(-1 / 8)),
        ("GAUSS2 0 9 2 2", math.exp(-1 / 2)),
        ("GBELL 2 3 5", 1 / (1 + 0.5**6)),
        ("SIGM 2 3", 1 / (1 + math.exp(-2))),
        ("DSIGM 2 3 2 6", 1 / (1 + math.exp(-2)) - 1 / (1 + math.exp(4))),
        ("COSINE 3 5", 0.75),
        ("4", 1),
        ("(5, 0.3) (6, 1)", 0.3),
    ],
)
def test_shapes_take_their_parameters_in_jfuzzylogics_order(tmp_path, shape, degree):
    model = opened(tmp_path, VALVE.replace("(0, 0) (10, 1)", shape).replace("WITH 0.8", "WITH 0"))
    assert result(model) == pytest.approx(100 * degree / (degree + 0.25))
    assert_round_trip(model, tmp_path / "again.fcl")


def test_a_function_reads_its_inputs_unclamped(tmp_path):
    model = opened(tmp_path, VALVE.replace("open := 100", "open := FUNCTION 2 * load"))
    assert result(model, [5.0, 25.0]) == pytest.approx(50)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_reads_as_a_clean_one(tmp_path, encoding):
    assert opened(tmp_path, VALVE.replace("\n", "\r\n"), encoding).system == opened(tmp_path, VALVE).system


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("IS hot THEN", "IS hott THEN", "Line 19: 'heat' has no term 'hott'"),
        ("IS closed", "IS shut", "Line 19: 'valve' has no term 'shut'"),
        ("IF heat IS hot", "IF valve IS open", "Line 19: The output 'valve' is used as a condition"),
        ("closed := 0;", "closed := 0", "Line 12: Expected ';'"),
        ("closed := 0;", "closed := 0,5;", "Line 12: .*decimal mark"),
        ("(10, 1) (30, 0)", "(30, 0) (10, 1)", "Line 5: .*from left to right"),
        ("(10, 1) (30, 0)", "(load, 1) (30, 0)", "Line 5: .*variable 'load' as a parameter"),
        ("open := 100", "open := FUNCTION heat * load", "Line 13: .*multiplies two variables"),
        ("open := 100", "open := FUNCTION SIN(heat)", "Line 13: .*calls SIN"),
        ("(0, 0) (10, 1)", "DSIGM 1 6 1 3", "Line 9: .*DSIGM"),
        ("ACCU : MAX", "ACCU : BSUM", "Line 17: ACCU : BSUM"),
        ("AND : MIN", "AND : LEAST", "Line 17: Unknown conjunction"),
        ("DEFAULT := 7;", "ACCU : SUM;", "Line 17: .*both SUM and MAX"),
        ("*/", "", "Line 16: The comment is never closed"),
        ("END_FUNCTION_BLOCK", "", "Line 21: .*cut short"),
        ("END_FUNCTION_BLOCK", "END_FUNCTION_BLOCK FUNCTION_BLOCK", "Line 22: A second"),
        pytest.param("IF heat IS hot", "IF " + "(" * 5000, "Line 19: Parentheses nest", id="nested rule"),
        pytest.param("open := 100", "open := FUNCTION " + "(" * 5000, "Line 13: Parentheses", id="nested formula"),
        pytest.param("RULE 3", "RULE " * 200_000, "more rules than the limit", id="many rules"),
    ],
)
def test_a_refusal_names_the_line_and_the_cause(old, new, message):
    with pytest.raises(fz.FuzzyError, match=message):
        fcl.loads(VALVE.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "message", "expected"),
    [
        ("IF load IS größer", "IF heat IS cold OR heat IS hot AND load IS größer", "AND is taken before OR", 75),
        ("DEFAULT := 7", "DEFAULT := NC", "NC keeps the last value", BY_MAX),
        ("IS open WITH", "IS hot WITH", "Line 18: .*left out", 100 * 0.4 / 0.65),
    ],
)
def test_what_is_in_doubt_gets_a_warning(tmp_path, old, new, message, expected):
    with pytest.warns(UserWarning, match=message):
        assert result(opened(tmp_path, VALVE.replace(old, new))) == pytest.approx(expected)


def test_the_centroid_samples_the_left_ends_of_1000_cells(tmp_path):
    text = VALVE.replace("closed := 0", "closed := (0, 1) (60, 0)").replace("open := 100", "open := (40, 0) (100, 1)")
    model = opened(tmp_path, text.replace("COGS", "COG"))
    y = np.arange(1000) / 10
    heights = np.maximum(np.clip(1 - y / 60, 0, 0.25), np.clip((y - 40) / 60, 0, 0.6))
    assert result(model) == pytest.approx(y @ heights / heights.sum(), abs=1e-9)
    assert_round_trip(model, tmp_path / "again.fcl")
    assert_round_trip(model, tmp_path / "again.fll")


def test_the_singleton_centroid_trains_prints_and_ships(tmp_path):
    model = opened(tmp_path, VALVE)
    row = torch.tensor([ROW], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(model, row)
    assert result(fz.from_text(str(model))) == pytest.approx(BY_MAX)
    assert_round_trip(model, tmp_path / "m.json")
    assert fz.compile(model)(ROW) == pytest.approx([BY_MAX])
    fz.save(model, tmp_path / "m.sql", table="t", dialect="sqlite")
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE t AS SELECT 15.0 AS heat, 4.0 AS load")
    assert database.execute((tmp_path / "m.sql").read_text()).fetchone()[-1] == pytest.approx(BY_MAX)
    database.close()
    for suffix in ("fis", "fll"):
        with pytest.raises(fz.FuzzyError, match="singleton_centroid"):
            fz.save(model, tmp_path / f"m.{suffix}")


FAN = """
input "2 *) heat" in [0, 40]
  min: Triangle(0, 0, 20)
  "so so": Trapezoid(10, 10, 25, 30)
  hot: Triangle(20, 45, 50)
input rule in [-1, 1]
  low: Triangle(-3, -1, 1)
output fan in [0, 9]
  slow: Triangle(0, 0, 6)
  fast: Triangle(3, 8, 12)
if "2 *) heat" is min or (rule is not low and "2 *) heat" is "so so") then fan is slow with 0.5
if "2 *) heat" is hot then fan is fast
if rule is low then fan is fast with 0.3
"""


@pytest.mark.parametrize(
    "text",
    [
        FAN,
        "conjunction: product, implication: product, aggregation: sum" + FAN,
        "defuzzifier: center_average" + FAN.replace("0.5", "3") + "otherwise fan is 1",
        "defuzzifier: weighted_sum" + FAN + "otherwise fan is 1",
        "y starts at 1\nif x is high then add 4\nif x is low then add -2\nx: low 0, mid 4, high 10",
    ],
    ids=["centroid", "product", "average", "sum", "additive"],
)
def test_a_saved_model_keeps_its_numbers_within_and_outside_its_ranges(tmp_path, text):
    assert_round_trip(fz.from_text(text), tmp_path / "m.fcl", exact=True)


def test_straight_terms_are_written_in_the_standards_words_under_valid_names():
    text = re.sub(r"\(\*.*?\*\)", "", fcl.dumps(fz.from_text(FAN).system))
    assert "TERM min_1 := (0, 1) (20, 0);" in text
    assert "TERM hot := (20, 0) (40, 0.8);" in text
    assert re.findall(r"(\S+) : REAL", text) == ["n2_heat", "rule_1", "fan"]
    assert not re.search(r"TRIAN|TRAPE|\*", text)


def test_a_clamped_curve_gets_a_warning_and_a_note():
    with pytest.warns(UserWarning, match="cannot clamp"):
        text = fcl.dumps(fz.from_text(FAN.replace("Triangle(-3, -1, 1)", "Gaussian(0, 1)")).system)
    assert "(* Note: Clamp 'rule' to [-1, 1] beforehand. *)" in text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FAN.replace("is hot", "is very hot"), "no hedges"),
        (FAN.replace("fan is slow", "fan is not slow"), "negate a conclusion"),
        (FAN.replace("Triangle(3, 8, 12)", "SShape(3, 8)"), "'fast' of 'fan'.*SShape"),
        ("conjunction: einstein" + FAN, "'einstein'"),
        ("conjunction: product, disjunction: max" + FAN, "pairs the conjunction"),
        (FAN + "output noise in [0, 1]\n  loud: Triangle(0, 1, 1)\nif fan is fast then noise is loud", r"\.fcl file"),
    ],
    ids=["hedge", "negation", "shape", "operator", "pair", "chain"],
)
def test_the_writer_refuses_by_name(text, message):
    system = fz.from_text(text).system
    with pytest.raises(fz.FuzzyError, match=message):
        fcl.dumps(system)


def test_real_files_match_jfuzzylogic_and_survive_a_round_trip(shared, tmp_path):
    refused = {"junit_functions": "FUNCTION that calls SIN", "membershipWithVariables": "variable 'low'"}
    paths = sorted((shared / "formats" / "fcl").glob("*.fcl"))
    assert len(paths) >= 24
    for path in paths:
        if path.stem in refused:
            with pytest.raises(fz.FuzzyError, match=refused[path.stem]):
                fz.load(path)
            continue
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The file has no|Line 43: 'pos_big'")
            model = fz.load(path)
        assert_round_trip(model, tmp_path / path.name)
        if path.with_suffix(".csv").exists():
            table = pd.read_csv(path.with_suffix(".csv")).assign(**{"in:unused": 0.0})
            rows = torch.tensor(table[[f"in:{v.name}" for v in model.system.inputs]].to_numpy(float))
            for output, found in zip(model.system.outputs, model(rows).detach().T, strict=True):
                np.testing.assert_allclose(
                    found, table[f"out:{output.name}"], atol=1e-9 * output.span, err_msg=path.name
                )
