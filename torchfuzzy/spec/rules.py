"""Rules as values, and their text."""

import json
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.limits import MAX_CONDITIONS, MAX_NESTING, check_limit
from torchfuzzy.spec.names import named_value, number_text

KEYWORDS = frozenset({"if", "is", "not", "and", "or", "then", "with", "otherwise"})
HEDGES = ("very", "somewhat", "extremely", "seldom", "cubed", "not", "complement")
RUNS = ("at least", "at most", "one of")
EFFECTS = ("add", "multiply", "odds")
WORD = r'[^\s()"#]+'
QUOTED = r'"(?:[^"\\]|\\.)*+"'
LISTED_NAME = rf'(?:{QUOTED}|[^\s",;:][^",;:]*?)'
"""What :func:`listed_name` writes."""
_PLAIN = re.compile(f"{WORD}( {WORD})*")
_READS_AS_WORDING = re.compile(r"(?i)^(one of|the odds) | (by|to) [-+.\d]|starts? at ")


@lru_cache(maxsize=4096)
def quoted(name: str) -> str:
    """``name`` as a rule spells it: bare where that is unambiguous, else in double quotes."""
    if _PLAIN.fullmatch(name) and name.isprintable() and KEYWORDS.isdisjoint(name.lower().split()):
        return name
    return json.dumps(name, ensure_ascii=not name.isprintable())


def unquoted(text: str) -> str:
    """The name that ``text`` spells, bare or in double quotes."""
    try:
        return json.loads(text, strict=False) if text.startswith('"') else text
    except json.JSONDecodeError:
        raise FuzzyError("A quoted name holds a stray backslash. Write it twice.") from None


def listed_name(name: str) -> str:
    """``name`` in a list or a declaration, where punctuation needs quotes too."""
    is_clear = set(name).isdisjoint(",;:") and not _READS_AS_WORDING.search(name)
    return quoted(name) if is_clear else json.dumps(name, ensure_ascii=not name.isprintable())


def listed_names(text: str) -> list[str]:
    """The names in a list with commas."""
    return [unquoted(name.strip()) for name in re.findall(rf'{QUOTED}|[^\s",][^",]*', text)]


@dataclass(frozen=True)
class Condition:
    """``variable is [not] [hedges] term``, on either side of ``then``. Hedges apply from right to left.

    In a premise, the ``relation`` may be ``"at least"`` or ``"at most"`` the term, or ``"one of"`` the term and the
    ``others``. Its truth is the sum of those terms' memberships.

    In a conclusion, ``not`` takes the complement of the term, and hedges act on the firing strength. The ``relation``
    may be ``"add"`` or ``"multiply"``, by a term's value, or ``"odds"``, for a class whose odds are multiplied by the
    exponential of the rule's weight, or divided by it if ``negated``.
    """

    variable: str
    term: str
    negated: bool = False
    hedges: tuple[str, ...] = ()
    relation: str = ""
    others: tuple[str, ...] = ()

    @property
    def is_plain(self) -> bool:
        """Whether the condition is the term's own membership."""
        return not self.negated and not self.hedges and self.relation not in RUNS

    def members(self, terms: Iterable[str]) -> tuple[str, ...]:
        """Those of its variable's ``terms``, given in their order, whose memberships it sums."""
        if self.relation not in ("at least", "at most"):
            return self.term, *self.others
        names = tuple(terms)
        rank = names.index(self.term)
        return names[rank:] if self.relation == "at least" else names[: rank + 1]

    def negation(self) -> Condition:
        """The condition whose membership is one minus this one's."""
        return replace(self, negated=not self.negated)

    def __str__(self) -> str:
        if not self.relation and not self.negated and not self.hedges:
            return f"{quoted(self.variable)} is {quoted(self.term)}"
        words = ["not"] * self.negated + list(self.hedges) + [self.relation] * (self.relation in RUNS)
        names = map(listed_name, self.members(())) if self.relation == "one of" else [quoted(self.term)]
        return " ".join([quoted(self.variable), "is", *words, ", ".join(names)])


class Evidence(NamedTuple):
    """The training rows that a rule covers, each counted by its firing; and their mean, or share of its class."""

    rows: float
    observed: float


