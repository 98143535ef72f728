"""Rules as FLL writes them. Unlike this library's own rules, keywords are lower case and a name is one word."""

import re
from collections.abc import Mapping
from functools import cache

from torchfuzzy.errors import FuzzyError, shown, suggest
from torchfuzzy.formats.dialects import FLL_HEDGES
from torchfuzzy.formats.draft import DraftVariable, Premise, carry_hedges, join, make_rule
from torchfuzzy.formats.reading import number
from torchfuzzy.limits import MAX_HEDGES, MAX_NESTING, check_limit
from torchfuzzy.spec.rules import Condition, Rule

_TOKEN = re.compile(r"[()]|[^\s()]+")
_ENDS = ("and", "or", "then", "with", ")", "")


class RuleReader:
    """Reads rules over these variables. ``unbounded`` says that ``or`` is a plain sum."""

    def __init__(
        self, inputs: Mapping[str, DraftVariable], outputs: Mapping[str, DraftVariable], *, unbounded: bool
    ) -> None:
        self.inputs = inputs
        self.outputs = outputs
        self.unbounded = unbounded
        self.waiting: list[str] = []
        self.condition = cache(Condition)  # rules share their equal conditions

    def read(self, text: str) -> Rule | None:
        """The rule, or ``None`` for one that has no effect."""
        self.waiting = _TOKEN.findall(text)[::-1]
        self._expect("if")
        premise = self._clause("or", 0)
        self._expect("then")
        conclusions = [self._conclusion()]
        while self._accept("and"):
            conclusions.append(self._conclusion())
        weight = number(self._take("a weight")) if self._accept("with") else 1.0
        if self.waiting:
            raise FuzzyError(f"Unexpected {shown(self.waiting[-1])} after the rule's conclusions.")
        return make_rule(premise, carry_hedges(c for c in conclusions if self.outputs[c.variable].enabled), weight)

    def _peek(self) -> str:
        return self.waiting[-1] if self.waiting else ""

    def _take(self, what: str) -> str:
        if not self.waiting:
            raise FuzzyError(f"The rule ends where {what} should follow.")
        return self.waiting.pop()

    def _accept(self, word: str) -> bool:
        return self.waiting[-1:] == [word] and bool(self.waiting.pop())

    def _expect(self, word: str) -> None:
        if not self._accept(word):
            raise FuzzyError(f"Expected {word!r} in the rule, not {shown(self._take(repr(word)))}.")

    def _clause(self, connective: str, depth: int) -> Premise:
        parts: list[Premise] = []
        while not parts or self._accept(connective):
            parts.append(self._clause("and", depth) if connective == "or" else self._atom(depth))
        return parts[0] if len(parts) == 1 else join(connective, parts, unbounded=self.unbounded)

    def _atom(self, depth: int) -> Premise:
        if self._accept("("):
            if depth >= MAX_NESTING:
                raise FuzzyError(f"Parentheses nest more than {MAX_NESTING} deep. Split the rule.")
            inner = self._clause("or", depth + 1)
            self._expect(")")
            return inner
        if self._peek() in self.outputs:
            return self._proposition("output", self.outputs)
        return self._proposition("input", self.inputs)

    def _conclusion(self) -> Condition:
        conclusion = self._proposition("output", self.outputs)
        if isinstance(conclusion, bool):
            raise FuzzyError("A conclusion cannot be 'any'. Name a term.")
        return conclusion

    def _proposition(self, side: str, variables: Mapping[str, DraftVariable]) -> Condition | bool:
        name = self._take(f"an {side}")
        if name not in variables:
            raise FuzzyError(f"There is no {side} {shown(name)}.{suggest(name, variables)}")
        self._expect("is")
        terms = variables[name].terms
        hedges: list[str] = []
        while (word := self._take("a term")) in FLL_HEDGES and not (word in terms and self._peek() in _ENDS):
            hedges.append(FLL_HEDGES[word])
            check_limit(len(hedges), MAX_HEDGES, "hedges on a term")
        if word == "any":
            # Every other hedge leaves 0 and 1 as they are. A disabled input gives 0 whatever its hedges.
            return variables[name].enabled and hedges.count("not") % 2 == 0
        if word not in terms:
            raise FuzzyError(f"{name!r} has no term {shown(word)}.{suggest(word, terms)}")
        return self.condition(name, word, False, tuple(hedges))
