"""A training step of ``MamdaniLayer`` beside PyTSK, and beside an MLP with one hidden unit for each rule.

Install the peer with ``pip install --no-deps scikit-pytsk``.
"""

from functools import partial

import torch
from pytsk.gradient_descent.antecedent import AntecedentGMF
from pytsk.gradient_descent.tsk import TSK
from torch import nn

import torchfuzzy as fz
from experiments.benchmarks.inference import step
from experiments.timing import compare, table, verdict

SHAPES = {(256, 16, 32): 2, (1024, 64, 128): 100, (1024, 512, 256): 200}
OUTPUTS = 10


def peer_of(layer: fz.MamdaniLayer) -> nn.Module:
    """PyTSK's zero-order system with the same centres, sigmas and conclusions."""
    system = layer.system
    centres, sigmas = torch.tensor([[t.parameters for t in v.terms.values()] for v in system.inputs]).unbind(2)
    antecedent = AntecedentGMF(layer.in_features, len(system.rules), init_center=centres.numpy())
    peer = TSK(layer.in_features, OUTPUTS, len(system.rules), antecedent, order=0)
    with torch.no_grad():
        antecedent.sigma.copy_(sigmas)
        peer.cons.weight.copy_(torch.tensor([[t.middle for t in v.terms.values()] for v in system.outputs]))
        peer.cons.bias.zero_()
    return peer


def main() -> None:
    torch.manual_seed(0)
    lines = []
    for (batch, inputs, rules), target in SHAPES.items():
        layer, x = fz.MamdaniLayer(inputs, OUTPUTS, rules), torch.randn(batch, inputs)
        mlp = nn.Sequential(nn.Linear(inputs, rules), nn.ReLU(), nn.Linear(rules, OUTPUTS))
        modules = {"ours": layer, "peer": peer_of(layer), "mlp": mlp}
        torch.testing.assert_close(layer(x), modules["peer"](x), atol=1e-3, rtol=1e-3)
        times = compare({name: partial(step, module, x) for name, module in modules.items()})
        cells = [f"{time * 1e3:,.2f}" for time in times.values()]
        ratios = [*verdict(times["peer"] / times["ours"], target), f"{times['ours'] / times['mlp']:.1f}×"]
        lines.append([f"{batch}, {inputs}, {rules}", *cells, *ratios])
    print(
        table(
            ["Batch, inputs, rules", "torchfuzzy, ms", "PyTSK, ms", "MLP, ms", "Ratio", "Target", "Cost to MLP"], lines
        )
    )


if __name__ == "__main__":
    main()
