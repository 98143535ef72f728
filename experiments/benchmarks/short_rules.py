"""The layer of short rules: as a head beside a linear one, on planted rules, and timed beside an MLP.

The text task needs ``pip install sentence-transformers``, which downloads its encoder.
"""

import argparse
import math
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss

import torchfuzzy as fz
from experiments.benchmarks import docstrings
from experiments.timing import compare, seconds, table

SHAPES = ("triangle", "gaussian")
SIZES = ((64, 16, 24), (256, 16, 32), (1024, 64, 128), (1024, 512, 256))
RUN = 25
"""Steps that are timed together, so that those that measure the ranges count by their share."""
FEATURES = 16
PLANTED = ((1, 2.0), (2, -3.0), (2, 3.0), (3, 4.0), (2, -2.5))
"""Each planted rule's number of conditions, and its effect."""


def train(network: nn.Module, loss: Callable, x: Tensor, y: Tensor, steps: int, batch: int, rate: float) -> None:
    optimizer = torch.optim.Adam(network.parameters(), rate)
    for rows in torch.randint(len(x), (steps, batch)):
        optimizer.zero_grad()
        loss(network(x[rows]), y[rows]).backward()
        optimizer.step()
    network.eval()


def head_accuracy(body: Callable[[], nn.Module], x: Tensor, y: Tensor, shape: str | None, seed: int) -> float:
    """Accuracy on a held-out quarter, after 1,500 steps at Adam's default rate. With no shape, the head is linear."""
    torch.manual_seed(seed)
    held, kept = torch.randperm(len(x)).tensor_split([len(x) // 4])
    classes = int(y.max()) + 1
    network = nn.Sequential(body())
    network.append(
        fz.MamdaniLayer(FEATURES, classes, 24, max_conditions=3, shape=shape) if shape else nn.Linear(FEATURES, classes)
    )
    train(network, cross_entropy, x[kept], y[kept], 1500, 64, 1e-3)
    return float((network(x[held]).argmax(1) == y[held]).float().mean())


def planted(seed: int) -> tuple[Tensor, Tensor, set[frozenset[str]]]:
    """Rows of 24 inputs in units from 0.01 to 10,000, a target from five rules on triangles, and their conditions."""
    torch.manual_seed(seed)
    z = torch.randn(6000, 24) / 1.5 if seed % 2 else torch.rand(6000, 24) * 2 - 1
    degrees = {"low": (-z).clamp(0, 1), "medium": (1 - z.abs()).clamp(0, 1), "high": z.clamp(0, 1)}
    columns = torch.randperm(24).tolist()
    y = 0.05 * torch.randn(len(z))
    premises = set()
    for length, effect in PLANTED:
        conditions = [(columns.pop(), list(degrees)[torch.randint(3, ())]) for _ in range(length)]
        y += effect * math.prod(degrees[term][:, column] for column, term in conditions)
        premises.add(frozenset(f"x{column} is {term}" for column, term in conditions))
    return (z + 3) * torch.logspace(-2, 4, 24), y.unsqueeze(1), premises


def recovery(shape: str, seed: int, rules: int = 16, steps: int = 2000, rate: float = 0.01) -> tuple[float, int, int]:
    """Held-out R², how many planted rules are printed word for word, and how many others are printed."""
    x, y, premises = planted(seed)
    layer = fz.MamdaniLayer(24, 1, rules, max_conditions=3, shape=shape)
    train(layer, mse_loss, x[:5000], y[:5000], steps, 256, rate)
    printed = [frozenset(map(str, rule.conditions)) for rule in layer.rules if rule.conditions]
    found = len(premises & set(printed))
    return 1 - (mse_loss(layer(x[5000:]), y[5000:]) / y[5000:].var()).item(), found, len(printed) - found


def _steps(network: nn.Module, optimizer: torch.optim.Optimizer, x: Tensor, y: Tensor) -> None:
    for _ in range(RUN):
        optimizer.zero_grad()
        cross_entropy(network(x), y).backward()
        optimizer.step()


def step_times(batch: int, inputs: int, rules: int) -> dict[str, float]:
    """Seconds for the forward pass, the backward pass and Adam. The MLP has a hidden unit for each rule."""
    x = torch.randn(batch, inputs)
    y = torch.randint(10, (batch,))
    networks = {shape: fz.MamdaniLayer(inputs, 10, rules, max_conditions=3, shape=shape) for shape in SHAPES}
    networks["mlp"] = nn.Sequential(nn.Linear(inputs, rules), nn.ReLU(), nn.Linear(rules, 10))
    calls = {name: partial(_steps, n, torch.optim.Adam(n.parameters()), x, y) for name, n in networks.items()}
    for call in calls.values():
        seconds(call, 2)  # The first 32 batches each measure the inputs' ranges.
    return {name: time / RUN for name, time in compare(calls).items()}


def heads(seeds: range, cache: Path) -> str:
    pixels, digits = map(torch.tensor, load_digits(return_X_y=True))
    tasks = {
        "digits": (
            lambda: nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, FEATURES)),
            pixels.float() / 16,
            digits,
        ),
        "docstrings": (partial(nn.Linear, 384, FEATURES), *docstrings.embedded(cache)),
    }
    lines = []
    for name, task in tasks.items():
        means = [statistics.mean(head_accuracy(*task, shape, seed) for seed in seeds) for shape in (None, *SHAPES)]
        lines.append([name, *(f"{mean:.1%}" for mean in means)])
    return table(["Task", "Linear head", "Triangles", "Gaussians"], lines)


def planted_rules(seeds: range) -> str:
    lines = []
    for shape in SHAPES:
        scores, found, others = zip(*(recovery(shape, seed) for seed in seeds), strict=True)
        lines.append([shape, f"{statistics.mean(scores):.3f}", f"{min(scores):.3f}", found, others])
    return table(["Shape", "Mean R²", "Least R²", "Planted rules printed, of 5", "Other rules"], lines)


def speed() -> str:
    lines = []
    for size in SIZES:
        times = step_times(*size)
        lines.append([size, f"{times['mlp'] * 1e3:.2f}", *(f"{times[shape] / times['mlp']:.1f}×" for shape in SHAPES)])
    return table(["Batch, inputs, rules", "MLP, ms", "Triangles", "Gaussians"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", choices=["heads", "planted", "speed"], default=["heads", "planted", "speed"]
    )
    parser.add_argument("--cache", type=Path, default=Path("docstrings.pt"), help="a file for the embeddings")
    options = parser.parse_args()
    seeds = range(5)
    parts = {"heads": partial(heads, seeds, options.cache), "planted": partial(planted_rules, seeds), "speed": speed}
    for part in options.parts:
        print(parts[part](), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
