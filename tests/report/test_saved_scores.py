"""The report gives a saved model's own score, whatever a refit would reach."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from torchfuzzy.estimators import FuzzyRegressor
from torchfuzzy.report import page, scoring


def test_a_model_of_old_prices_scores_badly_on_tripled_ones():
    X = pd.DataFrame({"area": np.linspace(1, 9, 200)})
    old = (2 * X["area"]).rename("price")
    model = FuzzyRegressor(random_state=0).fit(X, old).model_
    _, rows = scoring.split(3 * old, False, 0)
    expected = r2_score(3 * old[rows], old[rows])

    scores = scoring.score(model, model.outputs[0], X, 3 * old, 0, learned_here=False)
    assert scores.saved[0] == pytest.approx(expected, abs=0.05)

    text = page.render(model, model.outputs[0], X, 3 * old, len(X), source="new.csv", model_name="old.json")
    assert text.index("R² of the saved model") < text.index("R² of a refit")
    assert text.index("<td>The saved model</td>") < text.index("<td>Fuzzy rules, refitted</td>")
