"""Gathers the figures and pictures, and fills the template, which escapes all text."""

import base64
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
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


def _words(part: Clause | Condition, labelled: set[str]) -> Words:
    """Pieces of text, each with its role. A category keeps its spelling, and ``very_low`` reads as two words."""
    if isinstance(part, Condition):
        yield "name", part.variable
        yield "", " ".join((" is", *["not"] * part.negated, *part.hedges, ""))
        yield "term", part.term if part.variable in labelled else part.term.replace("_", " ")
        return
    for place, inner in enumerate(part.parts):
        nested = isinstance(inner, Clause)
        yield "", f" {part.connective} " * bool(place) + "(" * nested
        yield from _words(inner, labelled)
        yield "", ")" * nested


def _sentence(rule: Rule, labelled: set[str]) -> Words:
    if rule.conditions:
        yield "", "If "
        yield from _words(rule.premise, labelled)
    yield "", ", then " if rule.conditions else "Otherwise, "
    yield from _words(Clause("and", rule.conclusions), labelled)


def _picture(model: Mamdani, name: str, data: pd.DataFrame | None) -> str:
    """A variable's terms as the address of an image. In an ``img`` element, an SVG can neither run nor fetch."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser supplies the fonts
        figure = Figure((4.6, 2.7), layout="constrained")
        text = io.StringIO()
        plot.terms(model, name, data=data, ax=figure.subplots()).set_ylabel("Match")
        figure.savefig(text, format="svg", bbox_inches="tight", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(_NOT_XML.sub(" ", text.getvalue()).encode()).decode()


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
        inputs: A column for each input.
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
    rules = dict(compress(enumerate(model.rules), rules_for(model.system, output)))
    variables = {variable.name: variable for variable in model.inputs}
    labelled = {variable.name for variable in (*model.inputs, *model.outputs) if variable.is_categorical}
    support, best = evidence.support_and_coverage(model, output, inputs)
    predicted = model.predict(inputs)[output.name]
    uses = Counter(name for rule in rules.values() for name in dict.fromkeys(c.variable for c in rule.conditions))
    shown = [name for name, _ in uses.most_common(MAX_INPUTS)]
    pictures = {name: _picture(model, name, inputs) for name in shown if name not in labelled}
    if model.system.method(output).integrates and not output.is_categorical:
        pictures[output.name] = _picture(model, output.name, None)
    gaps = {
        name: (encoding.out_of_range(inputs[name], variables[name]).mean(), inputs[name].isna().mean()) for name in uses
    }
    scores = None if target is None else score(model, output, inputs, target, seed, learned_here=model_name is None)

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
        sentence=lambda place: _sentence(rules[place], labelled),
        listed=sorted(sorted(rules, key=lambda place: -support[place])[:MAX_RULES]),
        weighted=any(rule.weight != 1 for rule in rules.values()),
        has_otherwise=any(not rule.conditions for rule in rules.values()),
        support=support,
        variables=variables,
        uses=uses,
        shown=shown,
        pictures=pictures,
        coverage=evidence.coverage_shares(best),
        unanswered=int(predicted.isna().sum()),
        gaps=sorted(((name, *gap) for name, gap in gaps.items() if any(gap)), key=lambda gap: -gap[1] - gap[2]),
        max_inputs=MAX_INPUTS,
        examples=evidence.examples(model, output, inputs, predicted, target),
    )
