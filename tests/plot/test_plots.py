"""The plots."""

from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import torch

import torchfuzzy as fz
from tests.examples import FOOD, SERVICE, TIP, tipper
from torchfuzzy import plot
from torchfuzzy.plot import similarity_matrix
from torchfuzzy.similarity import METHODS, rule_similarity


@pytest.fixture(autouse=True)
def _no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def one_rule_each(terms, name="x"):
    rules = [fz.Rule(fz.Clause("and", (fz.Condition(name, term),)), (fz.Condition("tip", "low"),)) for term in terms]
    shapes = {term: fz.Gaussian(place / len(terms), 0.1) for place, term in enumerate(terms)}
    return fz.Mamdani([fz.Variable(name, (0, 1), shapes)], [TIP], rules)


def texts(artists):
    return [artist.get_text() for artist in artists]


@pytest.mark.parametrize("method", METHODS)
def test_the_image_is_the_matrix_on_a_fixed_scale(method, device):
    model = tipper().to(device)
    (image,) = similarity_matrix(model, method).images
    np.testing.assert_allclose(image.get_array(), rule_similarity(model, method).detach().cpu())
    assert image.get_clim() == (0, 1)


def test_few_rules_show_their_conditions_and_values():
    model = tipper("if service is poor then tip is low\nif service is good then tip is mid\notherwise tip is high")
    ax = similarity_matrix(model)
    assert texts(ax.get_yticklabels()) == ["1: service is poor", "2: service is good", "3: otherwise"]
    assert texts(ax.texts)[:3] == ["1.00", "0.20", "0.25"]


def test_masked_rules_are_not_drawn():
    model = tipper()
    model.active = [False, True, False]
    assert texts(similarity_matrix(model).get_yticklabels()) == ["1: service is good"]


def test_a_given_axes_is_drawn_on():
    figure, (left, right) = plt.subplots(1, 2)
    assert similarity_matrix(tipper(), ax=right) is right
    assert (len(left.images), len(right.images)) == (0, 1)
    assert plt.get_fignums() == [figure.number]


@pytest.mark.parametrize("count", [3, 10, 20, 25, 26, 200])
def test_labels_stay_apart_and_inside_the_figure(count):
    ax = similarity_matrix(one_rule_each([f"a rather long name, number {k}" for k in range(count)], "wind speed"))
    ax.figure.canvas.draw()
    for labels in (ax.get_xticklabels(), ax.get_yticklabels()):
        boxes = [label.get_window_extent() for label in labels]
        assert not any(first.overlaps(second) for first, second in pairwise(boxes))
        assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_names_are_not_read_as_mathematics():
    ax = similarity_matrix(one_rule_each([r"$\oops{$", "$5 to $10"], "a_b^c"))
    ax.figure.canvas.draw()
    assert texts(ax.get_yticklabels()) == [r"1: a_b^c is $\oops{$", "2: a_b^c is $5 to $10"]
    assert not any(label.get_parse_math() for label in ax.get_yticklabels())


def test_an_error_leaves_no_figure_behind():
    model = tipper()
    with pytest.raises(fz.FuzzyError, match="jaccard"):
        similarity_matrix(model, "jaccard")
    model.active = [False] * 3
    with pytest.raises(fz.FuzzyError, match="no active rules"):
        similarity_matrix(model)
    assert not plt.get_fignums()


ROW = {"food": 9.8, "service": 6.5}
TABLE = pd.DataFrame({"food": [1.0, 9.0, 7.0, np.nan], "note": list("abcd"), "service": [2.0, 2.0, 8.0, 5.0]})


def widths(ax):
    return [bar.get_width() for bar in ax.patches]


def labelled(ax, label):
    return [line for line in ax.lines if line.get_label() == label]


def mixed():
    """A classifier with a categorical input and a termless one."""
    inputs = [SERVICE, fz.Variable.categorical("day", ["mon", "sun"]), fz.Variable("id", (0, 1))]
    rules = "if service is good then v is stay with 2\nif day is sun then v is leave\notherwise v is leave with 0.3"
    return fz.Mamdani(inputs, [fz.Variable.categorical("v", ["leave", "stay"])], rules, defuzzifier="softmax")


@pytest.mark.parametrize("data", [TABLE, TABLE.service, TABLE[["service", "food"]].values, torch.tensor(TABLE.service)])
def test_terms_lie_over_the_histogram(data):
    ax = plot.terms(tipper(), "service", data)
    x, y = labelled(ax, "good")[0].get_data()
    np.testing.assert_allclose(y, 1 - abs(x - 5) / 5, atol=1e-6)
    heights, edges, _ = ax.patches[0].get_data()
    assert (edges[0], edges[-1]) == (2, 8)
    assert heights[heights > 0].tolist() == pytest.approx([0.9, 0.45, 0.45])


