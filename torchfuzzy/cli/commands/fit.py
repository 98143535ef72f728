"""``torchfuzzy fit``: score a method on held-out rows, then fit it on all rows and save the model."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from torchfuzzy import estimators
from torchfuzzy.analysis.holdout import MIN_ROWS_TO_SCORE, held_out_score, split_table
from torchfuzzy.cli.commands.convert import save
from torchfuzzy.cli.commands.learner_arguments import estimator_arguments, with_orders
from torchfuzzy.cli.commands.show import summary
from torchfuzzy.cli.learner_options import LearnerOptions
from torchfuzzy.cli.methods import METHODS
from torchfuzzy.cli.scores import NO_SCORE, scope_text, score_text, two_fits
from torchfuzzy.cli.terminal import note, progress_bar, say
from torchfuzzy.data.training import TrainingData
from torchfuzzy.data.wording import counted, listed
from torchfuzzy.errors import FuzzyError
from torchfuzzy.limits import MAX_GRID_INPUTS


def _roles(data: TrainingData, ignored: list[str]) -> dict[str, list[str]]:
    """The inputs that were read as numbers, as categories and, if there are any, as dates."""
    used = data.inputs.drop(columns=ignored)
    numbers = list(used.select_dtypes("number"))
    dates = list(used.select_dtypes("datetime"))
    roles = {"numbers": list(map(str, numbers)), "categories": list(used.columns.drop([*numbers, *dates]))}
    return roles | ({"dates": list(map(str, dates))} if dates else {})


def _account(data: TrainingData, roles: dict[str, list[str]], left_out: dict[str, str]) -> list[str]:
    """Which task, columns and rows the fit used."""
    labels = {name: f"{name} (in {unit})" for name, unit in data.units.items()}
    target = str(data.target.name)
    lines = [
        f"Target: {labels.get(target, target)}, from {counted(len(data.target), 'row')}",
        *(
            f"Inputs as {role}: {', '.join(labels.get(name, name) for name in names)}"
            for role, names in roles.items()
            if names
        ),
    ]
    if data.classes:
        counts = data.target.value_counts().sort_index()
        lines.insert(1, f"Classes: {listed([f'{name} ({count:,})' for name, count in counts.items()])}")
    if data.reason:
        other = "regression" if data.classes else "classification"
        lines.insert(0, f"Task: {data.task}, since {data.reason}. To override, give --task {other}")
    if data.dates:
        lines.append(f"Dates as decimal years, so that 2011.5 is 2 July 2011: {listed(data.dates)}")
    if gaps := [f"{name} ({count:,})" for name, count in data.inputs.isna().sum().items() if count]:
        lines.append(f"Missing cells: {listed(gaps)}")
    if columns := [f"{name} ({reason})" for name, reason in left_out.items()]:
        lines.append(f"Columns left out: {listed(columns)}")
    if data.rows_left_out:
        lines.append(f"Rows left out for an empty target: {listed(data.rows_left_out)}")
    return lines


def _score_line(score: dict[str, Any]) -> str:
    text = score_text(score)
    scope = scope_text(score, "a fit")
    if "accuracy" not in score:
        return f"Held-out score: {text} ({scope})"
    return (
        f"Held-out score: {text}, against {score['commonest_share']:.1%} for the commonest class ({scope})\n"
        f"A constant guess on the same rows: {score_text(score['constant'])}"
    )


def run(
    data: TrainingData,
    method: str,
    asked: LearnerOptions,
    seed: int,
    out: Path,
    options: Mapping[str, Any],
    *,
    as_json: bool,
    dates: pd.DataFrame | None = None,
) -> None:
    """Fit, save to ``out``, and print the model with its score. ``dates`` may order the rows, unused."""
    chosen = METHODS[method]
    data = with_orders(data, asked.orders())
    arguments = estimator_arguments(asked, data)
    learner = partial(getattr(estimators, str(chosen.classifier if data.classes else chosen.regressor)), **arguments)
    for text in data.notes():
        note(text)
    with progress_bar("Fitting") as report:
        first, second = two_fits(report)
        try:
            fitted = learner(random_state=seed).fit(data.inputs, data.target, progress=first)
        except FuzzyError as error:
            if not chosen.grid or data.inputs.shape[1] <= MAX_GRID_INPUTS:
                raise
            raise FuzzyError(
                f"{error}\nUse --method auto, which takes any number, or choose inputs with --columns or --drop."
            ) from None
        score = None
        no_score = NO_SCORE
        if len(data.target) >= MIN_ROWS_TO_SCORE:
            table = pd.concat([data.inputs, dates], axis=1)
            rows = split_table(table, data.target, data.classes, seed, data.dates)
            trial = learner(random_state=seed)
            try:
                score = held_out_score(trial, data.inputs, data.target, data.classes, rows, progress=second)
            except FuzzyError as error:  # the earlier rows may lack a class, which is no reason to lose the model
                no_score = f"No held-out score, since the fit without the held-out rows failed: {error}"
    save(fitted.model_, out, options)
    ignored = list(getattr(fitted, "ignored_", ()))
    roles = _roles(data, ignored)
    left_out = data.left_out(ignored)
    if as_json:
        if score is None:
            note(no_score)
        result = {
            "method": method,
            "task": data.task,
            "seed": seed,
            "out": str(out),
            "rows": len(data.target),
            "rows_left_out": data.rows_left_out,
            "columns_left_out": left_out,
            "read_as": roles,
            "dates": [*roles.get("dates", ()), *data.dates],
            "held_out": score,
        }
        say(json.dumps(result | summary(fitted.model_), indent=2))
    else:
        count = sum(not rule.is_start for rule in fitted.model_.rules)
        saved = f"Saved {counted(count, 'rule')}, fitted on all rows, to {out}"
        scored = no_score if score is None else _score_line(score)
        say("\n".join([str(fitted.model_), "", *_account(data, roles, left_out), scored, saved]))
