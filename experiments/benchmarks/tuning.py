"""``learn.tune`` by default and by Adam alone: on Jang's Mackey-Glass series, and as ANFIS on regression tables."""

import statistics
import time
from itertools import product
from pathlib import Path

import torch
from sklearn.model_selection import train_test_split
from torch import Tensor

import torchfuzzy as fz
from experiments import data
from experiments.timing import table
from torchfuzzy import learn

DELAYED = {"start": (0, 0, 0), "interpolated": (0, 0.5, 1), "end": (1, 1, 1)}
"""Where in a step the stages of Runge-Kutta read the delayed value. The series is chaotic, so this matters."""


def mackey_glass(before: float, delayed: str) -> tuple[Tensor, Tensor]:
    """x(t − 18), x(t − 12), x(t − 6) and x(t), and the target x(t + 6), for t from 118 to 1117.

    ``x′ = 0.2 x(t − 17) / (1 + x(t − 17)¹⁰) − 0.1 x`` by Runge-Kutta at step 0.1.
    x(0) is 1.2, and ``before`` until then.
    """
    step = 0.1
    series = [before] * 170 + [1.2]

    def slope(now: float, past: float) -> float:
        return 0.2 * past / (1 + past**10) - 0.1 * now

    for _ in range(11_230):
        now = series[-1]
        first, middle, last = (series[-171] * (1 - share) + series[-170] * share for share in DELAYED[delayed])
        k1 = slope(now, first)
        k2 = slope(now + step * k1 / 2, middle)
        k3 = slope(now + step * k2 / 2, middle)
        k4 = slope(now + step * k3, last)
        series.append(now + step * (k1 + 2 * k2 + 2 * k3 + k4) / 6)
    x = torch.tensor(series[170::10])
    t = torch.arange(118, 1118)
    return torch.stack([x[t - 18], x[t - 12], x[t - 6], x[t]], 1), x[t + 6, None]


def jangs_system(x: Tensor) -> fz.Mamdani:
    """Two bells on each input, and 16 linear conclusions that start at 0."""
    low, high = float(x.min()), float(x.max())
    bells = {"low": fz.Bell(low, (high - low) / 2, 2), "high": fz.Bell(high, (high - low) / 2, 2)}
    inputs = [fz.Variable(f"x{i}", (low, high), bells, clamp=False) for i in range(4)]
    output = fz.Variable("y", (low, high), {f"line {rule}": fz.Linear(0, 0, 0, 0, 0) for rule in range(16)})
    premises = [" and ".join(f"x{i} is {term}" for i, term in enumerate(terms)) for terms in product(bells, repeat=4)]
    rules = [f"if {premise} then y is line {rule}" for rule, premise in enumerate(premises)]
    return fz.Mamdani(inputs, [output], rules, "product", defuzzifier="center_average")


def tuned(model: fz.Mamdani, method: str, x: Tensor, x_test: Tensor, y: Tensor, y_test: Tensor) -> tuple[float, float]:
    """The test rows' mean squared error, and the seconds of CPU that tuning took."""
    start = time.process_time()
    learn.tune(model, x, y, method)
    seconds = time.process_time() - start
    return (model(x_test) - y_test).square().mean().item(), seconds


def series() -> str:
    lines = []
    for before, delayed in product((1.2, 0.0), DELAYED):
        x, y = mackey_glass(before, delayed)
        lines.append([before, delayed])
        for method in ("auto", "gradient"):
            error, seconds = tuned(jangs_system(x[:500]), method, x[:500], x[500:], y[:500], y[500:])
            lines[-1] += [f"{error**0.5:.4f}", f"{seconds:.1f}"]
    return table(["x before 0", "Delayed value", "Default, test RMSE", "Seconds", "Adam", "Seconds"], lines)


def tables(folder: Path) -> str:
    """R² on a held-out quarter, from the same untuned ANFIS."""
    rows = {}
    for name in data.names(folder, "regression"):
        frame, target = data.read(folder, name)
        x = torch.tensor(frame.select_dtypes("number").to_numpy(float))
        parts = train_test_split(x, torch.tensor(target.to_numpy(float))[:, None], random_state=1)
        results = [tuned(learn.anfis(parts[0], parts[2], steps=0), method, *parts) for method in ("auto", "gradient")]
        rows[name] = [value for error, seconds in results for value in (1 - error / float(parts[3].var()), seconds)]
    rows["mean"] = list(map(statistics.mean, zip(*rows.values(), strict=True)))
    lines = [[name, *(f"{value:.3f}" for value in row)] for name, row in rows.items()]
    return table(["Table", "Default, R²", "Seconds", "Adam, R²", "Seconds"], lines)


def main() -> None:
    folder = data.data_parser(__doc__).parse_args().data
    print(series(), end="\n\n", flush=True)
    print(tables(folder))


if __name__ == "__main__":
    main()
