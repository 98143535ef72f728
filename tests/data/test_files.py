"""The table reader and writer, on files as people save them."""

import csv
import io

import numpy as np
import pyarrow as pa
import pytest

from torchfuzzy import FuzzyError
from torchfuzzy.data import training
from torchfuzzy.data.cells.numbers import NumberReader
from torchfuzzy.data.files import parsing
from torchfuzzy.data.files.names import find_column
from torchfuzzy.data.files.table import Table
from torchfuzzy.data.files.writing import csv_text, number_cells
from torchfuzzy.data.settings import ReadSettings

CLEAN = "house_age,größe,price\n1.5,1200,-3\n2.25,34000,4.5\n0.5,7,6\n"
VALUES = [[1.5, 1200, -3], [2.25, 34000, 4.5], [0.5, 7, 6]]
NAMES = ["house_age", "größe", "price"]
HEADER, *BODY = CLEAN.splitlines()


@pytest.fixture
def read(tmp_path):
    def read(content, names=NAMES, **settings):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        table = Table(path, names, ReadSettings(**settings))
        return NumberReader(table, {name: find_column(name, table.names) for name in names}).read(table.read())

    return read


@pytest.fixture
def column(read):
    def column(*cells, separator=",", **settings):
        lines = [f"x{separator}y", *(f'"{cell}"{separator}1' for cell in cells)]
        return read("\n".join(lines), ["x", "y"], **settings)["x"].tolist()

    return column


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": "house_age;größe;price\n1,5;1.200;-3\n2,25;34.000;4,5\n0,5;7;6\n",
    "thousands commas": 'house_age,größe,price\n1.5,"1,200",-3\n2.25,"34,000",4.5\n0.5,7,6\n',
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title": "Prices, by age\n\n" + CLEAN,
    "padded title": "Price,,\n,,\n" + CLEAN,
    "export details": "# Exported: 2024-01-02\nYear,2024\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "header spelling": "\n".join([" House Age ,GRÖSSE,Price", *BODY]),
    "header over two lines": "\n".join(['"house\nage",größe,price', *BODY]),
    "index column": "\n".join([f",{HEADER}", *(f"{at},{row}" for at, row in enumerate(BODY))]),
    "separator after each row": CLEAN.replace("\n", ",\n"),
    "separator after the header": "\n".join([f"{HEADER},", *BODY]),
    "separator after the data": "\n".join([HEADER, *(f"{row}," for row in BODY)]),
    "inch marks": "\n".join([f"{HEADER},note", *(f'{row},5" pipe' for row in BODY)]),
    "remarks": "\n".join([f"{HEADER},note", *(f'{row},"two\nlines, ""quoted"""' for row in BODY)]),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("block", [1, 2**21])
def test_each_form_gives_the_clean_values(read, monkeypatch, form, block):
    monkeypatch.setattr(parsing, "BLOCK_CHARS", block)
    assert read(FORMS[form]).to_numpy().tolist() == VALUES


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,234.50", "-$2", "$-3", "($4.00)", "5", "6-"], [1234.5, -2, -3, -4, 5, -6]),
        (["1.234,5 €", "2\xa0000 €"], [1234.5, 2000]),
        (["12.5%", "-3 %", "0"], [12.5, -3, 0]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["−1.5", "+2", "２３０．１", "1E+02", ".5"], [-1.5, 2, 230.1, 100, 0.5]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["", "NA", "n/a", "?", "NaN", " null ", "#N/A", "2"], [np.nan] * 7 + [2]),
    ],
)
def test_ways_to_write_a_number(column, cells, values):
    np.testing.assert_array_equal(column(*cells), values)


def test_floats_survive_writing_and_reading(column):
    random = np.random.default_rng(0)
    values = random.normal(size=500) * 10.0 ** random.integers(-30, 30, 500)
    assert [float(cell) for cell in number_cells(values).to_pylist()] == values.tolist()
    assert column(*map(repr, values.tolist())) == values.tolist()
    assert column(*number_cells(values, "comma").to_pylist(), separator=";") == values.tolist()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "about 2"], "Row 3, column 'x': 'about 2' is not a number"),
        (["1", "#DIV/0!"], "Row 3, column 'x': '#DIV/0!' is not a number"),
        (["1", "$"], r"'\$' is not a number"),
        (["1", "1 2"], "'1 2' is not a number"),
        (["1", "0x10"], "'0x10' is not a number"),
        (["1", "inf"], "Row 3, column 'x': 'inf' is not a finite number"),
        (["1.5", "2,5", "3.5"], "Row 3, column 'x': '2,5' does not fit the column's decimal point"),
        (["1.5", "2,5"], "Row 3, column 'x': '2,5' does not fit"),
        (["7", "1,234"], "Row 3, column 'x': '1,234' could have decimals or thousands. Give --decimal"),
        (["12%", "0.3"], "Row 3, column 'x': '0.3' is among cells in %"),
        (["$1", "€2"], r"Row 3, column 'x': '€2' is among cells in \$"),
    ],
)
def test_a_doubtful_cell_is_named(column, cells, message):
    with pytest.raises(FuzzyError, match=message):
        column(*cells)


