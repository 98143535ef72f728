"""Rules as values, and their text."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache

from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.limits import MAX_CONDITIONS, MAX_NESTING, check_limit
from torchfuzzy.spec.names import number_text

KEYWORDS = frozenset({"if", "is", "not", "and", "or", "then", "with", "otherwise"})
HEDGES = ("very", "somewhat", "extremely", "seldom", "cubed", "not", "complement")
WORD = r'[^\s()"#]+'
QUOTED = r'"(?:[^"\\]|\\.)*+"'
_PLAIN = re.compile(f"{WORD}( {WORD})*")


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


@dataclass(frozen=True)
class Condition:
    """``variable is [not] [hedges] term``, on either side of ``then``. Hedges apply from right to left.

    In a conclusion, ``not`` takes the complement of the term, and hedges act on the firing strength.
    """

    variable: str
    term: str
    negated: bool = False
    hedges: tuple[str, ...] = ()

    @property
    def is_plain(self) -> bool:
        """Whether the condition is the term's own membership."""
        return not self.negated and not self.hedges

    def negation(self) -> Condition:
        """The condition whose membership is one minus this one's."""
        return replace(self, negated=not self.negated)

    def __str__(self) -> str:
        modifiers = " ".join(("not",) * self.negated + (*self.hedges, "")) if self.negated or self.hedges else ""
        return f"{quoted(self.variable)} is {modifiers}{quoted(self.term)}"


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
        return Rule(self.premise.map(change), tuple(map(change, self.conclusions)), self.weight)

    def __str__(self) -> str:
        start = f"if {self.premise} then" if self.premise.parts else "otherwise"
        weight = "" if self.weight == 1 else f" with {number_text(self.weight)}"
        return f"{start} {' and '.join(map(str, self.conclusions))}{weight}"

    def __repr__(self) -> str:
        return f"<{self}>"
