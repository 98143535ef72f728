"""Reading rule blocks."""

import warnings
from dataclasses import dataclass, field
from functools import cache

from torchfuzzy.formats.draft import DraftRule
from torchfuzzy.formats.fcl import words
from torchfuzzy.formats.fcl.tokens import Tokens, is_name
from torchfuzzy.formats.reading import Entry, at, error_at
from torchfuzzy.limits import MAX_NESTING
from torchfuzzy.spec.operators import dual_name
from torchfuzzy.spec.rules import Clause, Condition, Rule

_SETTINGS = {
    "AND": ("conjunction", words.AND),
    "OR": ("disjunction", words.OR),
    "ACT": ("implication", words.ACT),
    "ACCU": ("aggregation", words.ACCU),
}
_AND_OF_OR = {second: first for first, second in words.OR_OF_AND.items()}


@dataclass
class RuleBlock:
    """Reads one ``RULEBLOCK``, whose rules share its ``operators``."""

    tokens: Tokens
    operators: dict[str, Entry] = field(default_factory=dict)
    negated_bracket: int | None = None
    """The line of a ``NOT`` before several conditions."""

    def __post_init__(self) -> None:
        self.condition = cache(Condition)  # rules share their equal conditions

    def read(self) -> list[DraftRule]:
        """Pass all that follows the word ``RULEBLOCK``."""
        tokens = self.tokens
        start = tokens.line
        if tokens.word not in (*_SETTINGS, "RULE", "END_RULEBLOCK"):
            tokens.take()
        rules: list[DraftRule] = []
        while not tokens.accept("END_RULEBLOCK"):
            line = tokens.line
            if tokens.accept("RULE"):
                with at(line):
                    rules += (DraftRule(line, rule, self.operators) for rule in self._rule())
            elif tokens.word in _SETTINGS:
                what, table = _SETTINGS[tokens.take().upper()]
                self.operators[what] = tokens.setting(what, table)
            else:
                raise tokens.unexpected("RULE, AND, OR, ACT, ACCU or END_RULEBLOCK")
        self._complete_operators(start)
        return rules

    def _complete_operators(self, start: int) -> None:
        """Fill in what the block leaves out. The aggregation may still come from an output."""
        given_or = self.operators.get("disjunction", Entry(start, "MAX"))
        conjunction = self.operators.setdefault("conjunction", Entry(given_or.line, _AND_OF_OR[given_or.text]))
        paired = Entry(conjunction.line, words.OR_OF_AND[conjunction.text])
        disjunction = self.operators.setdefault("disjunction", paired)
        self.operators.setdefault("implication", Entry(start, "MIN"))
        if self.negated_bracket and words.OR[disjunction.text] != dual_name(words.AND[conjunction.text]):
            raise error_at(
                self.negated_bracket,
                f"NOT before several conditions needs OR to be the dual of AND, and {disjunction.text} is not that "
                f"of {conjunction.text}. Negate each condition.",
            )

    def _rule(self) -> list[Rule]:
        """One rule, or one for each conclusion where they have weights of their own."""
        tokens = self.tokens
        if tokens.text != ":":
            tokens.take()
        tokens.expect(":", "IF")
        premise = self._alternatives(0)
        if isinstance(premise, Condition):
            premise = Clause("and", (premise,))
        tokens.expect("THEN")
        weighted = self._conclusions()
        tokens.expect(";")
        conclusions, weights = zip(*weighted, strict=True)
        if all(weight is None for weight in weights[:-1]):
            return [Rule(premise, conclusions, 1.0 if weights[-1] is None else weights[-1])]
        if len(conclusions) > MAX_NESTING:
            raise error_at(tokens.line, f"A rule has more than {MAX_NESTING} weighted conclusions. Split the rule.")
        return [Rule(premise, (conclusion,), 1.0 if weight is None else weight) for conclusion, weight in weighted]

    def _alternatives(self, depth: int) -> Condition | Clause:
        """Conditions joined by ``AND`` and ``OR``, of which ``AND`` binds tighter."""
        tokens = self.tokens
        groups = [[self._operand(depth)]]
        while tokens.word in ("AND", "OR"):
            if tokens.take().upper() == "OR":
                groups.append([])
            groups[-1].append(self._operand(depth))
        if any(len(group) > 1 for group in groups[1:]):
            warnings.warn(
                f"Line {tokens.line}: AND is taken before OR, as the standard says. jFuzzyLogic goes from left to "
                "right, and gives other numbers. Add brackets.",
                stacklevel=2,
            )
        parts = [group[0] if len(group) == 1 else Clause("and", tuple(group)) for group in groups]
        return parts[0] if len(parts) == 1 else Clause("or", tuple(parts))

    def _operand(self, depth: int) -> Condition | Clause:
        tokens = self.tokens
        is_negated = tokens.accept("NOT")
        if tokens.accept("("):
            if depth >= MAX_NESTING:
                raise error_at(tokens.line, f"Parentheses nest more than {MAX_NESTING} deep. Split the rule.")
            operand = self._alternatives(depth + 1)
            tokens.expect(")")
            if is_negated and isinstance(operand, Clause):
                self.negated_bracket = tokens.line
            return operand.negation() if is_negated else operand
        variable = tokens.name("an input")
        tokens.expect("IS")
        is_negated ^= tokens.accept("NOT")
        return self.condition(variable, tokens.name("a term"), is_negated)

    def _conclusions(self) -> list[tuple[Condition, float | None]]:
        """Each conclusion, and the weight that follows it. Brackets around conclusions mean nothing."""
        tokens = self.tokens
        found: list[tuple[Condition, float | None]] = []
        is_open = False
        while not found or tokens.accept(",") or tokens.accept("AND"):
            is_open = is_open or tokens.accept("(")
            variable = tokens.name("an output")
            tokens.expect("IS")
            conclusion = self.condition(variable, tokens.name("a term"), False)
            is_open = is_open and not tokens.accept(")")
            found.append((conclusion, self._weight()))
        if is_open:
            tokens.expect(")")
        return found

    def _weight(self) -> float | None:
        if not self.tokens.accept("WITH"):
            return None
        if is_name(self.tokens.text):
            raise self.tokens.unexpected("a number as the weight (a variable is not supported)")
        return self.tokens.number()
