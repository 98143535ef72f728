"""``fit`` and ``convert`` to C, SQL and ONNX."""

from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import torchfuzzy as fz
from tests.deploy import tools
from tests.deploy.databases import in_duckdb, in_sqlite

MAIN = """
#include <stdio.h>
#include "line.h"

int main(void)
{
    float inputs[LINE_INPUTS], outputs[LINE_OUTPUTS];
    inputs[LINE_INPUT_SIZE_X] = 7.0f;
    line(inputs, outputs);
    printf("%f", (double)outputs[LINE_OUTPUT_Y]);
    return 0;
}
"""


@tools.needs_gcc
def test_convert_to_c(run, tmp_path):
    assert run("convert line.json line.c") == (0, "Wrote 2 rules to line.c, and its header to line.h\n", "")
    Path("main.c").write_text(MAIN)
    tools.run(tmp_path, "gcc", *tools.STRICT, "main.c", "line.c", "-lm", "-o", "main")
    assert float(tools.run(tmp_path, "./main")) == pytest.approx(4)


def test_convert_to_sql(run):
    assert run("convert line.json line.sql --table rooms --dialect duckdb --keep id").status == 0
    found = in_duckdb(Path("line.sql").read_text(), pd.DataFrame({"id": [3], "size x": [7]}), "rooms")
    assert found.to_dict("list") == {"id": [3], "predicted_y": [pytest.approx(4)]}


def test_convert_to_onnx(run):
    assert run("convert line.json line.onnx").status == 0
    (found,) = onnxruntime.InferenceSession("line.onnx").run(["y"], {"size x": np.float32([7, 0])})
    assert found == pytest.approx([4, -10], abs=1e-5)


def test_a_fit_to_sql_gives_what_predict_does(run):
    for out in ("model.sql", "model.json"):
        assert run(f"fit data.csv --target y --max-rules 3 --out {out}").status == 0
    run("predict model.json data.csv --out out.csv")
    found = in_sqlite(Path("model.sql").read_text(), pd.read_csv("data.csv"), "cases")
    np.testing.assert_allclose(found["predicted_y"], pd.read_csv("out.csv")["predicted_y"], atol=1e-9)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("m.sql --dialect postgre", "Did you mean 'postgres'"),
        ("m.sql --table a..b", "table must be a name"),
        ("m.sql --no-fill", "--no-fill does not apply"),
        ("m.c --table rooms", "--table does not apply"),
        ("m.onnx --keep id", "--keep does not apply"),
        ("mine.c", "mine.h exists"),
    ],
)
def test_a_bad_export_is_refused_before_the_table_is_read(run, flags, message):
    Path("mine.h").write_text("int mine;")
    status, _, error = run(f"fit data.csv --target absent --out {flags}")
    assert status == 1
    assert message in error


def test_predict_reads_an_input_that_only_a_linear_term_uses(run):
    fz.save(tools.sloped(), "sloped.json")
    Path("new.csv").write_text("x,z\n1,4\n")
    assert run("predict sloped.json new.csv --out out.csv").status == 0
    assert pd.read_csv("out.csv")["predicted_y"].tolist() == pytest.approx([15])
