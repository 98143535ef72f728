"""``fz.save`` as ONNX. ``tests/nn/test_export.py`` runs each form through the exporter."""

import json

import numpy as np
import onnxruntime
import torch

import torchfuzzy as fz
from tests.examples import FOOD, SERVICE


def test_inputs_and_outputs_have_their_names_and_any_batch_size(tmp_path, capfd):
    shop = fz.Variable.categorical("stack", ["north", "south"])
    tip = fz.Variable("tip (€)", (0, 30), {"low": fz.Triangle(0, 5, 10), "high": fz.Triangle(20, 25, 30)})
    verdict = fz.Variable.categorical("verdict", ["leave", "stay"])
    rules = """
        if food is rancid or stack is north then "tip (€)" is low and verdict is leave
        if service is good then "tip (€)" is high and verdict is stay
    """
    model = fz.Mamdani([SERVICE, FOOD, shop], [tip, verdict], rules)
    fz.save(model, tmp_path / "model.onnx")
    assert capfd.readouterr() == ("", "")
    assert b"torchfuzzy/" not in (tmp_path / "model.onnx").read_bytes()
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert [each.name for each in session.get_outputs()] == ["tip (€)", "verdict"]
    assert json.loads(session.get_modelmeta().custom_metadata_map["categories"])["stack"] == ["north", "south"]
    x = torch.tensor([[5, 9, 0], [5, 9, 1], [2, 1, 1], [7, 3, 0], [torch.nan, 1, 1]])
    for rows in (x[:1], x):
        tips, verdicts = session.run(None, dict(zip(model.input_names, rows.T.contiguous().numpy(), strict=True)))
        assert tips[0] == np.float32(15)
        np.testing.assert_allclose(np.c_[tips, verdicts], model(rows).detach(), atol=1e-4)
