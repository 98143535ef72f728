"""Two CPU processes agree with each other, and with one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.callbacks.ddp_worker import outcome

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    command = [sys.executable, "-m", "tests.callbacks.ddp_worker", str(folder)]
    shared = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1", "OMP_NUM_THREADS": "1"}
    root = Path(__file__).parents[2]
    workers = [subprocess.Popen(command, cwd=root, env=shared | {"LOCAL_RANK": str(rank)}) for rank in range(2)]
    try:
        alone = outcome(0, 1, folder)
        assert [worker.wait(120) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    return alone, *(torch.load(folder / f"{rank}.pt") for rank in range(2))


def test_ranks_stay_identical(results):
    _, first, second = results
    assert first["trained"]["mask"].sum() < 10
    for key in ("support", "rules", "refitted", "trained", "resumed"):
        torch.testing.assert_close(first[key], second[key], rtol=0, atol=0)
    assert (first["all"], first["subset"]) == (second["all"], second["subset"])


def test_a_resumed_run_equals_an_unbroken_one(results):
    for key in ("input_terms", "output_terms", "mask"):
        torch.testing.assert_close(results[1]["resumed"][key], results[1]["trained"][key], rtol=0, atol=0)


@pytest.mark.parametrize("key", ["support", "rules", "refitted"])
def test_sums_equal_those_of_one_process(results, key):
    torch.testing.assert_close(results[1][key], results[0][key])


@pytest.mark.parametrize("rows", ["all", "subset"])
def test_decisions_equal_those_of_one_process(results, rows):
    (pruned, merged, annealed), (pruning, merging, annealing) = results[0][rows], results[1][rows]
    assert pruning == pruned
    assert [m["absorbed"] for m in merging["merged_rules"]] == [m["absorbed"] for m in merged["merged_rules"]] != []
    assert annealing["search"] == pytest.approx(annealed["search"], rel=1e-5)
