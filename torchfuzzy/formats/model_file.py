"""The JSON model file. ``docs/model-file.md`` describes it."""

import json
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from torchfuzzy.errors import FuzzyError
from torchfuzzy.spec import System, Term, Variable
from torchfuzzy.spec.rules import Evidence
from torchfuzzy.spec.system import LEAST_GAP
from torchfuzzy.spec.terms import make_term

FORMAT = "torchfuzzy"
VERSION = 2
type _List[Item] = Annotated[list[Item], Field(fail_fast=True)]
"""Stops at its first bad item, since an error for each could fill the memory."""


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _Term(_Strict):
    name: str
    shape: str
    parameters: _List[float]

    def build(self) -> Term:
        return make_term(self.shape, self.parameters)


class _Variable(_Strict):
    name: str
    range: tuple[float, float]
    default: float | None
    clamp: bool
    implication: str | None
    aggregation: str | None
    defuzzifier: str | None
    resolution: int | None
    sampling: str
    lock: bool
    cutoff: float
    # Version 1 has none of these four.
    floor: float | None = None
    date_part: str | None = None
    column: str | None = None
    warn_if_missing: bool = False
    terms: _List[_Term]

    def build(self) -> Variable:
        terms = {term.name: term.build() for term in self.terms}
        if len(terms) != len(self.terms):
            raise FuzzyError(f"Two terms of {self.name!r} have the same name.")
        return Variable(**{**dict(self), "terms": terms})


class _Header(BaseModel):
    format: Literal["torchfuzzy"]
    version: int


class _File(_Header, _Strict):
    dtype: Literal["float32", "float64"]
    conjunction: str
    implication: str
    aggregation: str
    defuzzifier: str
    disjunction: str | None
    fallback: float | None
    train_weights: bool
    least_gap: float = LEAST_GAP  # Version 1 has none.
    inputs: _List[_Variable]
    outputs: _List[_Variable]
    rules: _List[str]
    evidence: _List[tuple[float, float] | None] = []


def _variable(variable: Variable) -> dict[str, Any]:
    terms = [
        {"name": name, "shape": type(term).__name__, "parameters": term.parameters}
        for name, term in variable.terms.items()
    ]
    return {**vars(variable), "terms": terms}


def dumps(system: System, dtype: str = "float32") -> str:
    """The text of a model file, with one variable or rule a line."""
    fields = {"format": FORMAT, "version": VERSION, "dtype": dtype, **vars(system)}
    lists: dict[str, Any] = {side: map(_variable, fields.pop(side)) for side in ("inputs", "outputs")}
    encode = json.JSONEncoder(ensure_ascii=False).encode
    lists["rules"] = map(str, fields.pop("rules"))
    if any(rule.evidence for rule in system.rules):
        lists["evidence"] = [rule.evidence for rule in system.rules]
    entries = [f" {encode(key)}: {encode(value)}" for key, value in fields.items()]
    for key, items in lists.items():
        entries.append(f" {encode(key)}: [\n" + ",\n".join(f"  {encode(item)}" for item in items) + "\n ]")
    return "{\n" + ",\n".join(entries) + "\n}\n"


def _validated[Model: _Header](model: type[Model], text: str) -> Model:
    try:
        file = model.model_validate_json(text)
    except ValidationError as error:
        if model is _File:
            _validated(_Header, text)  # another version may have other fields, and is refused as such
        first = error.errors(include_url=False, include_input=False)[0]
        place = ".".join(map(str, first["loc"]))
        raise FuzzyError(
            f"It is damaged, or not a torchfuzzy model ({place + ': ' if place else ''}{first['msg']})."
        ) from None
    if not 1 <= file.version <= VERSION:
        raise FuzzyError(
            f"It has format version {file.version}, and this torchfuzzy reads up to version {VERSION}. "
            "Upgrade torchfuzzy to open a newer file."
        )
    return file


def version(text: str) -> int:
    """The format version of a model file."""
    return _validated(_Header, text).version


def loads(text: str) -> tuple[System, str]:
    """The system in a model file, and the name of its dtype."""
    file = _validated(_File, text)
    settings = {key: value for key, value in file if key not in ("format", "version", "dtype", "evidence")}
    for side in ("inputs", "outputs"):
        settings[side] = [variable.build() for variable in settings[side]]
    system = System.build(**settings)
    if not file.evidence:
        return system, file.dtype
    if len(file.evidence) != len(system.rules):
        raise FuzzyError("It needs one entry of evidence for each rule, or none. Remove the evidence after editing.")
    pairs = zip(system.rules, file.evidence, strict=True)
    rules = tuple(replace(rule, evidence=Evidence(*own) if own else None) for rule, own in pairs)
    return replace(system, rules=rules), file.dtype
