"""The six similarity measures by the paper's three criteria: telling rules apart, dimension and cost."""

import argparse
import math
import resource
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy.special import ndtri
from scipy.stats import qmc

import torchfuzzy as fz
from experiments.timing import compare, seconds, table, verdict
from torchfuzzy.similarity import METHODS, rule_similarity

SHAPES = ("Gaussians", "triangles")
INPUTS = (1, 2, 4, 8, 16, 32, 64)
GRIDS = (6, 8, 12, 16, 20, 24, 32, 40, 48, 64, 80, 96, 128)
COLOURS = ("#E69F00", "#56B4E9", "#009E73", "#CC79A7", "#0072B2", "#D55E00")
"""Okabe and Ito's, which colour-blind readers can tell apart."""
SIGMA = 0.1
FOOT = 6**0.5
"""Half the base of a triangle whose standard deviation is 1."""

type Curves = Mapping[str, Sequence[float]]


def rule_base(shape: str, centres: np.ndarray, widths: np.ndarray | float = SIGMA) -> fz.Mamdani:
    """A model from centres and standard deviations, ``(rules, inputs)``. Rules share the terms that are equal."""

    def term(centre: float, width: float) -> fz.Gaussian | fz.Triangle:
        if shape == "Gaussians":
            return fz.Gaussian(centre, width)
        return fz.Triangle(centre - FOOT * width, centre, centre + FOOT * width)

    inputs, columns = [], []
    for d, numbers in enumerate(np.stack(np.broadcast_arrays(centres.T, np.transpose(widths)), 2)):
        distinct, chosen = np.unique(numbers, axis=0, return_inverse=True)
        inputs.append(fz.Variable(f"x{d}", (0, 1), {f"t{k}": term(*row) for k, row in enumerate(distinct)}))
        columns.append([fz.Condition(f"x{d}", f"t{k}") for k in chosen.ravel()])
    rules = [fz.Rule(fz.Clause("and", parts), (fz.Condition("y", "any"),)) for parts in zip(*columns, strict=True)]
    return fz.Mamdani(inputs, [fz.Variable("y", (0, 1), {"any": fz.Triangle(0, 0.5, 1)})], rules)


def scatter(rules: int, inputs: int) -> tuple[np.ndarray, np.ndarray]:
    """Centres and widths of rules that overlap, each with terms of its own."""
    rng = np.random.default_rng(0)
    return rng.uniform(0.4, 0.6, (rules, inputs)), SIGMA * rng.uniform(0.8, 1.25, (rules, inputs))


def draw(path: Path, panels: Mapping[str, Curves], label: str, *, log: bool = False) -> None:
    """A panel for each entry, with a curve over the number of inputs for each measure."""
    figure = Figure(figsize=(4.6 * len(panels), 4.4), layout="constrained")
    axes = figure.subplots(1, len(panels), sharey=True)
    for ax, (title, curves) in zip(axes, panels.items(), strict=True):
        for k, (method, values) in enumerate(curves.items()):
            style = {"color": COLOURS[k], "marker": "os^Dvx"[k], "linestyle": ("-", "--", ":")[k % 3]}
            ax.plot(INPUTS, values, label=f"M{k + 1} {method}", fillstyle="none", markersize=10 - k, **style)
        ax.set(title=title, xlabel="Inputs", xscale="log", yscale="log" if log else "linear")
        ax.set_xticks(INPUTS, map(str, INPUTS))
        ax.set_xticks([], minor=True)
        ax.grid(alpha=0.25)
    axes[0].set_ylabel(label)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=130)


def tables(panels: Mapping[str, Curves], digits: str) -> str:
    """The numbers of :func:`draw`."""
    rows = [
        [title, method, *(format(value, digits) for value in values)]
        for title, curves in panels.items()
        for method, values in curves.items()
    ]
    return table(["Case", "Measure", "1 input", *INPUTS[1:]], rows)


def shifted(shape: str, first: float, others: float) -> dict[str, np.ndarray]:
    """The similarity of a rule and its copy, moved by so many widths on the first input and on the others."""
    models = [rule_base(shape, 0.4 + SIGMA * np.array([[0] * n, [first] + [others] * (n - 1)])) for n in INPUTS]
    return {method: np.array([rule_similarity(model, method)[0, 1].item() for model in models]) for method in METHODS}


def telling_apart(out: Path) -> str:
    panels = {}
    for shape in SHAPES:
        near, far = shifted(shape, 1, 0.1), shifted(shape, 1, 1)
        panels[f"{shape}: near minus far"] = {method: near[method] - far[method] for method in METHODS}
    panels["triangles: disjoint on one input"] = shifted("triangles", 5, 0)
    draw(out / "telling_apart.png", panels, "Similarity, or its difference")
    return (
        "A near pair is 1 standard deviation apart on one input and 0.1 on the others. A far pair is 1 apart on all.\n"
        "From 2 inputs on, a good measure puts a gap between them, and gives disjoint rules 0.\n\n"
        + tables(panels, ".3f")
    )


