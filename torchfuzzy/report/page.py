"""Gathers the figures and pictures, and fills the template, which escapes all text."""

import base64
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import compress
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from torchfuzzy import plot
from torchfuzzy.analysis.holdout import MIN_ROWS_TO_SCORE
from torchfuzzy.analysis.model import rules_for
from torchfuzzy.data import encoding
from torchfuzzy.data.wording import counted
from torchfuzzy.nn import Mamdani
from torchfuzzy.plot.reading import multiplies
from torchfuzzy.report import evidence
from torchfuzzy.report.scoring import score
from torchfuzzy.spec import Rule, Variable
from torchfuzzy.spec.rules import Clause, Condition

MAX_ROWS = 20_000
MAX_RULES = 50
MAX_INPUTS = 12

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "torchfuzzy", "text.parse_math": False, "text.usetex": False}

type Words = Iterator[tuple[str, str]]


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "missing"
    if not isinstance(value, float | np.floating):
        return str(value)
    return f"{value:,.0f}" if 1e4 <= abs(float(value)) < 1e15 else f"{value:.5g}"


def _input_cell(variable: Variable, value: Any) -> str:
    return encoding.value_text(variable, value) if variable.date_part == "trend" and pd.notna(value) else _cell(value)


def _outside(variable: Variable, column: pd.Series, additive: bool) -> float:
    """The share of cells that the model does not know. An additive model's outer terms hold beyond their peaks."""
    return 0.0 if additive and not variable.is_categorical else float(encoding.out_of_range(column, variable).mean())


def _words(part: Clause | Condition, labelled: set[str]) -> Words:
    """Pieces of text, each with its role. A category keeps its spelling, and ``very_low`` reads as two words."""
    if isinstance(part, Condition):
        yield "name", part.variable
        yield "", " ".join((" is", *["not"] * part.negated, *part.hedges, *[part.relation] * bool(part.relation), ""))
        terms = ", ".join((part.term, *part.others))
        yield "term", terms if part.variable in labelled else terms.replace("_", " ")
        return
    for place, inner in enumerate(part.parts):
        nested = isinstance(inner, Clause)
        yield "", f" {part.connective} " * bool(place) + "(" * nested
        yield from _words(inner, labelled)
        yield "", ")" * nested


def _sentence(rule: Rule, labelled: set[str]) -> Words:
    if rule.is_start:
        yield "", rule.text(is_printed=True)
        return
    if rule.conditions:
        yield "", "If "
        yield from _words(rule.premise, labelled)
    yield "", ", then " if rule.conditions else "Otherwise, "
    if rule.conclusions[0].relation:
        yield "name", rule.conclusion_text(is_printed=True, names_output=len(rule.conclusions) > 1)
    else:
        yield from _words(Clause("and", rule.conclusions), labelled)


@contextmanager
def _drawing() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser supplies the fonts
        yield


