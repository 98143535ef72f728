"""The digits script, end to end: train, shrink, compact, save, reload and export."""

import numpy as np
import onnxruntime
import torch

import torchfuzzy as fz
from tests.examples import assert_same
from tests.project.commands import run_python

TRAIN_AND_EXPORT = """
import sys
from argparse import Namespace
from pathlib import Path

import torch

from experiments import digits

folder = Path(sys.argv[1])
options = Namespace(epochs=35, accelerator="cpu", devices=1, nodes=1, precision="32-true")
network, (accuracy, rules, _) = digits.train("shrunk", 7, options)
fresh = digits.Digits().eval()
fresh.load_state_dict(network.state_dict())
x = torch.rand(50, 64)
tensors = {"x": x, "features": network.body(x), "expected": network(x), "reloaded": fresh(x)}
torch.save({"accuracy": accuracy, "rules": rules} | {k: v.detach() for k, v in tensors.items()}, folder / "run.pt")
digits.export(network, folder)
"""


def test_a_shrunk_network_predicts_the_same_everywhere(tmp_path):
    run_python("-c", TRAIN_AND_EXPORT, tmp_path)
    run = torch.load(tmp_path / "run.pt")
    assert run["accuracy"] > 0.95
    assert run["rules"] <= 32
    assert_same(run["reloaded"], run["expected"])
    assert_same(fz.load(tmp_path / "head.json")(run["features"]), run["expected"])
    (exported,) = onnxruntime.InferenceSession(tmp_path / "digits.onnx").run(None, {"x": run["x"].numpy()})
    np.testing.assert_allclose(exported, run["expected"], atol=1e-3)
