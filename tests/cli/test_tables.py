"""Workbooks, Parquet files and dates through the commands, and ``explain``."""

import datetime
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import torchfuzzy as fz
from torchfuzzy.analysis import writing
from torchfuzzy.cli import main
from torchfuzzy.data import training
from torchfuzzy.data.files import parquet, parsing, workbook
from torchfuzzy.data.settings import ReadSettings

FIT = "--target y --out model.json --max-rules 3"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command. With ``fails``, it must end in a short error, which is returned."""
    monkeypatch.chdir(tmp_path)

    def run(command, fails=False):
        with pytest.raises(SystemExit) as stop:
            main(command.split())
        out, err = capsys.readouterr()
        assert stop.value.code == int(fails), err
        assert not fails or len(err.splitlines()) <= 2
        return err if fails else out

    return run


@pytest.fixture
def clean(run):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"day": pd.date_range("2011-01-07", periods=40, freq="17D")})
    table = table.assign(rate=rng.integers(1, 999, 40) / 10, open=rng.random(40) < 0.5, size=rng.random(40).round(3))
    table["y"] = (np.arange(40) + table["rate"] / 9 + 8 * table["open"]).round(2)
    table.loc[3, "size"] = np.nan
    table.to_csv("clean.csv", index=False)
    return table


def load(name, **settings):
    return training.load(Path(name), "y", (), (), ReadSettings(**settings))


def save_workbook(table, sheets=("Data",)):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for title in sheets:
        sheet = book.create_sheet(title)
        for row in (["Sales, by day"], [], [None, *table.columns]):
            sheet.append(row)
        for at, (day, rate, is_open, size, y) in enumerate(table.itertuples(index=False)):
            sheet.append([None, day, round(rate / 100, 3), is_open, None if np.isnan(size) else size, y])
            sheet.cell(sheet.max_row, 3).number_format = "0%"
            sheet.cell(sheet.max_row, 6).number_format = '0.0"%"'
            if at == 5:
                sheet.append([])
    book.save("data.xlsx")


def test_workbooks_and_parquet_give_the_clean_model_and_results(run, clean, monkeypatch):
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 100)
    monkeypatch.setattr(workbook, "BLOCK_CELLS", 100)
    save_workbook(clean)
    clean.astype({"size": "float32"}).set_axis(np.arange(40) ** 2).to_parquet("data.parquet")
    results = []
    for name in ("clean.csv", "data.xlsx", "data.parquet"):
        assert "Inputs as dates: day" in run(f"fit {name} {FIT}")
        run(f"predict model.json {name} --out p.csv")
        run(f"explain model.json {name} --out e.csv")
        predicted, parts = pd.read_csv("p.csv")["predicted_y"], pd.read_csv("e.csv").filter(regex="rule|floor")
        np.testing.assert_allclose(parts.sum(axis=1), predicted)
        results.append((Path("model.json").read_text(), predicted.round(9).tolist()))
    assert results[0] == results[1] == results[2]


def test_sheets(run, clean):
    save_workbook(clean, ["North", "South"])
    assert "--sheet: North, South" in run(f"fit data.xlsx {FIT}", fails=True)
    assert "no sheet 'West'" in run(f"fit data.xlsx {FIT} --sheet West", fails=True)
    assert "--sheet does not apply" in run(f"fit clean.csv {FIT} --sheet 1", fails=True)
    for settings in ({"sheet": "south"}, {"sheet": "2", "decimal": "comma", "header_row": 3}):
        pd.testing.assert_frame_equal(load("data.xlsx", **settings).inputs, load("clean.csv").inputs)


@pytest.mark.parametrize("name", ["data.xlsx", "data.parquet"])
def test_damaged_files(run, clean, name):
    save_workbook(clean)
    clean.to_parquet("data.parquet")
    Path(name).write_bytes(Path(name).read_bytes()[:900])
    assert "damaged" in run(f"fit {name} {FIT}", fails=True)


@pytest.mark.parametrize(
    "form",
    [
        "%m/%d/%Y",
        "%d/%m/%y",
        "%d.%m.%Y",
        "%d %b %Y",
        "%d-%b-%y",
        "%A, %B %d, %Y",
        "%Y-%m-%dT00:00:00+09:00",
        "%x 12:00 AM",
    ],
)
def test_dates_however_spelled(clean, form):
    clean.assign(day=clean["day"].dt.strftime(form)).to_csv("data.csv", index=False)
    pd.testing.assert_frame_equal(load("data.csv").inputs, load("clean.csv").inputs, check_exact=True)
    assert load("data.csv").inputs["day"][0] == datetime.datetime(2011, 1, 7)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1/7/2011", "2/7/2011"], "--dates dmy or --dates mdy"),
        (["13/7/2011", "14/7/2011", "7/15/2011"], "Row 4, column 'day': '7/15/2011' is not a date with the day first"),
        (["2011-01-07", "soon", "2011-01-09"], "Row 3, column 'day': 'soon' is not a date"),
        (["2011-02-30", "2011-01-09"], "'2011-02-30' is not a date"),
    ],
)
def test_doubtful_dates(run, cells, message):
    pd.DataFrame({"day": cells, "y": 1.5}).to_csv("data.csv", index=False)
    assert message in run(f"fit data.csv {FIT}", fails=True)


def test_the_order_of_dates_comes_from_the_option_or_any_block(run, monkeypatch):
    day = fz.Variable("day", (2011, 2012), {"a": fz.Triangle(2011, 2011, 2012), "b": fz.Triangle(2011, 2012, 2012)})
    y = fz.Variable("y", (-365, 730), {"a": fz.Triangle(-365, 0, 365), "b": fz.Triangle(0, 365, 730)})
    rules = "if day is a then y is a\nif day is b then y is b"
    fz.save(fz.Mamdani([day], [y], rules, defuzzifier="center_average"), "days.json")
    monkeypatch.setattr(parsing, "BLOCK_CHARS", 20)
    july = datetime.date(2011, 7, 1).timetuple().tm_yday - 1
    for last, option, expected in (("", "--dates dmy", july), ("", "--dates mdy", 6), ("1/14/2011,0\n", "", 6)):
        Path("new.csv").write_text("day,n\n" + "1/7/2011,0\n" * 9 + last)
        run(f"predict days.json new.csv --out p.csv {option}")
        assert pd.read_csv("p.csv")["predicted_y"][0] == pytest.approx(expected)


def test_published_dates(shared):
    path = shared / "data/as-published/dow_jones_index.data"
    stocks = training.load(path, "close", (), (), ReadSettings())
    assert stocks.inputs["date"][0] == datetime.datetime(2011, 1, 7)
    stocks = training.load(path, "close", ["date"], (), ReadSettings(), text_inputs=False)
    assert (stocks.dates, stocks.inputs["date"][0]) == (("date",), 2011 + 6 / 365)


def test_explain_classes(run, clean):
    clean.assign(y=np.where(clean["y"] > 28, "=high", "low")).to_csv("data.csv", index=False)
    run(f"fit data.csv {FIT}")
    assert run("explain model.json data.csv").count("with probability") == 5
    found = json.loads(run("explain model.json data.csv --row 41 --row 2 --json"))["explanations"]
    assert [(row["row"], row["prediction"]) for row in found] == [(2, "low"), (41, "=high")]
    assert sum(rule["value"] for rule in found[0]["rules"]) == pytest.approx(found[0]["probability"])
    run("explain model.json data.csv --row 41 --out e.csv")
    assert pd.read_csv("e.csv")["predicted_y"].tolist() == ["'=high"]
    assert "the last is row 41" in run("explain model.json data.csv --row 1 --out none.csv", fails=True)
    assert not Path("none.csv").exists()
    assert "overwrite" in run("explain model.json data.csv --out data.csv", fails=True)


def test_explain_gives_strengths_for_a_centroid(run):
    x, y = (fz.Variable(name, (0, 4), {"low": fz.Triangle(0, 0, 4), "high": fz.Triangle(0, 4, 4)}) for name in "xy")
    fz.save(
        fz.Mamdani([x], [y], "if x is low then y is low\nif x is high then y is high", defuzzifier="centroid"), "m.json"
    )
    Path("new.csv").write_text("x,n\n3,a\n,b\n")
    text = run("explain m.json new.csv")
    assert "0.750  rule 2: if x is high then y is high\n  0.250  rule 1" in text
    assert "Row 3: no prediction for y" in text
    Path("new.csv").write_text("x,n\n2011-01-07,a\n")
    assert "is a date" in run("explain m.json new.csv", fails=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("clean.csv --out r.html", "--target"),
        ("m.json --out r.html", "is a model"),
        ("m.json clean.csv --out clean.csv", "overwrite"),
    ],
)
def test_report_arguments(run, clean, arguments, message):
    assert message in run(f"report {arguments}", fails=True)


def test_a_row_of_totals_is_not_learned_from(run):
    rows = "firm,x,y\n" + "".join(f"{firm},{n},{2 * n}\n" for n, firm in enumerate("abcab"))
    Path("data.csv").write_text(rows + "Total,10,20\n")
    assert "Row 7 holds totals" in run(f"fit data.csv {FIT}", fails=True)
    Path("data.csv").write_text(rows + "Total,5,10\n")
    assert len(load("data.csv").target) == 6


def test_full_width_letters_are_the_same_label(run):
    Path("data.csv").write_text("c,y\nLeeds,1\nLeeds,2\nＬｅｅｄｓ,3\nm²,4\nm2,5\n", encoding="utf-8")
    assert load("data.csv").inputs["c"].tolist() == ["Leeds", "Leeds", "Leeds", "m²", "m2"]


def test_numbers_past_a_float_are_not_class_codes(run):
    Path("data.csv").write_text("x,y\n" + "1,12345678901234567\n2,22345678901234567\n" * 3)
    assert load("data.csv").task == "regression"


def save_line(top):
    """A model that predicts ``top * x / 10_000``."""
    fz.save(
        fz.from_text(f"""
            conjunction: product, defuzzifier: center_average
            input x in [0, 10000]
              low: Triangle(0, 0, 10000)
              high: Triangle(0, 10000, 10000)
            output y in [0, {top}]
            if x is low then y is 0
            if x is high then y is {top}
        """),
        "line.json",
    )


def test_explain_reads_a_row_in_the_light_of_the_others(run):
    save_line(10_000)
    Path("new.csv").write_text('x,n\n1.234,a\n"2.345,5",b\nwrong,c\n')
    assert "Row 2: y = 1234\n" in run("explain line.json new.csv --row 2")


def test_explain_writes_huge_and_comma_numbers(run):
    save_line(1e200)
    Path("new.csv").write_text("x;n\n2500,0;a\n")
    assert "+2.500e+199  rule 2" in run("explain line.json new.csv")
    save_line(10)
    run("explain line.json new.csv --out e.csv")
    assert Path("e.csv").read_text().splitlines()[1] == "2500,0;a;2,5;0;2,5;0"


@pytest.mark.parametrize("name", ["new.csv", "new.parquet", "new.xlsx"])
def test_identifiers_pass_through_predict(run, monkeypatch, name):
    monkeypatch.setattr(writing, "ADDED_CELLS", 1)
    save_line(10)
    Path("new.csv").write_text("id,code,x\n12345678901234567,00042,2500\n,00700,5000\n")
    ids = pd.array([12345678901234567, None], "Int64")
    pd.DataFrame({"id": ids, "code": ["00042", "00700"], "x": [2500, 5000]}).to_parquet("new.parquet")
    book = openpyxl.Workbook()
    for row in (["id", "code", "x"], ["12345678901234567", 42, 2500], [None, 700, 5000]):
        book.active.append(row)
        book.active.cell(book.active.max_row, 2).number_format = "00000"
    book.save("new.xlsx")
    run(f"predict line.json {name} --out p.csv")
    assert Path("p.csv").read_text().splitlines()[1:] == ["12345678901234567,00042,2500,2.5", ",00700,5000,5"]


@pytest.mark.parametrize("cell", ["1e400", "-inf", "Infinity", "$1e400"])
def test_an_infinite_cell_is_named(run, cell):
    save_line(10)
    Path("new.csv").write_text(f"x,y\n1,2\n{cell},3\n")
    for command in ("predict line.json new.csv --out p.csv", "report line.json new.csv --out r.html"):
        assert f"Row 3, column 'x': {cell!r} is not a finite number" in run(command, fails=True)


@pytest.mark.parametrize(("name", "save"), [("data.xlsx", "to_excel"), ("data.parquet", "to_parquet")])
def test_only_a_stored_number_has_a_sure_decimal_point(run, name, save):
    table = pd.DataFrame({"text": ["3.089", "496"], "number": [3.089, 496], "y": ["1,5", "2,25"]})
    getattr(table, save)(name, index=False)
    assert load(name).inputs.to_dict("list") == {"text": [3089, 496], "number": [3.089, 496]}


def test_a_nul_character_is_named(run):
    Path("data.csv").write_text("region,y\nno\0rth,1\n" + "south,2\n" * 20)
    assert "Line 2 of data.csv has a NUL" in run(f"fit data.csv {FIT}", fails=True)