def dimension(out: Path) -> str:
    panels = {shape: shifted(shape, 0.5, 0.5) for shape in SHAPES}
    draw(out / "dimension.png", panels, "Similarity")
    return (
        "Two rules, half a standard deviation apart on every input. One threshold suits all sizes of a level measure."
        f"\n\n{tables(panels, '.3f')}"
    )


def cost(out: Path, rules: int, quick: bool) -> str:
    pairs, panels, growth = math.comb(rules, 2), {}, []
    for shape in SHAPES:
        models = [rule_base(shape, *scatter(rules, n)) for n in INPUTS]
        turns = [
            [[seconds(partial(rule_similarity, model, method)) for model in models] for method in METHODS]
            for _ in range(2 if quick else 4)
        ]
        panels[shape] = dict(zip(METHODS, np.median(turns[1:], 0) / pairs * 1e6, strict=True))
        power = np.polyfit(np.log(INPUTS[3:]), np.log(panels[shape]["volume"][3:]), 1)[0]
        growth.append([shape, f"{power:.2f}", f"linear (at most 1.15) {'met' if power <= 1.15 else 'MISSED'}"])
    draw(out / "cost.png", panels, "Microseconds per pair", log=True)
    return (
        f"Microseconds per pair, in one call for the {pairs:,} pairs of {rules} rules.\n\n{tables(panels, ',.1f')}\n\n"
        + table(["volume", "Exponent of time against inputs, 8 to 64", "Target"], growth)
    )


def bell(shape: str, distance: np.ndarray) -> np.ndarray:
    """The membership at so many standard deviations from the centre."""
    return np.exp(-0.5 * distance**2) if shape == "Gaussians" else (1 - abs(distance) / FOOT).clip(0)


def from_common(shape: str, common: float, widths: np.ndarray) -> float:
    """``volume`` from the integral of the minimum. Each rule's own integral has a closed form."""
    sizes = (widths * (math.tau**0.5 if shape == "Gaussians" else FOOT)).prod(1)
    return float(common / (sizes.sum() - common))


def sampled_volume(shape: str, centres: np.ndarray, widths: np.ndarray, points: np.ndarray) -> float:
    """``volume`` for two rules, by drawing from the first with uniform ``points``."""
    if shape == "Gaussians":
        steps, area = ndtri(points.clip(1e-12)), math.tau**0.5
    else:
        steps, area = FOOT * np.sign(points - 0.5) * (1 - np.sqrt(1 - abs(2 * points - 1)).clip(1e-9)), FOOT
    ratio = bell(shape, (centres[0] + widths[0] * steps - centres[1]) / widths[1]) / bell(shape, steps)
    return from_common(shape, (widths[0] * area).prod() * ratio.prod(1).clip(max=1).mean(), widths)


