"""The learners that ``--method`` offers."""

from collections.abc import Collection
from typing import NamedTuple

from torchfuzzy.data.settings import TASKS
from torchfuzzy.errors import FuzzyError, check_choice


class Method(NamedTuple):
    """A learner, and what it needs of a table.

    The estimators are names in :mod:`torchfuzzy.estimators`, which loads only when a fit starts. A method
    that has both tells from the target which one to use.

    Attributes:
        summary: What ``--help`` says of it.
        regressor: The estimator for a target of numbers.
        classifier: The estimator for a target of class labels.
        text_inputs: Whether it takes columns of text, as categories.
        grid: Whether its rules are cells of a grid, which limits the number of inputs.
        options: The learner's options that it takes, by their names in Python.
    """

    summary: str
    regressor: str | None = None
    classifier: str | None = None
    text_inputs: bool = False
    grid: bool = False
    options: tuple[str, ...] = ()

    @property
    def tasks(self) -> list[str]:
        """The tasks that it has an estimator for."""
        return [task for task, name in zip(TASKS, (self.regressor, self.classifier), strict=True) if name]


METHODS = {
    "auto": Method(
        "a few short rules, for numbers or classes",
        regressor="FuzzyRegressor",
        classifier="FuzzyClassifier",
        text_inputs=True,
        options=(
            "max_rules",
            "max_conditions",
            "loss",
            "quantile",
            "class_weight",
            "increasing",
            "decreasing",
            "ordered",
        ),
    ),
    "ssf": Method("annealed terms, pruned rules", regressor="SSFRegressor", grid=True, options=("max_rules", "refit")),
    "wang-mendel": Method("even terms, a rule for each occupied cell", regressor="WangMendelRegressor", grid=True),
    "rough": Method("classes, from c-means terms and rough-set reduction", classifier="RoughFuzzyClassifier"),
}
DEFAULT_METHOD = "auto"


def check_options(name: str, task: str | None, given: Collection[str], categorical: bool) -> None:
    """Refuse an unknown method, and options that the method has no use for."""
    check_choice("method", name, METHODS)
    method = METHODS[name]
    if "refit" in given and "refit" not in method.options:
        raise FuzzyError(f"--method {name} does not take --refit. Leave it out, or use --method ssf.")
    unusable = [f"--{option.replace('_', '-')}" for option in given if option not in method.options]
    if task is not None:
        check_choice("task", task, TASKS)
        if task not in method.tasks:
            unusable.append(f"--task {task}")
    if categorical and not method.text_inputs:
        unusable.append("--categorical")
    if unusable:
        raise FuzzyError(f"--method {name} does not take {' or '.join(unusable)}. Use --method auto.")
