"""The commands, run as a user runs them."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

import torchfuzzy as fz
from torchfuzzy.cli.methods import METHODS
from torchfuzzy.data import training
from torchfuzzy.data.files import parsing
from torchfuzzy.data.settings import ReadSettings

FIT = "fit data.csv --target y --out model.json --method wang-mendel"
AUTO = "fit data.csv --target y --out model.json"
ROUGH = "fit data.csv --target y --out model.json --method rough"
PREDICT = "predict line.json new.csv --out out.csv"


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")


def cells(name, separator=","):
    with open(name, encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter=separator))


@pytest.mark.parametrize(("method", "name"), [("ssf", "SSFRegressor"), ("wang-mendel", "WangMendelRegressor")])
def test_predict_reproduces_the_estimator(run, method, name):
    fitted = run(f"fit data.csv --target y --out model.json --method {method} --seed 3")
    predicted = run("predict model.json data.csv --out out.csv")
    assert (fitted.status, predicted.status, predicted.err) == (0, 0, "")
    inputs = pd.read_csv("data.csv", dtype=str).astype(float)
    target = inputs.pop("y")
    estimator = getattr(fz.estimators, name)(random_state=3).fit(inputs, target)
    assert [float(row[-1]) for row in cells("out.csv")[1:]] == estimator.predict(inputs).tolist()
    assert str(estimator.model_) in fitted.out
    assert "Held-out score: R² 0." in fitted.out
    assert "100%" in fitted.err
    assert run("show model.json").out.startswith(str(estimator.model_))


@pytest.mark.parametrize("name", ["advertising", "real_estate_valuation"])
def test_predict_reproduces_the_estimator_on_a_real_table(run, shared, name):
    Path("data.csv").write_bytes((shared / "data" / "regression" / f"{name}.csv").read_bytes())
    inputs = pd.read_csv("data.csv", dtype=str).astype(float)
    target = inputs.pop(inputs.columns[-1])
    run(f"fit data.csv --target {target.name} --out model.json")
    assert run("predict model.json data.csv --out out.csv").err == ""
    expected = fz.estimators.FuzzyRegressor(random_state=0).fit(inputs, target).predict(inputs)
    assert [float(row[-1]) for row in cells("out.csv")[1:]] == expected.tolist()


def test_the_learners_options_reach_the_estimator(run):
    rng = np.random.default_rng(0)
    sizes = pd.Categorical(rng.choice(["s", "m", "l"], 300), ["s", "m", "l"], ordered=True)
    X = pd.DataFrame({"size": sizes, "age": rng.integers(0, 50, 300).astype(float)})
    y = pd.Series(rng.poisson(3 + 4 * sizes.codes + 30 / (5 + X.age)), name="y")
    regressor, classifier = fz.estimators.FuzzyRegressor, fz.estimators.FuzzyClassifier
    for options, estimator, target in (
        ("--loss poisson", regressor(loss="poisson"), y),
        ("--quantile 0.9", regressor(loss="quantile", quantile=0.9), y),
        ("--decreasing size --increasing Age", regressor(monotonic_cst={"size": -1, "age": 1}), y),
        ("--class-weight 1=5", classifier(class_weight={1: 5}), (y > 10) * 1),
        ("--class-weight balanced", classifier(class_weight="balanced"), (y > 10) * 1),
    ):
        X.assign(y=target).to_csv("data.csv", index=False)
        printed = run(f"{AUTO} --ordered size=s,m,l {options}").out
        assert printed.startswith(estimator.set_params(random_state=0).fit(X, target).describe())


def test_dates_are_inside_the_model_and_unused_columns_are_not_needed(run):
    days = pd.date_range("2020-01-01", periods=280)
    pd.DataFrame({"day": days, "one": 1, "y": 50 + np.arange(280) / 4 - 30 * (days.day_of_week > 4)}).to_csv("data.csv")
    assert "Inputs as dates: day" in run(f"{AUTO} --loss squared_error").out
    write("new.csv", "day,n\n11 April 2020,1\n2020-04-13,2\n,3\n2031-01-01,4\n")  # a Saturday and a Monday
    notes = run("predict model.json new.csv --out out.csv").err
    assert pd.read_csv("out.csv")["predicted_y"][:2].tolist() == pytest.approx([45.25, 75.75], abs=1.5)
    assert "'day' is missing in 1 of 4 rows" in notes
    assert "Warning" not in notes
    assert "weekday = Saturday, day = 2020-04-11" in run("explain model.json new.csv").out
    write("new.csv", "day,n\n2020.5,1\n")
    assert "is not a date" in run("predict model.json new.csv --out out.csv").err


def test_the_score_is_from_rows_that_the_fit_did_not_see(run):
    score = json.loads(run(f"{FIT} --json").out)["held_out"]
    train, test = train_test_split(pd.read_csv("data.csv"), test_size=0.2, random_state=0)
    estimator = fz.estimators.WangMendelRegressor().fit(train[["width", "height"]], train["y"])
    mse = np.mean((estimator.predict(test[["width", "height"]]) - test["y"]) ** 2)
    expected = {"rows": 12, "rmse": mse**0.5, "r2": 1 - mse / test["y"].var(ddof=0), "latest_by": None}
    assert {key: score[key] for key in expected} == pytest.approx(expected)


def test_fit_says_what_it_used_and_left_out(run):
    write("data.csv", ",A,b,blank,note,Y\n0,1,5%,,x,1\n1,2,6%,,x,\n\n2,?,7%,,x,3\n3,4,8%,,x,NA\n4,5,9%,,x,5\n")
    assert run(f"{FIT} --drop note").out.splitlines()[-7:-1] == [
        "Target: Y, from 3 rows",
        "Inputs as numbers: A, b (in %)",
        "Missing cells: A (1)",
        "Columns left out: column 1 (no name), blank (empty), note (as asked)",
        "Rows left out for an empty target: 3, 6",
        "No held-out score: that needs 10 rows.",
    ]
    assert json.loads(run(f"{FIT} --columns B,a --json").out)["inputs"] == ["b", "A"]


WIDE = "\n".join([",".join([*(f"x{at}" for at in range(40)), "y"]), *(",".join([str(n)] * 41) for n in range(20))])


@pytest.mark.parametrize(
    ("table", "command", "message"),
    [
        (None, "fit data.csv --target heigth --out model.json", "Did you mean 'height'?"),
        ("x,y\n1,2\nten,3\n", FIT, "Row 3, column 'x': 'ten' is not a number"),
        ("x,a b,c,y\n1,p,q,2\n2,r,s,3\n", FIT, "--drop 'a b,c'"),
        ("x,y\n1,yes\n2,no\n", FIT, "To predict classes, give --method auto --task classification"),
        (None, ROUGH, "'y' looks continuous: it has 60 different values"),
        ("x,y\n1,0.5\n2,0.7\n3,1.1\n", ROUGH, "--task regression"),
        ("x,y\n" + "".join(f"{n},id{n}\n" for n in range(30)), ROUGH, "does not look like classes"),
        ("x,y\n1,a\n2,A\n", ROUGH, "only one class"),
        ("x,c,y\n1,p,a\n2,q,b\n", ROUGH, "--drop c"),
        (None, f"{PREDICT} --probabilities", "predicts numbers"),
        ("x,y\n1,\n2,\n", FIT, "empty in every row"),
        ("x,x,y\n1,2,3\n4,5,6\n", FIT, "both called 'x'"),
        ("", FIT, "is empty"),
        ("x,y\n", FIT, "is empty"),
        (WIDE, FIT, "Use --method auto"),
        ("x,y\n1,2\nten,3\n4,5\n", AUTO, "give --categorical x"),
        ("x,y\n-,1\n-,2\n-,3\n4,5\n6,7\n", AUTO, "'-' is not a number"),
        ("x,y\n1,2\n2,ten\n4,5\n", AUTO, "give --task classification"),
        ("x,y\n1,yes\n2,no\n", f"{AUTO} --task regression", "give --task classification"),
        (None, f"{AUTO} --task classification", "looks continuous"),
        (None, f"{AUTO} --task regresion", "Did you mean 'regression'?"),
        (None, f"{AUTO} --categorical y", "is the target"),
        (None, f"{FIT} --max-rules 3", "does not take --max-rules"),
        (None, f"{FIT} --loss gamma", "does not take --loss"),
        (None, f"{AUTO} --loss poison", "Did you mean 'poisson'?"),
        (None, f"{AUTO} --loss gamma --quantile 0.9", "does not go with --loss gamma"),
        (None, f"{AUTO} --class-weight balanced --task regression", "for a target of classes"),
        ("x,y\n1,a\n2,b\n", f"{AUTO} --class-weight c=2", "no class 'c'"),
        ("x,y\n1,a\n2,b\n", f"{AUTO} --class-weight a", "as in bad=5"),
        (None, f"{AUTO} --increasing width --decreasing Width", "both --increasing and --decreasing"),
        ("x,y\ns,1.5\nm,2\nl,3\n", f"{AUTO} --ordered x=s,m", "leaves out the category 'l'"),
        (None, f"{ROUGH} --task regression", "does not take --task regression"),
        (None, f"{FIT} --drop width,height", "No column of numbers is left"),
        (None, f"{FIT} --columns widht", "Did you mean 'width'?"),
        (None, f"{FIT} --method sff", "Did you mean 'ssf'?"),
        (None, f"{FIT} --encoding klingon", "Unknown encoding"),
        (None, f"{FIT} --out nowhere/model.json", "folder does not exist"),
        (None, f"{FIT} --out model.txt", "end the name with .json"),
        (None, f"{FIT} --out ./data.csv", "would overwrite an input"),
        (None, "fit absent.csv --target y --out model.json", "absent.csv: No such file"),
        (None, "predict line.json data.csv --out out.csv", "no column 'size x'"),
        (None, "predict line.json data.csv --out data.csv", "would overwrite an input"),
        (None, "predict line.json data.csv --out line.json", "would overwrite an input"),
        (None, "predict line.json data.csv --out .", "is a folder"),
        ("size x,b\n" + "1,2\n" * 2000 + "?!,2\n", "predict line.json data.csv --out out.csv", "Row 2002"),
        (None, "show model.json", "Cannot load model.json"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_refusal_is_short_and_changes_no_file(run, monkeypatch, table, command, message):
    monkeypatch.setattr(parsing, "BLOCK_CHARS", 3000)
    if table is not None:
        write("data.csv", table)
    write("model.json", "earlier")
    write("out.csv", "earlier")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(command)
    assert (result.status, result.out) == (1, "")
    assert message in result.err
    assert len(result.err.splitlines()) <= 2
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_predict_keeps_the_cells_and_adds_a_column(run):
    write("new.csv", 'id,Predicted_Y, Size_X \n007,=A1,2.50\n"a,b",-1.0,$7.5\n\nc,,NA\nd,,99\n')
    result = run(PREDICT)
    assert cells("out.csv") == [
        ["id", "Predicted_Y", "Size_X ", "predicted_y_2"],
        ["007", "'=A1", "2.50", "-5"],
        ["a,b", "-1.0", "$7.5", "5"],
        ["c", "", "NA", ""],
        ["d", "", "99", "10"],
    ]
    for note in ("0 to 10, in 1 of 4 rows", "no prediction for 1 row", "skipped 1 empty row"):
        assert note in result.err


def test_predict_answers_in_the_form_of_its_input(run):
    Path("new.csv").write_bytes("größe;size x\na;1,25\nb;6,25\n".encode("cp1252"))
    run(PREDICT)
    assert Path("out.csv").read_bytes() == "größe;size x;predicted_y\na;1,25;-7,5\nb;6,25;2,5\n".encode("utf-8-sig")
    write("new.csv", "size x\n2.5\n")
    run("predict line.json new.csv --out out.tsv")
    assert cells("out.tsv", "\t") == [["size x", "predicted_y"], ["2.5", "-5"]]


def test_predict_keeps_order_across_blocks(run, monkeypatch):
    monkeypatch.setattr(parsing, "BLOCK_CHARS", 3000)
    write("new.csv", "id,size x\n" + "".join(f"{row},{row % 11}\n" for row in range(3000)))
    assert json.loads(run(f"{PREDICT} --json").out)["rows"] == 3000
    expected = [[row, row % 11, 2 * (row % 11) - 10] for row in range(3000)]
    np.testing.assert_allclose(pd.read_csv("out.csv"), expected, atol=1e-5)


def write_classes(*labels):
    """Ten rows for each label, far apart on ``x``."""
    rows = [(10 * at + row / 10, label) for at, label in enumerate(labels) for row in range(10)]
    pd.DataFrame(rows, columns=["x", "y"]).to_csv("data.csv", index=False)


@pytest.mark.parametrize("labels", [("low", "mid", "high"), (2, 10, -1)])
def test_classes_and_score_are_those_of_the_estimator(run, labels):
    table = pd.read_csv("data.csv")
    table["y"] = np.array(labels)[np.digitize(table["y"], [1, 6])]
    table.to_csv("data.csv", index=False)
    inputs = pd.read_csv("data.csv", dtype=str)[["width", "height"]].astype(float)
    target = table["y"]
    score = json.loads(run(f"{ROUGH} --seed 3 --json").out)["held_out"]
    estimator = fz.estimators.RoughFuzzyClassifier(random_state=3)
    train_x, test_x, train_y, test_y = train_test_split(inputs, target, test_size=0.2, random_state=3, stratify=target)
    accuracy = estimator.fit(train_x, train_y).score(test_x, test_y)
    share = test_y.value_counts().max() / 12
    loss = log_loss(test_y, estimator.predict_proba(test_x), labels=estimator.classes_)
    expected = {"rows": 12, "accuracy": accuracy, "commonest_share": share, "log_loss": loss}
    assert {key: score[key] for key in expected} == pytest.approx(expected)

    assert run("predict model.json data.csv --out out.csv --probabilities").status == 0
    header, *rows = cells("out.csv")
    estimator.fit(inputs, target)
    assert header[3:] == [*(f"probability_{label}" for label in estimator.classes_), "predicted_y"]
    assert [row[-1] for row in rows] == list(map(str, estimator.predict(inputs)))
    np.testing.assert_allclose(np.array([row[3:-1] for row in rows], float), estimator.predict_proba(inputs), atol=1e-6)


@pytest.mark.parametrize(
    ("labels", "classes", "note"),
    [
        (["yes", " yes ", "YES", "none", "NA"], "none (10), yes (30)", "read 'YES' as 'yes'"),
        (["1.0", "1", "2.00", "10", "none"], "1 (20), 2 (10), 10 (10)", "read '1.0' as '1'"),
        (["007", "0.5", "3+"], "0.5 (10), 007 (10), 3+ (10)", "100%"),
    ],
)
def test_spellings_of_a_label_are_one_class(run, labels, classes, note):
    write_classes(*labels)
    result = run(ROUGH)
    assert f"Classes: {classes}" in result.out.splitlines()
    assert note in result.err


def test_a_class_with_one_row_stays_in_the_fit(run):
    write_classes("a", "b")
    write("data.csv", Path("data.csv").read_text() + "30,c\n")
    assert "accuracy 100.0%, against 60.0% for the commonest class (on 5 rows" in run(ROUGH).out


def test_a_label_is_never_a_formula(run):
    write_classes("=1+1", "-1", "a,b")
    run(ROUGH)
    run("predict model.json data.csv --out out.csv")
    assert [row[-1] for row in cells("out.csv")[5::10]] == ["'=1+1", "-1", "a,b"]


def test_only_a_grid_method_asks_for_fewer_columns(run, monkeypatch):
    monkeypatch.setitem(METHODS, "ssf", METHODS["ssf"]._replace(grid=False))
    write("data.csv", WIDE)
    result = run(f"{FIT} --method ssf")
    assert result.status == 1
    assert "--columns" not in result.err


@pytest.mark.parametrize(("target", "classes", "inputs"), [("y", False, ["c", "x"]), ("c", True, ["x", "y"])])
def test_a_method_may_take_text_and_either_target(run, target, classes, inputs):
    write("data.csv", "c,x,y\nred,1,2\n RED,2,3\nblue,3,4\n")
    data = training.load(Path("data.csv"), target, (), (), ReadSettings())
    assert (data.classes, list(data.inputs)) == (classes, inputs)
    assert (data.target if classes else data.inputs["c"]).tolist() == ["red", "red", "blue"]


@pytest.mark.parametrize(
    ("values", "task", "chosen"),
    [
        (["no", "yes"], None, "classification"),
        (["many", "few", "3"], None, "classification"),
        ([0, 1], None, "classification"),
        ([2.0, 4.0], None, "classification"),
        ([1, 2, 3], None, "classification"),
        ([1, 2, 3], "regression", "regression"),
        ([1, 2, 3, 4, 5], None, "regression"),
        ([1, 2, 3, 4, 5], "classification", "classification"),
        ([10, 20, 50], None, "regression"),
        ([0.5, 1.5], None, "regression"),
    ],
)
def test_the_task_follows_the_target(run, values, task, chosen):
    write_classes(*values)
    assert training.load(Path("data.csv"), "y", (), (), ReadSettings(), task=task).task == chosen


@pytest.mark.parametrize(
    ("task", "other", "name"),
    [("regression", "classification", "FuzzyRegressor"), ("classification", "regression", "FuzzyClassifier")],
)
def test_auto_reproduces_the_estimator_on_a_mixed_table(run, task, other, name):
    inputs = pd.read_csv("data.csv").round(2)
    inputs = inputs.assign(colour=["red", "blue", "7"] * 20, id=[f"r{n}" for n in range(60)])
    inputs.insert(inputs.columns.get_loc("id"), "zone", pd.Categorical(["1", "2"] * 30))
    target = (inputs.pop("y") + 8 * (inputs["colour"] == "red")).round(2).rename("y")
    target = (target > 6).astype(int) if task == "classification" else target
    inputs.loc[::9, ["width", "colour"]] = np.nan
    inputs.assign(y=target).to_csv("data.csv", index=False)
    fitted = run(f"{AUTO} --max-rules 4 --max-conditions 2 --categorical zone")
    estimator = getattr(fz.estimators, name)(max_rules=4, max_conditions=2, random_state=0).fit(inputs, target)
    assert fitted.out.startswith(estimator.describe())
    for text in (f"Task: {task}", f"--task {other}", "Inputs as categories: colour, zone\n", "id (an identifier)"):
        assert text in fitted.out
    assert "'colour' has more words than numbers" in fitted.err
    assert run("predict model.json data.csv --out out.csv").status == 0
    assert [float(row[-1]) for row in cells("out.csv")[1:]] == estimator.predict(inputs).tolist()


def test_predict_reads_categories_and_skips_unused_inputs(run):
    inputs = [fz.Variable.categorical("colour", ["red", "None", "1"]), fz.Variable("unused", (0, 1))]
    rules = 'if colour is red then y is a\nif colour is "None" then y is b\nif colour is "1" then y is b'
    fz.save(fz.Mamdani(inputs, [fz.Variable.categorical("y", ["a", "b"])], rules), "line.json")
    write("new.csv", "unused,colour\nx, Red \n1,none\nx,1.0\nx,teal\nx,teal\nx,?\n")
    result = run(f"{PREDICT} --json")
    expected = fz.load("line.json").predict(pd.DataFrame({"colour": ["teal", "teal", None], "unused": 0}))["y"]
    assert [row[-1] for row in cells("out.csv")[1:]] == ["a", "b", "b", *expected.astype(object).fillna("")]
    assert json.loads(result.out)["unknown"] == {"colour": 2}
    assert "such as 'teal', in 2 of 6 rows" in result.err
    write("new.csv", "colour,other\nred,1\n")
    assert run(PREDICT).status == 0
    assert cells("out.csv")[1] == ["red", "1", "a"]


def test_show_as_json(run):
    shown = json.loads(run("show line.json --json").out)
    assert (shown["inputs"], shown["outputs"], len(shown["rules"])) == (["size x"], ["y"], 2)


def test_help_loads_no_large_library():
    command = [sys.executable, "-X", "importtime", "-m", "torchfuzzy", "fit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=Path(__file__).parents[2])
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--target" in done.stdout
    assert "typer" in imported
    assert not imported & {"torch", "pandas", "sklearn", "pyarrow", "numpy"}


@pytest.mark.parametrize("suffix", ["fis", "fll"])
def test_converted_files_show_and_predict(run, suffix):
    assert run(f"convert line.json line.{suffix}").status == 0
    assert "input size_x" in run(f"show line.{suffix}").out
    Path("new.csv").write_text("size x\n2.5\n12\n")
    assert run(f"predict line.{suffix} new.csv --out out.csv").status == 0
    assert pd.read_csv("out.csv")["predicted_y"].tolist() == pytest.approx([-5, 10])
    assert run(f"convert line.{suffix} back.json --exact").status == 0


def test_fit_exports_and_lists_the_fills(run):
    pd.read_csv("data.csv").assign(width=lambda t: t["width"].mask(t.index < 2)).to_csv("data.csv", index=False)
    result = run(f"{AUTO} --max-rules 3 --out model.fll")
    assert result.status == 0
    assert "Note: Fill a missing" in result.err
    assert fz.load("model.fll").rules


TUNE = "fit data.csv --target y --from line.json --out tuned.fis"


def test_fit_from_tunes_all_but_what_is_frozen(run):
    x = np.linspace(0, 10, 40)
    pd.DataFrame({"y": 1.5 * x - 10, "other": "text", "Size_X": x}).to_csv("data.csv", index=False)
    result = run(f"{TUNE} --freeze y.low --freeze-rule 1 --json")
    assert result.status == 0, result.err
    score = json.loads(result.out)["held_out"]
    assert score["after"]["y"]["rmse"] < score["before"]["y"]["rmse"]
    assert fz.load("tuned.fis").outputs[0].terms["low"].middle == pytest.approx(-10)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("convert line.json line.json", "overwrite an input"),
        ("convert line.json line.txt", ".json, .fis, .fll, .fcl, .c, .sql or .onnx"),
        ("convert line.json line.fis --resolution 50", "--resolution does not apply"),
        (f"{ROUGH} --out model.fis", "--no-fallback"),
        (f"{AUTO} --freeze y", "--freeze needs --from"),
        (f"{TUNE} --method auto", "--method does not go with --from"),
        (f"{TUNE} --out line.json", "overwrite an input"),
        (f"{TUNE} --freeze y.lov", "y.low"),
        (f"{TUNE} --freeze-rule 3", "from 1 to 2"),
        (TUNE, "size x"),
    ],
)
def test_converting_and_tuning_refuse_with_the_cause(run, command, message):
    result = run(command)
    assert result.status == 1
    assert message in result.err
