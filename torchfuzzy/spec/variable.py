"""A named axis with its terms."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import KW_ONLY, dataclass, field
from fractions import Fraction
from numbers import Integral
from typing import TYPE_CHECKING, Any

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.limits import MAX_RESOLUTION, MAX_RULES, MAX_SPAN, MIN_SPAN
from torchfuzzy.spec.names import ordered_names
from torchfuzzy.spec.terms import Category, Term, Triangle

OWN_SETTINGS = dict.fromkeys(["implication", "aggregation", "defuzzifier", "resolution"]) | {
    "sampling": "midpoints",
    "lock": False,
    "cutoff": 0.0,
    "floor": None,
}
"""What an output may set for itself, with the values that change nothing."""

if TYPE_CHECKING:

    class Terms:
        """Tells type checkers that terms are given in three ways, and read in one."""

        def __get__(self, variable: object, owner: object) -> Mapping[str, Term]: ...
        def __set__(self, variable: object, terms: Mapping[str, Term] | Sequence[str] | int) -> None: ...

else:
    Terms = Mapping[str, Term] | Sequence[str] | int


@dataclass(frozen=True)
class Variable:
    """An input or an output of a fuzzy system.

    Args:
        name: What rules and table columns call it.
        range: Lowest and highest value. Inputs are clamped to it, and the centroid is taken over it.
        terms: Terms by name. A list of names from low to high, or a count, makes an even partition of triangles.
        default: For an output, its value where no rule fires. For an input, the value that stands in for a
            missing one (NaN). Without a default, both cases give NaN.
        clamp: Whether an input is clamped to ``range``.
        implication: An output's own, in place of the system's.
        aggregation: Likewise.
        defuzzifier: Likewise.
        resolution: The number of samples of an output's range. Without it, integration is exact.
        sampling: ``"midpoints"`` of equal cells, as in fuzzylite; their ``"starts"``, as in jFuzzyLogic; or with
            both ``"ends"``, as in MATLAB.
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
    >>> Variable("error", (-1, 1), ["N", "Z", "P"]).terms["P"]
    Triangle(left=0.0, peak=1.0, right=1.0)
    """

    name: str
    range: tuple[float, float]
    terms: Terms = field(default_factory=dict, hash=False)  # type: ignore[assignment]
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
            object.__setattr__(self, "terms", _even_partition(_term_names(self.name, self.terms), low, high))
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
        check_choice("sampling", self.sampling, ("midpoints", "starts", "ends"))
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


def _term_names(variable: str, given: Any) -> list[str]:
    """The names of an even partition, from a list of them or from their count."""
    is_count = isinstance(given, Integral) and not isinstance(given, bool)
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Set) else [given]
    if not is_count and (isinstance(given, str) or not all(isinstance(name, str) for name in names)):
        raise FuzzyError(
            f"Give the terms of {variable!r} by name: {{'low': Triangle(0, 0, 5), ...}}. "
            "For even triangles, give a list of names such as ['N', 'Z', 'P'], or a count."
        )
    count = int(given) if is_count else len(names)
    if not 2 <= count <= MAX_RULES:
        raise FuzzyError(f"An even partition of {variable!r} needs from 2 to {MAX_RULES:,} terms, not {count}.")
    if is_count:
        return list(ordered_names(count))
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise FuzzyError(f"{variable!r} has {times} terms called {name!r}. Give each its own name.")
    return list(map(str, names))


def _even_partition(names: list[str], low: float, high: float) -> dict[str, Term]:
    """Triangles with evenly spaced peaks from ``low`` to ``high``, and their feet at their neighbours' peaks."""
    # Exact fractions round each peak once, so a symmetric range gives exact mirror images.
    step = (Fraction(high) - Fraction(low)) / (len(names) - 1)
    points = [low, *(float(Fraction(low) + rank * step) for rank in range(len(names))), high]
    return {name: Triangle(*points[rank : rank + 3]) for rank, name in enumerate(names)}
