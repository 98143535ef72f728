"""The options of ``fit`` as an estimator's arguments, once the table's columns and classes are known."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from torchfuzzy.cli.learner_options import LearnerOptions
from torchfuzzy.data import encoding
from torchfuzzy.data.cells.spelling import category_key
from torchfuzzy.data.files.names import find_column
from torchfuzzy.data.training import TrainingData, positions
from torchfuzzy.errors import FuzzyError, suggest
from torchfuzzy.spec import Variable


def with_orders(data: TrainingData, orders: Mapping[str, Sequence[str]]) -> TrainingData:
    """``data`` with the categories of some columns in the given order."""
    inputs = data.inputs.copy(deep=False)
    names = list(inputs.columns)
    for typed, levels in orders.items():
        name = names[find_column(typed, names)]
        codes = pd.Series(encoding.codes(inputs[name], Variable.categorical(name, levels)))
        for cell in inputs[name][codes == -1].iloc[:1]:
            raise FuzzyError(f"--ordered {typed} leaves out the category {cell!r}. List every one, lowest first.")
        inputs[name] = pd.Categorical.from_codes(codes.fillna(-1).to_numpy(int), pd.Index(levels), ordered=True)
    return replace(data, inputs=inputs)


def _class_weight(options: Sequence[str], target: pd.Series) -> str | dict[Any, float]:
    if list(options) == ["balanced"]:
        return "balanced"
    classes = {category_key(str(label)): label for label in target.unique().tolist()}
    weights = {}
    for text in options:
        name, _, number = text.rpartition("=")
        weight = float(encoding.parsed_numbers(pd.Series([number]))[0])
        if not name or not 0 < weight < math.inf:
            raise FuzzyError(f"--class-weight {text}: give 'balanced' alone, or a class and its weight, as in bad=5.")
        if category_key(name) not in classes:
            raise FuzzyError(f"--class-weight: there is no class {name!r}.{suggest(name, map(str, classes.values()))}")
        weights[classes[category_key(name)]] = weight
    return weights


def _directions(options: LearnerOptions, names: Sequence[str]) -> dict[str, int]:
    rising = {names[at]: 1 for at in positions(options.increasing or (), names)}
    falling = {names[at]: -1 for at in positions(options.decreasing or (), names)}
    for name in sorted(rising.keys() & falling.keys()):
        raise FuzzyError(f"{name!r} is both --increasing and --decreasing. Choose one.")
    return rising | falling


def estimator_arguments(options: LearnerOptions, data: TrainingData) -> dict[str, Any]:
    """The keywords for the estimator."""
    as_typed = ("max_rules", "max_conditions", "refit")
    arguments = {name: value for name, value in options.given().items() if name in as_typed}
    if options.quantile is not None:
        arguments |= {"loss": "quantile", "quantile": options.quantile}
    elif options.loss not in (None, "auto"):
        arguments["loss"] = options.loss
    if options.class_weight:
        arguments["class_weight"] = _class_weight(options.class_weight, data.target)
    if directions := _directions(options, list(data.inputs.columns)):
        arguments["monotonic_cst"] = directions
    return arguments
