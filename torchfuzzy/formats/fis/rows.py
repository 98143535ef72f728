"""Rules as a ``.fis`` file writes them: a row with an index for each variable."""

import re
from collections.abc import Sequence
from functools import cache

from torchfuzzy.errors import FuzzyError, shown
from torchfuzzy.formats import dialects
from torchfuzzy.formats.draft import DraftVariable, Premise, carry_hedges, join, make_rule
from torchfuzzy.formats.reading import number
from torchfuzzy.spec.rules import Condition, Rule

_RULE = re.compile(r"([^,():]*),([^,():]*)\(([^,():]*)\)\s*:([^,():]*)")


class RowReader:
    """Reads rows over these variables. ``unbounded`` says that ``or`` is a plain sum."""

    def __init__(
        self, inputs: Sequence[DraftVariable], outputs: Sequence[DraftVariable], *, fuzzylite: bool, unbounded: bool
    ) -> None:
        self.inputs = [v.name for v in inputs]
        self.outputs = [v.name for v in outputs]
        self.terms = {variable.name: list(variable.terms) for variable in (*inputs, *outputs)}
        self.disabled = {output.name for output in outputs if not output.enabled}
        self.fuzzylite = fuzzylite
        self.unbounded = unbounded
        self.part = cache(self._part)  # rows repeat their indices

    def read(self, text: str) -> Rule | None:
        """The rule, or ``None`` for one that has no effect."""
        found = _RULE.fullmatch(text)
        if not found:
            raise FuzzyError(f"Expected a rule such as '1 2, 3 (1) : 1', not {shown(text)}.")
        connective = {1.0: "and", 2.0: "or"}.get(number(found[4]))
        if connective is None:
            raise FuzzyError(f"A rule ends with 1 for 'and' or 2 for 'or', not {shown(found[4].strip())}.")
        parts = self._parts(found[1], self.inputs, "input")
        if self.fuzzylite and not parts:
            raise FuzzyError(
                "The rule has no condition, which is how fuzzylite writes one with an output as a condition. "
                "That is not supported."
            )
        conclusions = []
        for part in self._parts(found[2], self.outputs, "output"):
            if not isinstance(part, Condition):
                raise FuzzyError("A conclusion cannot be 'any'. Name a term.")
            if part.hedges and not self.fuzzylite:
                raise FuzzyError(
                    f"Octave's hedge on the conclusion '{part}' is not supported. Give it a term of its own.",
                )
            if part.variable not in self.disabled:
                conclusions.append(part)
        if self.fuzzylite:
            hedged = (Condition(c.variable, c.term, hedges=("not",) * c.negated + c.hedges) for c in conclusions)
            conclusions = carry_hedges(hedged)
        return make_rule(join(connective, parts, unbounded=self.unbounded), conclusions, number(found[3]))

    def _parts(self, text: str, names: Sequence[str], side: str) -> list[Premise]:
        words = text.split()
        if len(words) != len(names):
            raise FuzzyError(f"The rule needs one index for each of {len(names)} {side}s, but has {len(words)}.")
        return [part for part in map(self.part, names, words, strict=False) if part is not None]

    def _part(self, name: str, word: str) -> Premise | None:
        """Read an index: the sign is ``not``, the whole part is the term, and the hundredths are a hedge."""
        index = number(word)
        terms = self.terms[name]
        if not index:
            return None
        position, code = divmod(round(abs(index) * 100), 100) if abs(index) < len(terms) + 1 else (0, 0)
        if code == dialects.FIS_ANY and self.fuzzylite:
            return index > 0
        if not 0 < position <= len(terms):
            raise FuzzyError(f"{name!r} has {len(terms)} terms, so {index:g} is not an index of one.")
        if code not in dialects.FIS_HEDGES or (code == 1 and not self.fuzzylite):
            raise FuzzyError(f"The fraction of {index:g} is not a known hedge. Use .05, .2, .3 or .4.")
        hedges = ("cubed",) if code == 30 and not self.fuzzylite else dialects.FIS_HEDGES[code]
        return Condition(name, terms[position - 1], index < 0, hedges)
