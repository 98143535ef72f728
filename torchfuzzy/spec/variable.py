"""A named axis with its terms."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.limits import MAX_RESOLUTION, MAX_SPAN, MIN_SPAN
from torchfuzzy.spec.terms import Category, Term

OWN_SETTINGS = dict.fromkeys(["implication", "aggregation", "defuzzifier", "resolution"]) | {
    "sampling": "midpoints",
    "lock": False,
    "cutoff": 0.0,
    "floor": None,
}
"""What an output may set for itself, with the values that change nothing."""


@dataclass(frozen=True)
class Variable:
    """An input or an output of a fuzzy system.

    Args:
        name: What rules and table columns call it.
        range: Lowest and highest value. Inputs are clamped to it, and the centroid is taken over it.
        terms: Terms by name.
        default: For an output, its value where no rule fires. For an input, the value that stands in for a
            missing one (NaN). Without a default, both cases give NaN.
        clamp: Whether an input is clamped to ``range``.
        implication: An output's own, in place of the system's.
        aggregation: Likewise.
        defuzzifier: Likewise.
        resolution: The number of samples of an output's range. Without it, integration is exact.
        sampling: ``"midpoints"`` of equal cells, as in fuzzylite, or with both ``"ends"``, as in MATLAB.
        lock: Whether an output's result is clamped to ``range``.
        cutoff: An output ignores rules that fire less than this, as fuzzylite does.
        floor: An additive output is never below this.
        date_part: An input that a table gives as dates: their ``"weekday"``, ``"month"``, or ``"trend"`` in days
            since 1970.
        column: The table's column of those dates.
        warn_if_missing: Whether a gap in a table is unexpected, so that filling it with ``default`` gives a warning.

    >>> from torchfuzzy import Triangle, Variable
    >>> food = Variable("food", (0, 10), {"rancid": Triangle(0, 0, 5), "delicious": Triangle(5, 10, 10)})
    >>> food.terms["rancid"].right
    5.0
    """

    name: str
    range: tuple[float, float]
    terms: Mapping[str, Term] = field(default_factory=dict, hash=False)
    _: KW_ONLY
    default: float | None = None
    clamp: bool = True
    implication: str | None = None
    aggregation: str | None = None
    defuzzifier: str | None = None
    resolution: int | None = None
    sampling: str = "midpoints"
    lock: bool = False
    cutoff: float = 0.0
    floor: float | None = None
    date_part: str | None = None
    column: str | None = None
    warn_if_missing: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise FuzzyError(f"A variable's name must be text, not {self.name!r}.")
        try:
            low, high = map(float, self.range)
        except TypeError, ValueError:
            low = high = math.nan
        if not 0 < high - low < math.inf:
            raise FuzzyError(
                f"The range of {self.name!r} must be two finite numbers (low, high) with low < high, "
                f"not {self.range!r}."
            )
        if not MIN_SPAN <= high - low <= MAX_SPAN:
            raise FuzzyError(
                f"The range of {self.name!r} must be from {MIN_SPAN:g} to {MAX_SPAN:g} long, not {high - low:g}. "
                "Change its unit."
            )
        if not isinstance(self.terms, Mapping):
            raise FuzzyError(f"Give the terms of {self.name!r} by name: {{'low': Triangle(0, 0, 5), ...}}.")
        for name, term in self.terms.items():
            if not isinstance(name, str) or not name or not isinstance(term, Term):
                raise FuzzyError(
                    f"{self.name!r} has {name!r}: {term!r} among its terms. "
                    "Write a name and a shape, such as 'low': Triangle(0, 0, 5)."
                )
        default = None if self.default is None or math.isnan(self.default) else float(self.default)
        if default is not None and math.isinf(default):
            raise FuzzyError(f"The default of {self.name!r} must be finite.")
        if len({isinstance(term, Category) for term in self.terms.values()}) > 1:
            raise FuzzyError(f"{self.name!r} mixes categories with other terms. Use one kind.")
        if not isinstance(self.cutoff, int | float) or not 0 <= self.cutoff < 1:
            raise FuzzyError(f"The cutoff of {self.name!r} must be a number from 0 up to 1.")
        if self.floor is not None and not (isinstance(self.floor, int | float) and math.isfinite(self.floor)):
            raise FuzzyError(f"The floor of {self.name!r} must be a finite number.")
        if self.date_part is not None:
            check_choice("date part", self.date_part, ("weekday", "month", "trend"))
        check_choice("sampling", self.sampling, ("midpoints", "ends"))
        if self.resolution is not None and not (
            isinstance(self.resolution, int) and 2 <= self.resolution <= MAX_RESOLUTION
        ):
            raise FuzzyError(f"The resolution of {self.name!r} must be a whole number from 2 to {MAX_RESOLUTION:,}.")
        object.__setattr__(self, "range", (low, high))
        object.__setattr__(self, "terms", dict(self.terms))
        object.__setattr__(self, "default", default)

    @property
    def span(self) -> float:
        """The length of the range."""
        return self.range[1] - self.range[0]

    @classmethod
    def categorical(cls, name: str, categories: Iterable[str], default: str | None = None) -> Variable:
        """A variable whose terms are ``categories``, numbered from 0.

        As an input it takes those numbers, and any other number is no category. As an output it gives one
        probability for each category.
        """
        labels = list(categories)
        if not labels or len(set(labels)) < len(labels):
            raise FuzzyError(f"{name!r} needs at least one category, and no two with the same name.")
        if default is not None:
            check_choice("category", default, labels)
        terms = {label: Category(code) for code, label in enumerate(labels)}
        code = None if default is None else labels.index(default)
        return cls(name, (0, len(labels)), terms, default=code, clamp=False)

    @property
    def is_categorical(self) -> bool:
        """Whether its terms are categories."""
        return isinstance(next(iter(self.terms.values()), None), Category)

    @property
    def columns(self) -> int:
        """How many columns of a model's result it takes as an output."""
        return len(self.terms) if self.is_categorical else 1
