"""Every form on a stand-in accelerator that has CUDA's rules and no float64."""

import json
import subprocess
import sys

import pytest

from tests.forms import FORMS


@pytest.fixture(scope="module")
def costs(shared):
    command = [sys.executable, "-m", "tests.inference.on_standin", shared / "tools"]
    return json.loads(subprocess.run(command, capture_output=True, check=True, text=True).stdout)


def test_each_form_gives_the_cpus_numbers_at_the_cpus_cost(costs):
    assert costs.keys() == FORMS.keys()
    for name, cost in costs.items():
        assert cost["gap"] < 1e-5, name
        assert cost["gradient gap"] < 1e-4, name
        assert cost["tf32 gap"] < 0.01, name  # A rounded index would pick another rule.
        assert cost["bytes"] <= 1.5, name
        assert cost["peak MB"] < 256, name
        assert cost["waits"] == (0 if "layer" in name else 1), name
        assert cost["frozen waits"] == 0, name
        # Tables made on the host add two uploads, and a download and an upload of their gradient.
        assert cost["training waits"] <= (0 if "layer" in name else 5 if cost["reads values"] else 1), name
