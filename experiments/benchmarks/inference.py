"""Inference and training speed beside the peers: ``python -m experiments.benchmarks.inference``.

Install the peers with ``pip install -e ".[benchmark]"`` and ``pip install --no-deps pyfuzzylite``.
Every ratio is taken in one run on the same rows, after checking that both sides give the same answer.
"""

import argparse
import os
from functools import partial

import numpy as np
import torch

from experiments.benchmarks.peers import PEERS, Peer, columns, torch_fis_module
from experiments.timing import compare, table, verdict
from tests.random_systems import System, grid, sparse

GRIDS = {"2×7": (7, 7), "4×5": (5, 5, 5, 5)}
SPARSE = {
    3: (3, 3),
    20: (3, 5, 4),
    100: (5, 4, 6, 3, 5),
    600: (5, 4, 6, 3, 5, 7, 4, 5),
}  # rules: terms per input

# The peers sample the output range at 100 or 200 points, which costs them up to about 1% of it.
MEAN_GAP, LARGEST_GAP = 0.005, 0.02


def check(system: System, ours: np.ndarray, theirs: np.ndarray, peer: str) -> float:
    """The largest difference as a share of the output range. Stops the run if the answers differ."""
    (output,) = system.outputs
    gap = np.abs(ours - theirs) / (output.high - output.low)
    gap[np.isnan(ours) & np.isnan(theirs)] = 0
    if not (gap.mean() <= MEAN_GAP and gap.max() <= LARGEST_GAP):
        raise SystemExit(f"{peer} differs by {gap.mean():.2%} of the range on average, {gap.max():.2%} at most.")
    return float(gap.max())


@torch.no_grad()
def race(system: System, rows: int, target: float, peers: list[Peer], options: argparse.Namespace) -> list[str]:
    """One line of a table: everybody's rows per second, and the ratio to the fastest peer."""
    x = np.asfortranarray(system.sample(rows))  # the peers read columns
    tensor = torch.tensor(x, dtype=torch.float32).contiguous()
    model = system.build()
    ours = model(tensor)[:, 0].numpy()
    calls, counts, gaps = {"torchfuzzy": partial(model, tensor)}, {}, {}
    if options.compiled:
        torch.compiler.reset()
        calls["compiled"] = partial(torch.compile(model), tensor)
        check(system, ours, calls["compiled"]()[:, 0].numpy(), "The compiled model")
    for peer in peers:
        if len(system.rules) <= peer.max_rules:
            count = counts[peer.name] = min(rows, peer.max_rows)
            calls[peer.name] = partial(peer.build(system, peer.resolution), x[:count])
            gaps[peer.name] = check(system, ours[:count], calls[peer.name](), peer.name)

    rates = {name: counts.get(name, rows) / time for name, time in compare(calls, options.repeats).items()}
    fastest = max(counts, key=rates.__getitem__)
    names = ["torchfuzzy", *(peer.name for peer in peers)]
    cells = [f"{rows:,}", *(f"{rates[name]:,.0f}" if name in rates else "not run" for name in names)]
    cells += [
        f"{gaps[fastest]:.2%}",
        f"{rates['torchfuzzy'] / rates['ferrifuzz']:,.1f}×",
        *verdict(rates["torchfuzzy"] / rates[fastest], target),
    ]
    if options.compiled:
        cells.append(f"{rates['compiled'] / rates[fastest]:,.1f}×")
    return cells


def header(first: str, peers: list[Peer], options: argparse.Namespace) -> list[str]:
    names = [peer.name for peer in peers]
    return [first, "Rows", "torchfuzzy", *names, "Gap", "To ferrifuzz", "To the fastest", "Target"] + [
        "Compiled"
    ] * options.compiled


def grids(peers: list[Peer], options: argparse.Namespace) -> str:
    """Inference on complete grids, in rows per second"""
    lines = [
        [name, *race(grid(GRIDS[name]), options.rows, target, peers, options)]
        for name, target in (("2×7", 20), ("4×5", 100))
    ]
    return table(header("Grid", peers, options), lines)


def sparse_systems(peers: list[Peer], options: argparse.Namespace) -> str:
    """Inference on sparse systems with mixed shapes, `or` and `not`, in rows per second"""
    lines = [
        [rules, *race(sparse(rules, sizes=sizes, weights=False), rows, 5 if rows >= 20_000 else 2, peers, options)]
        for rules, sizes in SPARSE.items()
        for rows in (1_000, options.rows)
    ]
    return table(header("Rules", peers, options), lines)


def step(module: torch.nn.Module, x: object) -> torch.Tensor:
    module.zero_grad()
    y = module(x)
    y.square().mean().backward()
    return y.detach().flatten()


def training(peers: list[Peer], options: argparse.Namespace, batch: int = 1024) -> str:
    """Forward and backward at batch 1,024, in rows per second"""
    peer = next((peer for peer in peers if peer.name == "torch-fis"), None)
    if peer is None:
        return "Not run: torch-fis is not installed."
    lines = []
    for name, target in (("2×7", 60), ("4×5", 600)):
        system = grid(GRIDS[name])
        x = torch.tensor(system.sample(batch), dtype=torch.float32)
        ours = partial(step, system.build(), x)
        theirs = partial(step, torch_fis_module(system, peer.resolution), columns(system, x))
        gap = check(system, ours().numpy(), theirs().numpy(), peer.name)
        times = compare({"ours": ours, "theirs": theirs}, options.repeats)
        rates = [f"{batch / time:,.0f}" for time in times.values()]
        lines.append([name, *rates, f"{gap:.2%}", *verdict(times["theirs"] / times["ours"], target)])
    return table(["Grid", "torchfuzzy", peer.name, "Gap", "Ratio", "Target"], lines)


BENCHMARKS = {"grids": grids, "sparse": sparse_systems, "training": training}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=BENCHMARKS, help="run one table")
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows, timed once: a smoke test")
    parser.add_argument("--compiled", action="store_true", help="add a torch.compile column")
    options = parser.parse_args()
    options.rows, options.repeats = (10_000, 1) if options.quick else (100_000, 3)

    peers = [peer for peer in PEERS if peer.version]
    if not any(peer.name == "ferrifuzz" for peer in peers):
        raise SystemExit('The targets are set against ferrifuzz. Install it: pip install -e ".[benchmark]"')
    os.environ["RAYON_NUM_THREADS"] = str(torch.get_num_threads())  # ferrifuzz's thread pool
    print(f"torch {torch.__version__}, float32, {torch.get_num_threads()} threads.")
    print("Gap: the largest difference from the fastest peer, as a share of the output range.\n")
    lines = [[peer.name, peer.version or "not installed", peer.resolution, f"{peer.max_rows:,}"] for peer in PEERS]
    print(table(["Peer", "Version", "Output samples", "Most rows timed"], lines))
    for name, benchmark in BENCHMARKS.items():
        if options.only in (None, name):
            print(f"\n## {benchmark.__doc__}\n\n{benchmark(peers, options)}", flush=True)


if __name__ == "__main__":
    main()
