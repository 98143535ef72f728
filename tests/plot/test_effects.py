"""Plots of additive models, against values by hand."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import torchfuzzy as fz
from tests.examples import tipper
from tests.spec.test_additive import LOAN, PRICE, STRENGTH
from torchfuzzy import plot

MIXES = pd.DataFrame({"age": [181, 181], "mix": ["a", "d"]})


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def line_at(ax, places):
    (line,) = (line for line in ax.lines if line.get_label() == "effect")
    return np.interp(places, *line.get_data()).tolist()


def test_interactions_are_averaged_over_the_data_and_bounded_by_the_shading():
    age, mix = plot.effects(fz.from_text(STRENGTH), MIXES, inputs=["age", "mix"])
    # Half of the rows have a mix for which the last two rules hold.
    assert line_at(age, [1, 37, 181, 190]) == pytest.approx([-20, 27 - 20, 27 + 13.5, 27 + 13.5])
    shading = age.collections[0].get_paths()[0].vertices
    assert sorted(set(shading[shading[:, 0] == 37, 1])) == pytest.approx([27 - 40, 27])
    assert [bar.get_height() for bar in mix.containers[1]] == pytest.approx([27, 27, 0])
    assert age.get_ylim() == mix.get_ylim()


def test_factors_and_dates():
    sold, day = plot.effects(fz.from_text(PRICE))
    assert line_at(sold, [0, 5, 10]) == pytest.approx([1, 2, 4])
    assert [bar.get_y() + bar.get_height() for bar in day.containers[1]] == pytest.approx([0.5, 1, 1])
    sold.figure.canvas.draw()
    assert "1970" in sold.xaxis.get_offset_text().get_text()
    (rate,) = plot.effects(fz.from_text(LOAN))
    assert line_at(rate, [5, 15, 25]) == pytest.approx([0.25, 2, 16])


def test_other_models_and_outputs_are_pointed_to_their_plot():
    with pytest.raises(fz.FuzzyError, match="use response"):
        plot.effects(tipper())
    with pytest.raises(fz.FuzzyError, match="Use effects"):
        plot.terms(fz.from_text(STRENGTH), "strength")


def test_the_other_plots_show_runs_and_effects():
    model = fz.from_text(STRENGTH)
    cells = {text.get_text() for text in plot.rule_matrix(model).texts}
    assert {"start", "21", "at least medium", "not at least high", "+27", "-40"} <= cells
    row = {"age": 1, "mix": "a"}
    parts = plot.contributions(model, row)
    assert [bar.get_width() for bar in parts.patches] == pytest.approx([-40, 21, 19])
    assert parts.get_yticklabels()[-1].get_text() == "(floor)"
    _, steps = plot.rule_viewer(model, row)
    assert [bar.get_x() + bar.get_width() for bar in steps.patches] == pytest.approx([21, -19, 0])
    firing, _ = plot.rule_viewer(fz.from_text(LOAN), {"rate": 10})
    assert [bar.get_width() for bar in firing.patches] == pytest.approx([0.25, 0.75])
