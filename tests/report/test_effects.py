"""The page of an additive model."""

import re

import pandas as pd

import torchfuzzy as fz
from tests.spec.test_additive import PRICE
from torchfuzzy.report.page import render


def test_the_page_has_runs_effects_and_dates():
    model = fz.from_text(PRICE)
    table = pd.DataFrame({"sold": pd.to_datetime(["1970-01-02", "1970-01-04", "1970-01-10"])})
    page = render(model, model.outputs[0], table, None, len(table), source="sales.csv", model_name="m.json")
    text = re.sub(r"<[^>]*>", "", page)
    assert "2 rulesusing 1 of 1 input" in text
    assert "price starts at a base of 100." in text
    assert "If day is not one of Saturday, Sunday, then multiply by 0.5." in text
    assert re.search(r"sold 1970-01-\d\d", text)
    assert re.findall(r'alt="The effect of (\w+)"', page) == ["sold", "day"]
