"""Wang and Mendel's one-pass rule learner, the baseline for SSF."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from torchfuzzy.learn.grid.cells import best_cells, best_terms, check_width
from torchfuzzy.learn.grid.extract import as_targets, output_variables, premises
from torchfuzzy.learn.partition import Partition, even_partition, with_partition
from torchfuzzy.nn import Mamdani
from torchfuzzy.spec import Condition, Rule


def wang_mendel(
    x: Tensor,
    y: Tensor,
    terms: int | None = None,
    *,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
) -> Mamdani:
    """Each row proposes the rule of its best terms, and the best fitting row in each cell wins.

    Inputs and outputs are split evenly into ``terms`` triangles. The model predicts by centre average.
    """
    check_width(x.shape[-1])
    partition = even_partition(x, terms, input_names)
    targets = as_targets(y, x)
    count = partition.centres.shape[1]
    axes = output_variables(targets, output_names)
    centres = targets.new_tensor(np.array([np.linspace(*axis.range, count) for axis in axes]))
    results = Partition(tuple(axes), centres).rounded()
    outputs = results.variables()
    for index, target in enumerate(targets):
        if target.min() == target.max():
            low, high = axes[index].range
            middle = with_partition(axes[index], [low, float(target[0]), high]).terms["medium"]
            outputs[index] = replace(axes[index], terms={"medium": middle})
    cells, fit = best_cells(partition, x)
    concluded, result_fit = best_terms(results, targets.T)
    order = (fit * result_fit).argsort(descending=True, stable=True)
    _, first = np.unique(cells[order].numpy(force=True), return_index=True)
    winners = order[torch.from_numpy(first)]
    scales = [[Condition(variable.name, term) for term in variable.terms] for variable in outputs]
    rules = [
        Rule(premise, tuple(scale[rank % len(scale)] for scale, rank in zip(scales, ranks, strict=True)))
        for premise, ranks in zip(premises(partition, cells[winners]), concluded[:, winners].T.tolist(), strict=True)
    ]
    return Mamdani(partition.variables(), outputs, rules, "product", defuzzifier="center_average", dtype=torch.float64)