def test_terms_of_categories_values_and_unused_inputs():
    ax = plot.terms(mixed(), "day", pd.DataFrame({"day": ["sun", "mon", "sun", "tue", None]}))
    assert [bar.get_height() for bar in ax.patches] == [1, 2]
    assert texts(plot.terms(mixed(), "id").texts) == ["No rule uses this variable"]
    model = tipper("if food is rancid then tip is 7", defuzzifier="center_average")
    assert labelled(plot.terms(model, "tip"), "about 7")[0].get_xdata() == pytest.approx([7, 7])


@pytest.mark.parametrize(("data", "foods"), [(None, [5]), (TABLE, [1, 9, 7])])
def test_the_response_is_the_mean_over_the_other_inputs(data, foods, device):
    model = tipper()
    x, y = plot.response(tipper().to(device), "service", data).lines[0].get_data()
    each = [model.predict(pd.DataFrame({"service": x, "food": food})).tip for food in foods]
    np.testing.assert_allclose(y, pd.concat(each, axis=1).mean(axis=1), atol=1e-3)


def test_the_response_of_classes_to_categories():
    expected = torch.tensor([[0.3, 2], [1.3, 2]]).softmax(1)
    lines = plot.response(mixed(), "day").lines
    np.testing.assert_allclose([line.get_ydata() for line in lines], expected.T, atol=1e-5)
    (line,) = plot.response(mixed(), "day", output="stay").lines
    np.testing.assert_allclose(line.get_ydata(), expected[:, 1], atol=1e-5)


def test_a_surface_has_x_across_and_y_up():
    heights = plot.surface(tipper(), "service", "food").collections[0].get_array()
    assert heights[98, 65] == pytest.approx(18.59, abs=0.01)
    ax = plot.surface(mixed(), "service", "day")
    assert ax.collections[0].get_array()[:, [0, 20, 50]].tolist() == [[0, 1, 1], [0, 0, 1]]
    assert texts(ax.texts) == ["leave", "stay"]


@pytest.mark.parametrize("row", [ROW, pd.Series(ROW), pd.DataFrame([ROW]), torch.tensor([6.5, 9.8]), [6.5, 9.8]])
def test_the_viewer_shows_firing_clipped_terms_and_result(row):
    firing, output = plot.rule_viewer(tipper(), row)
    assert widths(firing) == pytest.approx([0, 0.7, 0.3], abs=1e-5)
    assert [line.get_ydata().max() for line in labelled(output, "implied")] == pytest.approx([0.7, 0.3], abs=1e-5)
    assert labelled(output, "result")[0].get_xdata()[0] == pytest.approx(18.59, abs=0.01)


@pytest.mark.parametrize("settings", [{}, {"implication": "product", "aggregation": "sum"}])
def test_the_drawn_set_has_the_result_as_its_centroid(settings):
    model = tipper("if service is good then tip is very mid\nif food is delicious then tip is not low", **settings)
    _, ax = plot.rule_viewer(model, ROW)
    x, y = ax.collections[0].get_paths()[0].vertices.T
    cross = x[:-1] * y[1:] - x[1:] * y[:-1]
    assert cross @ (x[:-1] + x[1:]) / (3 * cross.sum()) == pytest.approx(
        model.predict(pd.DataFrame([ROW])).tip[0], 1e-3
    )


def test_the_viewer_places_linear_conclusions_for_the_row():
    tip = fz.Variable("tip", (0, 30), {"line": fz.Linear(2, 1, 3)})
    model = fz.Mamdani([SERVICE, FOOD], [tip], "if service is good then tip is line", defuzzifier="center_average")
    _, axes = plt.subplots(1, 2)
    assert plot.rule_viewer(model, {"service": 6.5, "food": 50}, axes) == list(axes)
    assert labelled(axes[1], "values")[0].get_xydata()[0] == pytest.approx([26, 0.7], abs=1e-4)
    assert labelled(axes[1], "result")[0].get_xdata()[0] == pytest.approx(26, abs=1e-4)


def test_the_matrix_names_and_shades_each_term():
    model = tipper("if service is poor or food is not rancid then tip is low with 0.5\notherwise tip is high")
    ax = plot.rule_matrix(model)
    assert texts(ax.get_xticklabels()) == ["service", "food", "tip", "weight"]
    assert texts(ax.get_yticklabels()) == ["1 (or)", "2"]
    assert texts(ax.texts) == ["poor", "not rancid", "low", "0.5", "high", "1", "otherwise"]
    shades = ax.collections[0].get_array().filled(-1)
    np.testing.assert_allclose(shades, [[1 / 6, 11 / 18, 1 / 6, -1], [-1, -1, 5 / 6, -1]], atol=0.01)


@pytest.mark.parametrize("row", [{"service": 4, "day": "sun"}, torch.tensor([4.0, 1, 0])])
def test_contributions_sum_to_the_probability(row):
    expected = torch.tensor([1.3, 1.6]).softmax(0).tolist()
    ax = plot.contributions(mixed(), row)
    assert (sum(widths(ax)), len(ax.patches)) == (pytest.approx(expected[1], abs=1e-5), 3)
    assert ax.get_title().startswith("Probability of stay")
    assert sum(widths(plot.contributions(mixed(), row, label="leave"))) == pytest.approx(expected[0], abs=1e-5)
    assert widths(plot.rule_viewer(mixed(), row)[1]) == pytest.approx(expected, abs=1e-3)


