"""The digits script, end to end: train, shrink, compact, save, reload and export."""

from argparse import Namespace

import numpy as np
import onnxruntime
import torch

import torchfuzzy as fz
from experiments import digits
from tests.examples import assert_same


def test_a_shrunk_network_predicts_the_same_everywhere(tmp_path):
    options = Namespace(epochs=35, accelerator="cpu", devices=1, nodes=1, precision="32-true")
    network, (accuracy, rules, _) = digits.train("shrunk", 7, options)
    assert accuracy > 0.95
    assert rules <= 32
    x = torch.rand(50, 64)
    expected, fresh = network(x).detach(), digits.Digits().eval()
    fresh.load_state_dict(network.state_dict())
    assert_same(fresh(x), expected)
    digits.export(network, tmp_path)
    assert_same(fz.load(tmp_path / "head.json")(network.body(x)), expected)
    (exported,) = onnxruntime.InferenceSession(tmp_path / "digits.onnx").run(None, {"x": x.numpy()})
    np.testing.assert_allclose(exported, expected, atol=1e-3)
