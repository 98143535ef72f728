"""Fixtures and settings shared by all tests."""

import os
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

if "PYTEST_XDIST_WORKER" in os.environ:
    torch.set_num_threads(1)  # the workers already fill the cores


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory: pytest.TempPathFactory) -> None:
    """Keep what ``fz.compile`` builds out of the user's cache."""
    os.environ["TORCHFUZZY_CACHE"] = str(tmp_path_factory.mktemp("compiled"))


@pytest.fixture(scope="session")
def shared() -> Path:
    """The folder of reference tables and files, which is not part of the repository."""
    folder = os.environ.get("TORCHFUZZY_SHARED")
    if not folder:
        pytest.skip("needs the reference data: set TORCHFUZZY_SHARED to its folder")
    if not Path(folder).is_dir():
        pytest.fail(f"TORCHFUZZY_SHARED is {folder!r}, which is not a folder")
    return Path(folder).resolve()


@pytest.fixture(params=["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
def device(request: pytest.FixtureRequest) -> torch.device:
    """Each device that this machine has."""
    return torch.device(request.param)
