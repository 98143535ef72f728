"""Inference on a GPU beside that GPU's memory bandwidth: ``python -m experiments.benchmarks.gpu``.

Inference is bound by memory, so the table gives each system's time as the bytes that a plain copy moves in that time.
"""

import argparse
from functools import partial

import torch

import torchfuzzy as fz
from experiments.timing import compare, table
from tests.random_systems import grid, sparse

SYSTEMS = {
    "grid 2×7": grid((7, 7)).build,
    "grid 4×5": grid((5, 5, 5, 5)).build,
    "overlapping outputs": sparse(20, output_shape="triangle", layout="deep").build,
    "curved outputs": sparse(20, output_shape="gaussian", outputs=(7,)).build,
    "layer 64×128": partial(fz.MamdaniLayer, 64, 10, 128),
}


def finished(function, x: torch.Tensor) -> None:
    function(x)
    if not x.is_cpu:
        torch.accelerator.synchronize()


@torch.enable_grad()
def forward_and_backward(model: fz.Mamdani, x: torch.Tensor) -> torch.Tensor:
    y = model(x)
    y.nansum().backward()
    return y.detach()


class Replay:
    """``function`` as a CUDA graph, for rows of the shape of ``x``. A call copies its rows in."""

    def __init__(self, function, x: torch.Tensor) -> None:
        self.function = function  # The graph reads its tables.
        self.rows = x.clone()
        self.graph = torch.cuda.CUDAGraph()
        function(self.rows)
        with torch.cuda.graph(self.graph):
            self.result = function(self.rows)

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        self.rows.copy_(x)
        self.graph.replay()
        return self.result


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default=torch.accelerator.current_accelerator(True))
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--compiled", action="store_true", help="add the frozen model under torch.compile")
    options = parser.parse_args()
    if options.device is None:
        raise SystemExit("There is no GPU here. To try the command anyway, pass --device cpu.")

    block = torch.zeros(2**26, device=options.device)
    copy = partial(finished, torch.empty_like(block).copy_, block)
    bandwidth = 2 * block.nbytes / compare({"copy": copy}, 3)["copy"]
    card = torch.cuda.get_device_name(options.device) if block.is_cuda else options.device
    print(f"{card}, torch {torch.__version__}: a copy moves {bandwidth / 1e9:,.0f} GB/s.\n")
    lines = []
    for name, build in SYSTEMS.items():
        model = build()
        low, high = torch.tensor([variable.range for variable in model.inputs]).T
        x = low + (high - low) * torch.rand(options.rows, model.in_features)
        expected = model(x[:1000])
        model.to(options.device)
        x = x.to(options.device)
        functions = {"plain": model, "frozen": model.frozen()}
        if x.is_cuda:
            functions["CUDA graph"] = Replay(model.frozen(), x)
        if options.compiled:
            functions["compiled"] = torch.compile(model.frozen(), fullgraph=True, dynamic=False)
        functions["forward and backward"] = partial(forward_and_backward, model)
        for function in functions.values():
            torch.testing.assert_close(function(x)[:1000].cpu(), expected, rtol=1e-4, atol=1e-3, equal_nan=True)
        times = compare({kind: partial(finished, function, x) for kind, function in functions.items()}, 3)
        for kind, seconds in times.items():
            lines.append([name, kind, f"{options.rows / seconds:,.0f}", f"{bandwidth * seconds / options.rows:,.0f}"])
    print(table(["System", "Call", "Rows a second", "Bytes copied in one row's time"], lines))


if __name__ == "__main__":
    main()