def test_settings_settle_what_the_file_does_not(read, column):
    with pytest.raises(FuzzyError, match="--decimal"):
        column("1.234", separator=";")
    assert column("1.234", separator=";", decimal="comma") == [1234]
    assert column("1.234", separator=";", decimal="point") == [1.234]
    np.testing.assert_array_equal(column("-", "-999", "1", missing=("-", "-999")), [np.nan, np.nan, 1])
    assert read("цена,b\n1,2\n".encode("cp1251"), ["цена"], encoding="cp1251")["цена"].tolist() == [1]
    assert read(CLEAN.replace(",", " "), separator=" ").to_numpy().tolist() == VALUES
    assert read("7,8,9\n" + CLEAN, header_row=2).to_numpy().tolist() == VALUES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "is empty below its header"),
        (HEADER + "\n", "is empty below its header"),
        (HEADER + "\n,,\n\n", "is empty below its header"),
        ("\n".join(BODY), "has no header"),
        ("\n".join([HEADER, "years,m²,-", *BODY]), "If the row holds units"),
        (CLEAN + "1,2\n", "Row 5 has 2 cell"),
        (CLEAN + "1,2,000,3\n", "Row 5 has 4 cell"),
        ("\n".join([HEADER, *(f"0,{row}" for row in BODY)]), "rows below it have 4"),
        (f'{HEADER},note\n1,2,3,"open\n4,5,6,x\n7,8,9,y\n', "Row 2 opens a quote"),
        (f'{HEADER},note\n1,2,3,"open\n4,5,6,x\n7,8,9,"y"\n', "Row 2 opens a quote"),
        (CLEAN.replace("price", "prize"), "no column 'price'. Did you mean 'prize'?"),
        ("house_age,größe,price,price\n1,2,3,4\n", "Columns 3 and 4 are both called 'price'"),
        (b"PK\x03\x04\x14\x00\x00\x00\x08\x00" + bytes(range(256)), "not a text table"),
    ],
)
def test_a_broken_table_is_refused(read, content, message):
    with pytest.raises(FuzzyError, match=message):
        read(content)


def test_rows_keep_their_spreadsheet_numbers_across_blocks(read, monkeypatch):
    monkeypatch.setattr(parsing, "BLOCK_CHARS", 3000)
    lines = [
        "Title",
        "",
        "x,y",
        *(["", " ", ","][row % 3] if row % 7 == 0 else f"{row},1" for row in range(4, 3000)),
    ]
    frame = read("\n".join(lines), ["x"])
    assert frame.index.tolist() == frame["x"].tolist() == [row for row in range(4, 3000) if row % 7]


def test_a_late_byte_from_another_encoding_is_explained(read):
    with pytest.raises(FuzzyError, match="--encoding"):
        read(b"x,y\n" + b"1,abcdefghijklmnopqrstuvwxyz\n" * 40_000 + b"1,caf\xe9\n", ["x"])


def test_written_text_stays_text():
    live = ["=1+1", "+SUM(A1)", "-2+3", "@x", "\t=1", "-1e5+A1"]
    harmless = ["-2.5", "+1e-3", "-$1,200", "-5 %", "-", 'a "b", c', "two\nlines", " x ", ""]
    cells = pa.chunked_array([live + harmless])
    written = list(csv.reader(io.StringIO(csv_text([cells, cells], ","), newline="")))
    assert written == [[cell, cell] for cell in [*(f"'{cell}" for cell in live), *harmless]]


def test_tables_as_published(shared):
    def load(name, target, *drop):
        return training.load(
            shared / "data" / name, target, (), drop, ReadSettings(), tasks=["regression"], text_inputs=False
        )

    published, clean = (
        load("as-published/Advertising.csv", "sales"),
        load("regression/advertising.csv", "sales"),
    )
    assert published.inputs.to_numpy().tolist() == clean.inputs.to_numpy().tolist()
    assert published.columns_left_out == {"column 1": "no name"}
    assert load("as-published/winequality-red.csv", "quality").inputs.shape == (1599, 11)
    with pytest.raises(FuzzyError, match="--drop stock, or"):
        load("as-published/dow_jones_index.data", "close")
    stocks = load("as-published/dow_jones_index.data", "close", "stock,date")
    assert stocks.target[:2].tolist() == [16.42, 15.97]
    assert np.isnan(stocks.inputs["previous_weeks_volume"][0])
