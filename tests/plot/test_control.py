"""The plots of controllers."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import torch

import torchfuzzy as fz
from tests.spec.test_rule_tables import DE, RULES, E, U, controller
from torchfuzzy import plot

PATH = [[1.0, 0.0], [0.5, -0.5], [0.0, 0.25]]


@pytest.fixture(autouse=True)
def _no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def path_of(ax):
    return [line.get_xydata().tolist() for line in ax.lines if line.get_label() == "trajectory"]


def test_the_table_has_each_rule_in_its_cell(device):
    ax = plot.rule_table(controller([*RULES[:-1], RULES[-1] + " with 0.5"]).to(device))
    cells = {}
    for text in ax.texts[:-1]:
        cells.setdefault(tuple(round(at) for at in text.get_position()), []).append(text.get_text())
    assert (ax.get_xlabel(), ax.get_ylabel(), len(cells)) == ("de", "e", 7)
    assert (cells[2, 0], cells[0, 1], cells[2, 2]) == (["Z", "3"], ["N", "4"], ["P\nwith 0.5", "7"])
    assert np.argwhere(ax.collections[0].get_array().mask).tolist() == [[1, 1], [2, 0]]


@pytest.mark.parametrize(("rule", "message"), [("if e is Z then u is Z", "Rule 8"), (RULES[0], "Rules 1 and 8")])
def test_rules_that_are_no_table_are_refused(rule, message):
    with pytest.raises(fz.FuzzyError, match=f"{message}.*rule_matrix"):
        plot.rule_table(controller([*RULES, rule]))


@pytest.mark.parametrize(
    "path",
    [
        torch.tensor(PATH, requires_grad=True),
        list(torch.tensor(PATH, requires_grad=True)),
        pd.DataFrame(PATH, columns=["e", "de"])[["de", "e"]],
    ],
)
def test_a_surface_shows_a_trajectory(path):
    assert path_of(plot.surface(controller(), "e", "de", trajectory=path)) == [PATH]


def test_a_diverging_trajectory_leaves_the_surface_in_view():
    ax = plot.surface(controller(), "e", "de", trajectory=[[0, 0], [50, 0], [np.inf, np.nan]])
    assert ax.get_xlim() == pytest.approx((-1, 1), abs=0.02)
    assert ax.get_legend().get_title().get_text() == "2 of 3 steps are out of range"


@pytest.mark.parametrize(
    "path", [np.zeros((2, 5)), [], [0, 1], "ab", [[0, 1], [2]], pd.DataFrame({"a": [1], "e": [2]})]
)
def test_a_bad_trajectory_is_refused(path):
    with pytest.raises(fz.FuzzyError, match="trajectory"):
        plot.surface(controller(), "e", "de", trajectory=path)


def test_a_comparison_shares_its_scale():
    before = controller()
    after = fz.Mamdani([DE, E], [fz.Variable("u", (-3, 3), list(U.terms))], RULES)
    grid = plot.comparison(before, after, (PATH, np.array(PATH[:2])))
    assert [[ax.get_xlabel() for ax in column] for column in grid.T] == [["e", "e", "de", "u"]] * 2
    assert [path_of(ax) for ax in grid[0]] == [[PATH], [PATH[:2]]]
    for ax, peak in zip(grid[0], (2 / 3, 2), strict=True):
        assert ax.collections[0].get_array().max() == pytest.approx(peak, abs=1e-4)
        assert ax.collections[0].get_clim() == pytest.approx((-2, 2), abs=1e-4)
    assert [path_of(ax) for ax in plot.comparison(before, after, PATH[:2])[0]] == [[PATH[:2]]] * 2
    with pytest.raises(fz.FuzzyError, match="deepcopy"):
        plot.comparison(before, before)


def test_the_caption_of_a_narrow_rule_matrix_fits():
    rules = ["y starts at 2", "if e is N then add 3", "if de is P then subtract 1"]
    model = fz.Mamdani([E, DE], [fz.Variable("y", (0, 9))], rules, conjunction="product", defuzzifier="additive")
    ax = plot.rule_matrix(model)
    ax.figure.canvas.draw()
    assert all(ax.figure.bbox.contains(*corner) for corner in ax.xaxis.label.get_window_extent().corners())


def test_an_output_that_is_a_condition_stands_left_of_the_line():
    rules = ["if e is N then u is P", "if u is P and de is Z then v is low"]
    model = fz.Mamdani([E, DE], [U, fz.Variable("v", (0, 1), 2)], rules)
    ax = plot.rule_matrix(model)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["e", "de", "u", "u", "v"]
    assert np.argwhere(~ax.collections[0].get_array().mask).tolist() == [[0, 0], [0, 3], [1, 1], [1, 2], [1, 4]]
    with pytest.raises(fz.FuzzyError, match="Rule 2"):
        plot.rule_table(model, "v")
