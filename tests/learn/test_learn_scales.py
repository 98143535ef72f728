"""The grid learners and the edits at extreme scales, on large tables, and when they are cut short."""

import math

import pytest
import torch
from torch.testing import assert_close

import torchfuzzy as fz
from tests.examples import bumpy, uniform
from torchfuzzy import learn
from torchfuzzy.learn.grid import extract

QUICK = learn.Schedule(draws=1, factor=0.7)
X, Y = (part.double() for part in bumpy(120))
UNITS = [(1e200, 0), (1e-200, 0), (1e-15, 0), (1e-2, 1e9)]


def grid(x=X, y=Y):
    return learn.ssf(x, y, 4, threshold=0.0, schedule=QUICK).model


def error(model, y=Y):
    return (model(X)[:, 0] - y).square().mean().item()


@pytest.mark.parametrize("reextract", [True, False])
@pytest.mark.parametrize(("scale", "offset"), UNITS)
def test_the_search_does_not_depend_on_the_units(scale, offset, reextract):
    def history(x, y):
        return learn.ssf(x, y, 4, reextract=reextract, schedule=QUICK).history

    assert history(X * scale + offset, Y * scale + offset) == pytest.approx(history(X, Y), rel=1e-3)


def test_a_constant_target_has_no_error():
    assert set(learn.ssf(X, torch.full_like(Y, 0.1), schedule=QUICK).history) == {0.0}


@pytest.mark.parametrize(("scale", "offset"), UNITS)
def test_merging_moves_predictions_by_at_most_the_tolerance(scale, offset):
    model = grid(y=Y * scale + offset)
    before = (model(X) - offset) / scale
    report = learn.merge(model, X, 0.1, agreement=0.5, tolerance=0.2)
    moved = ((model(X) - offset) / scale - before).square().mean().sqrt() / before.std(correction=0)
    assert 0 < moved <= 0.2
    assert report.cost == pytest.approx(moved.item(), rel=0.01)


def test_pruning_respects_a_tiny_loss():
    model = grid(y=Y * 1e-9)
    before = error(model, Y * 1e-9)
    learn.prune(model, X, max_rules=4, loss=lambda: error(model, Y * 1e-9))
    assert error(model, Y * 1e-9) <= 1.05 * before


@pytest.mark.parametrize("learner", [learn.ssf, learn.wang_mendel])
@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ((X - 5) * 3e307, Y, "'x0' runs from .* Rescale"),
        (X * 1e-320, Y, "'x0' runs from .* Rescale"),
        (X, Y * 1e307, "'y' runs from .* Rescale"),
        (X / 0, Y, "'x0' holds an infinity"),
        (X, Y / 0, "infinite values"),
        (X, Y[:9], "120 rows of inputs but 9 targets"),
    ],
)
def test_tables_past_float64_are_refused(learner, x, y, message):
    with pytest.raises(fz.FuzzyError, match=message):
        learner(x, y, **({"schedule": QUICK} if learner is learn.ssf else {}))


def test_reextraction_refuses_gaps_in_the_target():
    with pytest.raises(fz.FuzzyError, match="empty or infinite"):
        learn.reextract(grid(), X, Y.index_fill(0, torch.tensor(0), math.nan))


@pytest.mark.parametrize(
    "edit",
    [
        lambda model, loss: learn.anneal(model, loss, QUICK),
        lambda model, loss: learn.prune(model, X, max_rules=4, loss=loss),
        lambda model, loss: learn.merge(model, X, 0.1, agreement=0.5, loss=loss),
    ],
    ids=["anneal", "prune", "merge"],
)
def test_an_interrupted_edit_is_undone(edit):
    model = grid()
    before = model.system

    def loss():
        if model.system != before:
            raise KeyboardInterrupt
        return 1.0

    with pytest.raises(KeyboardInterrupt):
        edit(model, loss)
    assert model.system == before


def test_extraction_sorts_each_cell_a_bounded_number_of_times(monkeypatch):
    x, merged, counts = uniform(400, 4), extract._merged, []

    def counting(parts):
        counts.append(sum(len(cells) for cells, _ in parts))
        return merged(parts)

    monkeypatch.setattr(extract, "CHUNK_ENTRIES", 32)
    monkeypatch.setattr(extract, "_merged", counting)
    learn.extract_rules(learn.even_partition(x, 40), x, x[:, 0])
    assert sum(counts) <= 5 * 400 * 2**4


def test_wang_mendel_in_chunks(monkeypatch):
    whole = learn.wang_mendel(X, Y)
    monkeypatch.setattr("torchfuzzy.learn.grid.cells.CHUNK_ROWS", 7)
    assert_close(learn.wang_mendel(X, Y)(X), whole(X), rtol=0, atol=0)