@dataclass(frozen=True)
class Clause:
    """Conditions, or further clauses, joined by one connective: ``"and"`` or ``"or"``.

    ``depth`` counts its levels of clauses, and ``size`` its conditions at all levels.
    """

    connective: str
    parts: tuple[Condition | Clause, ...]
    depth: int = field(default=1, init=False, repr=False, compare=False)
    size: int = field(default=0, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.connective not in ("and", "or"):
            check_choice("connective", self.connective, ("and", "or"))
        parts = tuple(self.parts)
        depth = 1
        size = len(parts)
        if not {Condition}.issuperset(map(type, parts)):
            for part in parts:
                if isinstance(part, Clause) and part.parts:
                    depth = max(depth, part.depth + 1)
                    size += part.size - 1
                elif not isinstance(part, Condition):
                    raise FuzzyError("Each part of a Clause must be a Condition, or a Clause that is not empty.")
            if depth > MAX_NESTING:
                raise FuzzyError(f"Parentheses nest more than {MAX_NESTING} deep. Split the rule.")
            check_limit(size, MAX_CONDITIONS, "conditions")
        for name, value in (("parts", parts), ("depth", depth), ("size", size)):
            object.__setattr__(self, name, value)

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """Every condition, at any depth."""
        if self.depth == 1:
            return self.parts  # type: ignore[return-value]
        found: list[Condition] = []
        for part in self.parts:
            found += part.conditions if isinstance(part, Clause) else (part,)
        return tuple(found)

    def map(self, change: Callable[[Condition], Condition]) -> Clause:
        """The same clause with ``change`` applied to every condition."""
        parts = [part.map(change) if isinstance(part, Clause) else change(part) for part in self.parts]
        return Clause(self.connective, tuple(parts))

    def negation(self) -> Clause:
        """One minus this clause by De Morgan's laws, which hold where ``or`` is the dual of ``and``."""
        connective = "or" if self.connective == "and" else "and"
        return Clause(connective, tuple([part.negation() for part in self.parts]))

    def __str__(self) -> str:
        parts = [f"({part})" if isinstance(part, Clause) else str(part) for part in self.parts]
        return f" {self.connective} ".join(parts)


@dataclass(frozen=True)
class Rule:
    """``if premise then conclusions with weight``. A rule with an empty premise is an ``otherwise`` rule."""

    premise: Clause
    conclusions: tuple[Condition, ...]
    weight: float = 1.0
    evidence: Evidence | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.premise, Clause) or isinstance(self.conclusions, Condition | str):
            raise FuzzyError("Write Rule(Clause('and', (condition, ...)), (conclusion, ...)).")
        object.__setattr__(self, "conclusions", tuple(self.conclusions))
        object.__setattr__(self, "weight", float(self.weight))
        if not 0 <= self.weight < math.inf:
            raise FuzzyError(f"A rule's weight must be finite and not negative, not {self.weight}.")

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """The conditions of the premise."""
        return self.premise.conditions

    @property
    def size(self) -> int:
        """The number of conditions and conclusions."""
        return self.premise.size + len(self.conclusions)

    @property
    def is_conjunction(self) -> bool:
        """Whether the premise is conditions joined by ``and`` alone."""
        return self.premise.connective == "and" and self.premise.depth == 1

    def map(self, change: Callable[[Condition], Condition]) -> Rule:
        """The same rule with ``change`` applied to every condition and conclusion."""
        return replace(self, premise=self.premise.map(change), conclusions=tuple(map(change, self.conclusions)))

    @property
    def effect(self) -> float | None:
        """What the first conclusion adds or multiplies by, as it is printed; ``None`` if it is no effect."""
        return self._effect(self.conclusions[0])

    def _effect(self, conclusion: Condition) -> float | None:
        if conclusion.relation == "odds":
            return float(f"{math.exp(min(self.weight, 700) * (-1 if conclusion.negated else 1)):.14g}")
        return named_value(conclusion.term) if conclusion.relation in EFFECTS else None

    def _amount(self, conclusion: Condition, *, is_printed: bool) -> str:
        """An effect's number. Unless it is printed, a counter tells terms with equal numbers apart."""
        value = self._effect(conclusion) or 0.0
        if conclusion.relation == "odds":
            return number_text(float(f"{value:.5g}") if is_printed else value)
        return number_text(value) if is_printed else conclusion.term.removeprefix("about ")

    def _conclusion_text(self, conclusion: Condition, *, is_printed: bool, names_output: bool) -> str:
        if conclusion.relation not in EFFECTS:
            return str(conclusion)
        amount = self._amount(conclusion, is_printed=is_printed)
        output = listed_name(conclusion.variable)
        if conclusion.relation == "odds":
            whose = f"that {output} is" if names_output else "of"
            return f"multiply the odds {whose} {listed_name(conclusion.term)} by {amount}"
        if conclusion.relation == "multiply":
            return f"multiply {f'{output} ' * names_output}by {amount}"
        if amount.startswith("-"):
            return f"subtract {amount[1:]}" + f" from {output}" * names_output
        return f"add {amount}" + f" to {output}" * names_output

    def conclusion_text(self, *, is_printed: bool = False, names_output: bool = True) -> str:
        """What follows ``then``. A printout rounds the weight, and need not name its only output."""
        parts = [self._conclusion_text(c, is_printed=is_printed, names_output=names_output) for c in self.conclusions]
        weight = float(f"{self.weight:.5g}") if is_printed else self.weight
        is_weighted = weight != 1 and not any(c.relation == "odds" for c in self.conclusions)
        return " and ".join(parts) + f" with {number_text(weight)}" * is_weighted

    @property
    def is_start(self) -> bool:
        """Whether it has no conditions and one effect, from which the other rules' effects start."""
        if self.premise.parts or len(self.conclusions) != 1:
            return False
        return self.conclusions[0].relation == "odds" or (self.conclusions[0].relation in EFFECTS and self.weight == 1)

    def text(self, *, is_printed: bool = False) -> str:
        """The rule as text that reads back."""
        if not self.is_start:
            opening = f"if {self.premise} then" if self.premise.parts else "otherwise"
            return f"{opening} {self.conclusion_text(is_printed=is_printed)}"
        (start,) = self.conclusions
        amount = self._amount(start, is_printed=is_printed)
        if start.relation == "odds":
            return f"the odds that {listed_name(start.variable)} is {listed_name(start.term)} start at {amount}"
        return f"{listed_name(start.variable)} starts at {'a base of ' * (start.relation == 'multiply')}{amount}"

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"<{self}>"
