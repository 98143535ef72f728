"""Files that a released version wrote must open in every later one, with the same predictions.

Never rewrite a file under ``stored/``. For a new kind of model or format version, add a folder beside the old ones.
"""

import json
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import torchfuzzy as fz
from tests.lightning_tools import loader, trainer
from torchfuzzy import learn
from torchfuzzy.callbacks import RuleMerging, SimulatedAnnealing, SupportPruning
from torchfuzzy.task import RegressionTask

STORED = Path(__file__).parents[1] / "stored"
FILES = sorted(path for path in STORED.glob("*/*") if path.name != "expected.json")


def callbacks():
    schedule = learn.Schedule(draws=1, factor=0.5)
    return SupportPruning(max_rules=6, every_n_epochs=1), RuleMerging(every_n_epochs=1), SimulatedAnnealing(schedule)


def blank(inputs, outputs):
    """A model of the right width that shares nothing else with the stored one."""
    return fz.MamdaniLayer(inputs, outputs, 1)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_file_predicts_as_it_did(path):
    case = json.loads((path.parent / "expected.json").read_text())[path.stem]
    x, y = (torch.tensor(case[key], dtype=torch.float64) for key in "xy")
    if path.suffix == ".json":
        model = fz.load(path)
    elif path.suffix == ".txt":
        model = fz.from_text(path.read_text())
    elif path.suffix == ".pt":
        model = blank(x.shape[1], case["outputs"])
        model.load_state_dict(torch.load(path, weights_only=True))
    else:
        model = RegressionTask.load_from_checkpoint(path, model=blank(x.shape[1], case["outputs"]), weights_only=True)
    assert_close(model(x), y, rtol=1e-5, atol=1e-4, equal_nan=True)


def test_a_stored_checkpoint_resumes():
    own = callbacks()
    task, run = RegressionTask(fz.MamdaniLayer(2, 1, 12)), trainer(*own, max_epochs=4)
    run.fit(task, loader(torch.randn(50, 2), torch.randn(50)), ckpt_path=STORED / "v1" / "lightning.ckpt")
    assert [record["epoch"] for record in own[0].history] == [1, 2, 3]
    assert len(task.model.rules) <= 6
