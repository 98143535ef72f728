"""The options of ``fit`` that set up the learner, as they were typed."""

from typing import Any, NamedTuple

from torchfuzzy.errors import FuzzyError


class LearnerOptions(NamedTuple):
    """An option that was not given is ``None``."""

    max_rules: int | None
    max_conditions: int | None
    loss: str | None
    quantile: float | None
    class_weight: list[str] | None
    increasing: list[str] | None
    decreasing: list[str] | None
    ordered: list[str] | None
    refit: bool | None = None

    def given(self) -> dict[str, Any]:
        """The options that were given, by name."""
        return {name: value for name, value in self._asdict().items() if value is not None}

    def task(self, asked: str | None) -> str | None:
        """The task that was ``asked`` for, or the one that a loss or class weights imply."""
        has_loss = self.loss not in (None, "auto") or self.quantile is not None
        if self.quantile is not None and self.loss not in (None, "auto", "quantile"):
            raise FuzzyError(f"--quantile does not go with --loss {self.loss}. Leave one out.")
        if has_loss and (self.class_weight or asked == "classification"):
            raise FuzzyError("--loss and --quantile are for a target of numbers, not classes. Leave them out.")
        if self.class_weight and asked == "regression":
            raise FuzzyError("--class-weight is for a target of classes, not numbers. Leave it out.")
        if self.class_weight:
            return "classification"
        return "regression" if has_loss else asked

    def orders(self) -> dict[str, list[str]]:
        """The categories of each ``--ordered`` column, lowest first."""
        orders = {}
        for text in self.ordered or ():
            column, _, levels = text.partition("=")
            if "," not in levels:
                raise FuzzyError(f"--ordered {text}: name a column and its categories, as in size=small,medium,large.")
            orders[column] = [level.strip() for level in levels.split(",")]
        return orders
