"""The default learner's time and peak memory on a long table and on a wide one, beside histogram boosting."""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from experiments.benchmarks.accuracy import OURS, build
from experiments.timing import table

SHAPES = ((1_000_000, 20), (10_000, 500))
HELD_OUT = 5000


def peak_bytes() -> int:
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, ru_maxrss starts from the parent's peak
        return 1024 * int(status.read_text().split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def fit_large(name: str, rows: int, columns: int) -> tuple[float, float, float]:
    """CPU seconds, the process's peak GB and held-out R² on Friedman's first problem, padded with noise columns."""
    random = np.random.default_rng(0)
    X = random.random((rows + HELD_OUT, columns))
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]
    y += random.normal(size=len(y))
    model = build(name, has_classes=False)
    with threadpool_limits(1):
        start = time.process_time()
        model.fit(X[:rows], y[:rows])
        seconds = time.process_time() - start
    return seconds, peak_bytes() / 1e9, model.score(X[rows:], y[rows:])


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    lines = []
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for rows, columns in SHAPES:
            for name in (OURS, "boosting"):
                figures = pool.submit(fit_large, name, rows, columns).result()
                lines.append([f"{rows:,} by {columns}", name, *(f"{figure:.3f}" for figure in figures)])
    print(table(["table", "model", "CPU seconds", "peak GB, with data and imports", "held-out R²"], lines))


if __name__ == "__main__":
    main()
