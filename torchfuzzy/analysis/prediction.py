"""A model's outputs for a table."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch

from torchfuzzy.analysis.model import Model, chunks, declared
from torchfuzzy.data import encoding
from torchfuzzy.inference.tracing import on_device
from torchfuzzy.spec import Variable


@torch.no_grad()
def outputs_of(model: Model, x: np.ndarray) -> np.ndarray:
    """The model's result for rows that are encoded already."""
    return model(on_device(torch.from_numpy(x), model.device)).cpu().numpy()


def evaluate(model: Model, table: Any) -> np.ndarray:
    """The model's result, ``(rows, columns)``, worked out a chunk at a time."""
    system = declared(model)
    frame = encoding.read(system, table)
    result = np.empty((len(frame), sum(output.columns for output in system.outputs)))
    for rows in chunks(*frame.shape):
        x = encoding.encode(system, frame.iloc[rows])
        result[rows] = outputs_of(model, x.numpy())
    return result


def by_output(outputs: Sequence[Variable], values: np.ndarray) -> Iterator[tuple[Variable, np.ndarray]]:
    """Each output with its own columns of :func:`evaluate`'s result."""
    start = 0
    for output in outputs:
        yield output, values[:, start : start + output.columns]
        start += output.columns


def as_table(outputs: Sequence[Variable], values: np.ndarray, index: pd.Index) -> pd.DataFrame:
    """One column for each output, from :func:`evaluate`. A categorical output gives its likeliest class."""
    columns: dict[str, Any] = {}
    for output, own in by_output(outputs, values):
        if output.is_categorical:
            best = np.where(np.isnan(own[:, 0]), -1, own.argmax(1))
            columns[output.name] = pd.Categorical.from_codes(best, pd.Index(list(output.terms)))
        else:
            columns[output.name] = own[:, 0]
    return pd.DataFrame(columns, index=index, copy=False)


def predict(model: Model, table: Any) -> pd.DataFrame:
    """The model's outputs, with the table's index."""
    system = declared(model)
    frame = encoding.read(system, table)
    return as_table(system.outputs, evaluate(model, frame), frame.index)
