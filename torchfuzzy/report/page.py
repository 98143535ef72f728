"""Gathers the figures and pictures, and fills the template, which escapes all text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from torchfuzzy.analysis.checking import looks_like_training
from torchfuzzy.analysis.holdout import MIN_ROWS_TO_SCORE
from torchfuzzy.analysis.model import rules_for
from torchfuzzy.analysis.scores import SCORE_NAMES, figure_text
from torchfuzzy.data import encoding
from torchfuzzy.data.wording import counted, listed
from torchfuzzy.nn import Mamdani
from torchfuzzy.plot.reading import multiplies
from torchfuzzy.report import drift, evidence, pictures, scoring
from torchfuzzy.report.mistakes import MAX_DRAWN, mistakes
from torchfuzzy.spec import Rule, Variable
from torchfuzzy.spec.rules import Clause, Condition

MAX_RULES = 50
MAX_INPUTS = 12

type Words = Iterator[tuple[str, str]]


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "missing"
    if not isinstance(value, float | np.floating):
        return str(value)
    return f"{value:,.0f}" if 1e4 <= abs(float(value)) < 1e15 else f"{value:.5g}"


def _input_cell(variable: Variable, value: Any) -> str:
    return encoding.value_text(variable, value) if variable.date_part == "trend" and pd.notna(value) else _cell(value)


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


def _scores(
    model: Mamdani, output: Variable, inputs: pd.DataFrame, target: pd.Series, trial: scoring.Trial, seed: int
) -> dict[str, Any]:
    """What the template needs of the scores."""
    answers = trial.answers
    return {
        "rows": len(answers.actual),
        "own": answers.score(),
        "constant": answers.constant_score(),
        "comparison": scoring.comparison(model, output, inputs, target, trial, seed),
        "seen": not trial.held_out and looks_like_training(model.system, output, answers),
        "mistakes": mistakes(output, answers) if output.is_categorical else None,
    }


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
    trial: scoring.Trial | None = None,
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
        seed: Seeds the baselines, and their split if there is no ``trial``.
        notes: Remarks on how the table was read.
        trial: How the model is scored. By default, on these rows, which it may have seen.
    """
    scores = None
    if target is not None:
        if trial is None and count >= MIN_ROWS_TO_SCORE:
            trial = scoring.trial_on(model, output, inputs, target, seed)
        if trial is not None:
            scores = _scores(model, output, inputs, target, trial, seed)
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
    terms = {name: pictures.terms(model, name, inputs) for name in shown if name not in labelled}
    if model.system.method(output).integrates and not output.is_categorical:
        terms[output.name] = pictures.terms(model, output.name, None)
    effects = pictures.effects(model, output, shown, inputs) if additive and shown else {}
    places = sorted(sorted(rules, key=lambda place: -support[place])[:MAX_RULES])
    checked = trial.split.test if trial and trial.held_out and trial.split else np.arange(len(inputs))
    checked_target = None if target is None else target.iloc[checked]
    checks = drift.rule_checks(model, output, inputs.iloc[checked], checked_target, sorted([*starts, *places]))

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
        "listed": listed,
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
        trial=trial,
        score_names=SCORE_NAMES,
        figure=figure_text,
        min_rows=MIN_ROWS_TO_SCORE,
        rules=rules,
        sentence=lambda place: _sentence((rules | starts)[place], labelled),
        listed=places,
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
        pictures=terms,
        coverage=evidence.coverage_shares(best),
        unanswered=int(predicted.isna().sum()),
        checks=checks,
        checked_rows=len(checked),
        drifts=drift.input_drifts(model, inputs.iloc[checked], list(uses), checks),
        max_classes=MAX_DRAWN,
        max_inputs=MAX_INPUTS,
        examples=evidence.examples(model, output, inputs, predicted, target),
    )