def test_a_large_layer_is_summarised():
    layer, row = fz.MamdaniLayer(3, 6, rules=50), torch.zeros(3)
    ax = plot.contributions(layer, row, output=layer.output_names[2])
    assert sum(widths(ax)) == pytest.approx(layer(row)[2].item(), abs=1e-4)
    assert texts(ax.get_yticklabels())[-1] == "27 other rules"
    assert len(plot.rule_viewer(layer, row)) == 5
    assert plot.rule_matrix(layer).collections[0].get_array().shape == (50, 9)
    assert len(plot.terms(layer, layer.input_names[0]).lines) == 50


@pytest.mark.parametrize("defuzzifier", ["centroid", "center_average"])
@pytest.mark.parametrize(("food", "title"), [(9, "tip = 15"), (np.nan, "tip: no result")])
def test_the_viewer_where_no_rule_fires(defuzzifier, food, title):
    tip = fz.Variable("tip", TIP.range, TIP.terms, default=15)
    model = fz.Mamdani([FOOD], [tip], "if food is rancid then tip is low", defuzzifier=defuzzifier)
    _, ax = plot.rule_viewer(model, {"food": food})
    assert (ax.get_title(), labelled(ax, "implied")) == (title, [])
    assert ax.figure is plt.gcf()


def test_histories():
    held, best = plot.annealing_history([3, 4, 2, 2.5]).lines
    assert (held.get_ydata().tolist(), best.get_ydata().tolist()) == ([3, 4, 2, 2.5], [3, 3, 2, 2])
    annealing, pruning = fz.callbacks.SimulatedAnnealing(), fz.callbacks.SupportPruning()
    annealing.history = [{"layer": "a", "search": [3, 4]}, {"layer": "a", "search": [5, 1]}]
    np.testing.assert_equal(plot.annealing_history(annealing).lines[1].get_ydata(), [3, 3, np.nan, 5, 1])
    pruning.history = [{"layer": "a", "epoch": e, "rules_before": a, "rules": b} for e, a, b in [(2, 9, 6), (4, 6, 5)]]
    assert plot.pruning_history(pruning).lines[0].get_xydata().tolist() == [[0, 9], [2, 9], [2, 6], [4, 6], [4, 5]]


def test_twenty_long_rules_stay_legible_and_names_stay_text():
    names = [rf"_a rather long name that costs $\oops{{$, number {k}" for k in range(20)]
    name = r"$\oops{$ wind speed at the top of the mast"
    hand = one_rule_each(names, name)
    model = fz.Mamdani(hand.inputs, hand.outputs, hand.rules, defuzzifier="center_average")
    row = {name: 0.5}
    plot.terms(model, name).figure.canvas.draw()
    plot.response(model, name).figure.canvas.draw()
    for ax in (plot.rule_matrix(model), plot.rule_viewer(model, row)[0], plot.contributions(model, row)):
        ax.figure.canvas.draw()
        for labels in (ax.get_yticklabels(), ax.texts):
            boxes = [label.get_window_extent() for label in labels]
            assert not any(first.overlaps(second) for first, second in pairwise(boxes))
            assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda m: plot.terms(m, "servise"), "service"),
        (lambda m: plot.terms(m, "tip", TABLE), "no column 'tip'"),
        (lambda m: plot.response(m, "tip"), "no input 'tip'"),
        (lambda m: plot.response(m, "food", TABLE[:0]), "no rows"),
        (lambda m: plot.surface(m, "food", "food"), "two different"),
        (lambda m: plot.rule_viewer(m, TABLE), "one row, not 4"),
        (lambda m: plot.contributions(m, ROW), "Use rule_viewer"),
        (lambda m: plot.rule_matrix(m.system), "model_"),
        (plot.annealing_history, "no history"),
        (lambda _: plot.pruning_history([]), "empty"),
        (lambda _: plot.pruning_history([1.0]), "SupportPruning"),
    ],
)
def test_mistakes_are_named_and_open_no_figure(draw, message):
    with pytest.raises(fz.FuzzyError, match=message):
        draw(tipper())
    assert not plt.get_fignums()


def test_one_alike_pair_shows_among_more_rules_than_cells():
    terms = {f"t{place}": fz.Triangle(2 * place, 2 * place + 0.5, 2 * place + 1) for place in range(1001)}
    rules = [f"if x is {name} then y is 0" for name in [*terms, "t0"]]
    model = fz.Mamdani(
        [fz.Variable("x", (0, 2002), terms)], [fz.Variable("y", (0, 1))], rules, defuzzifier="center_average"
    )
    expected = np.eye(501)  # two rules a cell; only the last overlaps another, the first
    expected[0, -1] = expected[-1, 0] = 1
    assert np.allclose(plot.similarity_matrix(model).images[0].get_array(), expected, atol=1e-3)