def grid_volume(shape: str, centres: np.ndarray, widths: np.ndarray, size: int) -> float:
    """``volume`` for two rules over 4 inputs, by the midpoint rule with ``size`` cells on each.

    The grid gets every advantage: it covers only the overlap, it evaluates memberships once for each axis, it
    integrates only the minimum, and it works in float32 on slices that suit the cache.
    """
    reach = widths * (5.5 if shape == "Gaussians" else FOOT)
    low, high = (centres - reach).max(0), (centres + reach).min(0)
    x = low + (high - low) * (np.arange(size)[:, None, None] + 0.5) / size
    axes = torch.tensor(bell(shape, (x - centres) / widths), dtype=torch.float32).permute(2, 1, 0)
    rows, columns = ((a[:, :, None] * b[:, None]).flatten(1) for a, b in (axes[:2], axes[2:]))
    total = sum(
        torch.minimum(torch.outer(part[0], columns[0]), torch.outer(part[1], columns[1])).sum().item()
        for part in rows.split(max(1, 2**18 // size**2), 1)
    )
    return from_common(shape, total * ((high - low) / size).prod(), widths)


def plain_volume(shape: str, centres: np.ndarray, widths: np.ndarray, size: int) -> float:
    """The same sum in the paper's way, vectorised in NumPy: both rules evaluated at every point of the grid."""
    reach = widths * (5.5 if shape == "Gaussians" else FOOT)
    low, high = (centres - reach).max(0), (centres + reach).min(0)
    first, *axes = (low + (high - low) * (np.arange(size)[:, None] + 0.5) / size).T
    total = 0.0
    for x in first:
        points = np.stack(np.meshgrid([x], *axes)).reshape(4, -1)
        total += bell(shape, (points - centres[..., None]) / widths[..., None]).prod(1).min(0).sum()
    return from_common(shape, total * ((high - low) / size).prod(), widths)


def against_the_grid(rules: int, quick: bool) -> str:
    checked, power, sizes = (3, 15, GRIDS[:9]) if quick else (6, 18, GRIDS)
    centres, widths = scatter(rules, 4)
    pairs = [(centres[k : k + 2], widths[k : k + 2]) for k in range(0, 2 * checked, 2)]
    scrambles = [qmc.Sobol(4, seed=seed).random_base2(power) for seed in range(8)]
    batch, lines = math.comb(rules, 2), []
    for shape in SHAPES:
        samples = np.array([[sampled_volume(shape, *pair, points) for pair in pairs] for points in scrambles])
        truth, noise = samples.mean(0), samples.std(0, ddof=1).max() / len(samples) ** 0.5
        model = rule_base(shape, centres, widths)
        error = abs(rule_similarity(model, "volume").diagonal(1)[: 2 * checked : 2].numpy() - truth).max()
        errors = {}
        for size in sizes:
            errors[size] = abs(np.array([grid_volume(shape, *pair, size) for pair in pairs]) - truth).max()
            if errors[size] <= min(max(error, 2 * noise), 1e-3):
                break
        for name, wanted in (("equal", max(error, 2 * noise)), ("1e-3", 1e-3)):
            size = next((size for size in errors if errors[size] <= wanted), sizes[-1])
            calls = {
                "ours": partial(rule_similarity, model, "volume"),
                "grid": partial(grid_volume, shape, *pairs[0], size),
            }
            times = compare(calls, repeats=1 if quick else 3)
            plain = partial(plain_volume, shape, *pairs[0], min(size, 48))
            np.testing.assert_allclose(plain(), grid_volume(shape, *pairs[0], min(size, 48)), atol=1e-5)
            plain_time = seconds(plain) * max(1, size / 48) ** 4
            ours, grid = times["ours"] / batch, times["grid"]
            accuracy = [f"{noise:.0e}", f"{error:.1e}", name, f"{size}⁴", f"{errors[size]:.1e}"]
            cells = [shape, *accuracy, f"{ours * 1e6:,.1f}"]
            for taken in (plain_time, grid):
                ratio, target = verdict(taken / ours, 1000)
                cells += ["over " * bool(errors[size] > wanted) + ratio, target if name == "equal" else ""]
            lines.append(cells)
    header = ["Terms", "Reference's error", "volume's error", "Grid's accuracy", "Grid", "Grid's error"]
    return (
        f"Errors are the largest over {checked} pairs, against {len(scrambles)} scrambles of 2^{power} Sobol points.\n"
        "The equal grid is the smallest that reaches volume's error, or twice the reference's standard error if that\n"
        f"is more. Where {sizes[-1]}⁴ falls short, the ratio is a lower bound. Times are per pair: volume takes the\n"
        f"{batch:,} pairs of {rules} rules in one call, and the grid one pair.\n"
        "The plain grid evaluates both rules at every point; past 48⁴ its time is scaled up by the number of points.\n"
        "The tuned grid evaluates them once for each axis, and takes outer products in float32.\n\n"
        + table([*header, "volume, µs", "To plain grid", "Target", "To tuned grid", "Target"], lines)
    )


@torch.no_grad()
def print_peak(shape: str, method: str, rules: int) -> None:
    """Print this process's peak bytes, and the seconds, for all pairs over 32 inputs."""
    centres, widths = scatter(rules, 32)
    model = rule_base(shape, centres, widths) if shape == "Gaussians" else rule_base(shape, (centres * 30).round() / 30)
    start = time.perf_counter()
    assert rule_similarity(model, method).isfinite().all()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(peak, time.perf_counter() - start)


def memory(rules: int, shapes: Sequence[str]) -> str:
    lines = []
    for shape in shapes:
        # Triangles take much longer, so they run one measure by areas and one by volume.
        for method in METHODS if shape == "Gaussians" else ("geometric_mean", "volume"):
            code = f"from experiments.papers.similarity import print_peak; print_peak({shape!r}, {method!r}, {rules})"
            printed = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2])
            peak, taken = map(float, printed.split())
            target = f"1 GB {'met' if peak <= 1e9 else 'MISSED'}" if rules >= 1000 else "set for 1,000 rules"
            lines.append([shape, method, f"{taken:.2f}", f"{peak / 1e6:,.0f}", target])
    return (
        f"All pairs of {rules:,} rules over 32 inputs, without gradients. The peak is that of a whole fresh process,\n"
        "imports included. Each rule has Gaussians of its own, or picks from 7 triangles for each input.\n\n"
        + table(["Terms", "Measure", "Seconds", "Peak, MB", "Target"], lines)
    )


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="the folder for the plots")
    parser.add_argument("--quick", action="store_true", help="small sizes, to check that it runs")
    arguments = parser.parse_args()
    out, quick = arguments.out, arguments.quick
    out.mkdir(parents=True, exist_ok=True)
    sections = {
        # First, while this process is small: on Linux a child's ru_maxrss starts at its parent's.
        "Peak memory": partial(memory, 100, SHAPES[:1]) if quick else partial(memory, 1000, SHAPES),
        "Telling rules apart": partial(telling_apart, out),
        "Dependence on dimension": partial(dimension, out),
        "Cost": partial(cost, out, 8 if quick else 24, quick),
        "volume against a grid, at 4 inputs": partial(against_the_grid, 16 if quick else 128, quick),
    }
    for title, section in sections.items():
        print(f"## {title}\n\n{section()}\n", flush=True)


if __name__ == "__main__":
    main()