def _address(figure: Figure) -> str:
    """A figure as the address of an image. In an ``img`` element, an SVG can neither run nor fetch."""
    text = io.StringIO()
    figure.savefig(text, format="svg", bbox_inches="tight", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(_NOT_XML.sub(" ", text.getvalue()).encode()).decode()


@_drawing()
def _picture(model: Mamdani, name: str, data: pd.DataFrame | None) -> str:
    """A variable's terms."""
    figure = Figure((4.6, 2.7), layout="constrained")
    plot.terms(model, name, data=data, ax=figure.subplots()).set_ylabel("Match")
    return _address(figure)


@_drawing()
def _effect_pictures(model: Mamdani, output: Variable, names: list[str], data: pd.DataFrame) -> dict[str, str]:
    """Each input's effect, on one scale."""
    many = {variable.name for variable in model.inputs if len(variable.terms) > 5}
    figures = {name: Figure((4.6, 4 if name in many else 3), layout="constrained") for name in names}
    axes = [figure.subplots() for figure in figures.values()]
    plot.effects(model, data if len(data) else None, axes, inputs=names, output=output.name)
    return {name: _address(figure) for name, figure in figures.items()}


def render(
    model: Mamdani,
    output: Variable,
    inputs: pd.DataFrame,
    target: pd.Series | None,
    count: int,
    *,
    source: str,
    model_name: str | None,
    seed: int = 0,
    notes: Sequence[str] = (),
) -> str:
    """The page for one of the model's outputs.

    Args:
        model: Any model.
        output: The output to score and explain.
        inputs: The table's columns, or a column for each input.
        target: The true values in the same order, if they are known.
        count: The rows of the whole table, of which ``inputs`` may be a random sample.
        source: The table's name.
        model_name: The model's file, or ``None`` if the default learner has just fitted it on this table.
        seed: Chooses the sample and the held-out rows.
        notes: Remarks on how the table was read.
    """
    if len(inputs) > MAX_ROWS:
        sample = np.sort(np.random.default_rng(seed).choice(len(inputs), MAX_ROWS, replace=False))
        inputs = inputs.iloc[sample]
        target = None if target is None else target.iloc[sample]
    scores = None if target is None else score(model, output, inputs, target, seed, learned_here=model_name is None)
    columns = inputs.shape[1] if model_name is None else len(set(map(encoding.column_name, model.inputs)))
    inputs = encoding.read(model.runtime.system, inputs)
    rules = dict(compress(enumerate(model.rules), rules_for(model.system, output)))
    variables = {variable.name: variable for variable in model.inputs}
    labelled = {variable.name for variable in (*model.inputs, *model.outputs) if variable.is_categorical}
    support, best = evidence.support_and_coverage(model, output, inputs)
    predicted = model.predict(inputs)[output.name]
    additive = model.system.is_additive
    starts = {place: rules.pop(place) for place in list(rules) if rules[place].is_start}
    read = model.system.inputs_read()
    uses = Counter(name for place in rules for name in read[place])
    shown = [name for name, _ in uses.most_common(MAX_INPUTS)]
    pictures = {name: _picture(model, name, inputs) for name in shown if name not in labelled}
    if model.system.method(output).integrates and not output.is_categorical:
        pictures[output.name] = _picture(model, output.name, None)
    effects = _effect_pictures(model, output, shown, inputs) if additive and shown else {}
    gaps = {name: (_outside(variables[name], inputs[name], additive), inputs[name].isna().mean()) for name in uses}

    environment = Environment(
        loader=PackageLoader("torchfuzzy.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "cell": _cell,
        "percent": lambda share: "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}",
        "counted": counted,
    }
    return environment.get_template("page.html.jinja").render(
        output=output,
        classes=output.is_categorical,
        defuzzifier=model.system.method(output).defuzzifier,
        source=source,
        model_name=model_name,
        seed=seed,
        notes=notes,
        count=count,
        inputs=inputs,
        target=target,
        scores=scores,
        min_rows=MIN_ROWS_TO_SCORE,
        rules=rules,
        sentence=lambda place: _sentence((rules | starts)[place], labelled),
        listed=sorted(sorted(rules, key=lambda place: -support[place])[:MAX_RULES]),
        weighted=any(rule.weight != 1 and rule.conclusions[0].relation != "odds" for rule in rules.values()),
        additive=additive,
        multiplies=multiplies(output),
        starts=starts,
        even_classes=[name for name in output.terms if all(r.conclusions[0].term != name for r in starts.values())],
        has_evidence=any(rule.evidence for rule in rules.values()),
        effects=effects,
        has_otherwise=any(not rule.conditions for rule in rules.values()),
        support=support,
        variables=variables,
        uses=uses,
        columns=columns,
        used_columns=len({encoding.column_name(variables[name]) for name in uses}),
        input_cell=lambda name, place: _input_cell(variables[name], inputs[name].iloc[place]),
        shown=shown,
        pictures=pictures,
        coverage=evidence.coverage_shares(best),
        unanswered=int(predicted.isna().sum()),
        gaps=sorted(((name, *gap) for name, gap in gaps.items() if any(gap)), key=lambda gap: -gap[1] - gap[2]),
        max_inputs=MAX_INPUTS,
        examples=evidence.examples(model, output, inputs, predicted, target),
    )
