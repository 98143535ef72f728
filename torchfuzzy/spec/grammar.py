"""Rule text to rules. One rule a line; ``#`` starts a comment; ``and`` binds tighter than ``or``.

The grammar takes a whole condition as one token, a *phrase*. Rules repeat their conditions, so each is read once.
"""

import re
from functools import cache, lru_cache
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput

from torchfuzzy.errors import FuzzyError, shown
from torchfuzzy.limits import MAX_BRACKETS, MAX_LINE_LENGTH, MAX_NESTING, check_limit
from torchfuzzy.spec.effects import parse_effect, parse_start
from torchfuzzy.spec.rules import KEYWORDS, QUOTED, WORD, Clause, Condition, Rule, listed_names, unquoted

_JOINTS = sorted(KEYWORDS - {"is", "not"})
_END = rf"(?!{WORD})"
_NAME = rf"(?:{QUOTED}|(?!(?ai:{'|'.join(_JOINTS)}){_END}){WORD})"
_GRAMMAR = rf"""
    rule: (_IF any _THEN | _OTHERWISE) conclusions [_WITH PHRASE]
    ?any: all (_OR all)*
    ?all: atom (_AND atom)*
    ?atom: group | _NOT group -> negation
    ?group: PHRASE | "(" any ")"
    conclusions: _conclusion (_AND _conclusion)*
    _conclusion: PHRASE | "(" PHRASE (_AND PHRASE)* ")"
    _NOT.2: /(?ai:not){_END}\s*/
    PHRASE: /{_NAME}(?:(?:\s|#.*)*+{_NAME})*+\s*/
    %ignore /\s+/
    %ignore /#.*/
""" + "".join(f"_{word.upper()}: /(?ai:{word}){_END}\\s*/\n" for word in _JOINTS)
_WORDS = re.compile(rf"#.*|({QUOTED}|{WORD})")
_NEGATED_BRACKETS = re.compile(r"\bnot\s*+\(", re.IGNORECASE)
_QUOTED_LIST = re.compile(rf'({QUOTED}|[^"]+?) (?i:is( not)? one of) (.*".*)')
type _Part = Token | Condition | Clause


def _unexpected(found: str) -> FuzzyError:
    return FuzzyError(
        f"Unexpected {found}. Write 'if <input> is [not] <term> [and|or ...] then <output> is <term> "
        "[with <weight>]', and put a name that holds a keyword or brackets in double quotes."
    )


def _words(phrase: str) -> list[str]:
    return list(filter(None, _WORDS.findall(phrase)))


def _spaced(phrase: str) -> str:
    """``phrase`` with single spaces, and no comment."""
    return " ".join(_words(phrase))


@lru_cache(maxsize=4096)
def _conclusion(phrase: str) -> tuple[Condition, float | None]:
    """A conclusion, and the weight that it implies if it multiplies odds."""
    return parse_effect(_spaced(phrase)) or (_condition(phrase), None)


@lru_cache(maxsize=4096)
def _condition(phrase: str) -> Condition:
    """Bare words after ``is`` are taken as the term. The system later finds the hedges among them."""
    words = _words(phrase)
    if '"' in phrase and (match := _QUOTED_LIST.fullmatch(_spaced(phrase))):
        first, *others = listed_names(match[3])
        return Condition(unquoted(match[1]), first, bool(match[2]), relation="one of", others=tuple(others))
    lower = list(map(str.lower, words))
    verb = lower.index("is") if lower.count("is") == 1 else 0
    name = words[:verb]
    term = words[verb + 1 :]
    quotes_fit = '"' not in "".join(term[:-1]) and (verb == 1 or '"' not in "".join(name))
    if not (name and term and quotes_fit) or "not" in (*lower[:verb], lower[-1]):
        raise _unexpected(shown(phrase.strip()))
    variable = unquoted(" ".join(name))
    negated = lower[verb + 1] == "not"
    if term[-1].startswith('"'):
        return Condition(variable, unquoted(term[-1]), negated, tuple(lower[verb + 1 + negated : -1]))
    return Condition(variable, " ".join(term[negated:]), negated)


def _read(part: _Part) -> Condition | Clause:
    return _condition(part.value) if isinstance(part, Token) else part


def _clause(connective: str, parts: list[_Part]) -> Clause:
    return Clause(connective, tuple(map(_read, parts)))


class _Build(Transformer[Token, Any]):
    def __init__(self, dual: bool) -> None:
        super().__init__()
        self.dual = dual

    def negation(self, parts: list[_Part]) -> Condition | Clause:
        negated = _read(parts[0])
        if isinstance(negated, Clause) and not self.dual:
            raise FuzzyError(
                "'not' before several conditions needs De Morgan's laws, which fail where the disjunction is not the "
                "conjunction's dual. Leave the disjunction unset, or put 'not' in each condition: 'a is not low'."
            )
        return negated.negation()

    def all(self, parts: list[_Part]) -> Clause:
        return _clause("and", parts)

    def any(self, parts: list[_Part]) -> Clause:
        return _clause("or", parts)

    def conclusions(self, phrases: list[Token]) -> list[tuple[Condition, float | None]]:
        return [_conclusion(phrase.value) for phrase in phrases]

    def rule(self, parts: list[Any]) -> Rule:
        *premise, conclusions, weight = parts
        clause = premise[0] if premise and isinstance(premise[0], Clause) else _clause("and", premise)
        try:
            strength = 1.0 if weight is None else float(weight)
        except ValueError:
            raise FuzzyError(f"The weight {shown(weight.strip())} is not a number. Write it like 'with 0.5'.") from None
        implied = {own for _, own in conclusions if own is not None}
        if implied and (weight is not None or len(conclusions) > 1):
            raise FuzzyError("A rule that multiplies odds has no other conclusion and no weight. Split it.")
        return Rule(
            clause, tuple([conclusion for conclusion, _ in conclusions]), implied.pop() if implied else strength
        )


@cache
def _parser(dual: bool) -> Lark:
    return Lark(_GRAMMAR, start="rule", parser="lalr", lexer="basic", transformer=_Build(dual))


def parse_rule(text: str, *, dual: bool = True) -> Rule:
    """Read one rule. Its names are checked later, against a system's variables.

    ``not`` before brackets moves onto their conditions. That is exact only if ``or`` is the ``dual`` of ``and``.

    >>> parse_rule("IF service is not poor OR food is good THEN tip is high WITH 0.5")
    <if service is not poor or food is good then tip is high with 0.5>
    >>> parse_rule("if not (a is low and b is high) then (y is small)")
    <if a is not low or b is not high then y is small>
    """
    check_limit(len(text), MAX_LINE_LENGTH, "characters in a rule")
    check_limit(text.count("("), MAX_BRACKETS, "parentheses in a rule")
    check_limit(len(_NEGATED_BRACKETS.findall(text)), MAX_NESTING, "negated parentheses in a rule")
    if "start" in text.lower() and not re.match(r"\s*(?i:if|otherwise)[\s(]", text):
        start = parse_start(_spaced(text))
        if start is not None:
            return start
    try:
        rule: Any = _parser(dual).parse(text)
    except UnexpectedInput as error:
        token = getattr(error, "token", None)
        found = "text" if token is None else "end of the rule" if token.type == "$END" else shown(token.strip())
        raise _unexpected(found) from None
    return rule
