"""``torchfuzzy fit --from``: tune an existing system on a table."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

import torchfuzzy as fz
from torchfuzzy.cli.converting import save
from torchfuzzy.cli.inputs import InputReader
from torchfuzzy.cli.outputs import writing
from torchfuzzy.cli.scores import NO_SCORE, number_score, score_text, two_fits
from torchfuzzy.cli.settings import ReadSettings
from torchfuzzy.cli.showing import summary
from torchfuzzy.cli.tables import NumberReader, Table, find_column, name_key, refuse_totals
from torchfuzzy.cli.terminal import counted, listed, note, progress_bar, say
from torchfuzzy.errors import FuzzyError, suggest
from torchfuzzy.estimators.holdout import MIN_ROWS_TO_SCORE, split
from torchfuzzy.learn import tune
from torchfuzzy.learn.edit.annealing import Progress
from torchfuzzy.nn.tables import encode


@dataclass(frozen=True)
class Plan:
    """How to tune. ``freeze`` holds ``VARIABLE`` or ``VARIABLE.TERM``, and ``freeze_rules`` counts from 1."""

    method: str
    freeze: Sequence[str]
    freeze_rules: Sequence[int]
    seed: int


def _frozen(model: fz.Mamdani, names: Sequence[str]) -> list[str | tuple[str, str]]:
    variables = (*model.inputs, *model.outputs)
    known: dict[str, str | tuple[str, str]] = {f"{v.name}.{t}": (v.name, t) for v in variables for t in v.terms}
    known |= {variable.name: variable.name for variable in variables}
    for name in names:
        if name not in known:
            raise FuzzyError(
                f"--freeze takes VARIABLE or VARIABLE.TERM, and there is no {name!r}.{suggest(name, known)}"
            )
    return [known[name] for name in names]


def _targets(model: fz.Mamdani, target: str) -> list[str]:
    """The column of each output. A lone output takes ``target`` whatever its own name is."""
    for output in model.outputs:
        if output.is_categorical:
            raise FuzzyError(f"--from tunes outputs that are numbers, and {output.name!r} holds classes.")
    names = list(model.output_names)
    if len(names) == 1:
        return [target]
    if sorted(map(name_key, target.split(","))) != sorted(map(name_key, names)):
        raise FuzzyError(f"The system has {len(names)} outputs. Name them all: --target {','.join(names)!r}.")
    return names


def _read(
    model: fz.Mamdani, data: Path, target: str, settings: ReadSettings
) -> tuple[torch.Tensor, torch.Tensor, list[int]]:
    """Inputs, targets, and the rows that were left out for a missing cell."""
    targets = _targets(model, target)
    table = Table(data, [*model.input_names, *targets], settings)
    rows, reader = table.read(), InputReader(model.inputs, table)
    columns = {name: find_column(name, table.names) for name in targets}
    for name, at in columns.items():
        if at in reader.columns.values():
            raise FuzzyError(f"{name!r} is an input of the system, so it cannot be the target.")
    frame = reader.read(rows)
    x = encode(model.inputs, frame)
    truth = NumberReader(table, columns).read(rows)[targets]
    refuse_totals(rows, truth)
    y = torch.tensor(truth.to_numpy(np.float64))
    for text in reader.notes(len(x)):
        note(text)
    needed = [variable.default is None for variable in model.inputs]
    whole = ~(x[:, needed].isnan().any(1) | y.isnan().any(1))
    if whole.sum() < 2:
        raise FuzzyError(f"{data} has {counted(int(whole.sum()), 'complete row')}. Tuning needs at least 2.")
    return x[whole], y[whole], frame.index[~whole.numpy()].tolist()


def _score(model: fz.Mamdani, x: torch.Tensor, y: torch.Tensor) -> dict[str, dict[str, Any]]:
    """For each output, R² and RMSE over the rows that it answers."""
    with torch.no_grad():
        answers = model(x).numpy()
    scores = {}
    for name, predicted, actual in zip(model.output_names, answers.T, y.numpy().T, strict=True):
        answered = np.isfinite(predicted)
        scores[name] = number_score(actual[answered], predicted[answered]) | {"unanswered": int((~answered).sum())}
    return scores


def _score_line(when: str, scores: Mapping[str, Mapping[str, Any]]) -> str:
    parts = []
    for name, score in scores.items():
        gaps = f", no answer for {counted(score['unanswered'], 'row')}" if score["unanswered"] else ""
        parts.append(f"{f'{name}: ' * (len(scores) > 1)}{score_text(score)}{gaps}")
    return f"Held-out score {when}: {'; '.join(parts)}"


def run(
    source: Path,
    data: Path,
    target: str,
    plan: Plan,
    settings: ReadSettings,
    out: Path,
    options: Mapping[str, Any],
    *,
    as_json: bool,
) -> None:
    """Score the system on held-out rows before and after tuning, then tune it on all rows and save it."""
    model = fz.load(source)
    freeze = _frozen(model, plan.freeze)
    for place in plan.freeze_rules:
        if not 1 <= place <= len(model.rules):
            raise FuzzyError(f"--freeze-rule {place}: the rules are numbered from 1 to {len(model.rules)}.")
    # A trial save, since a refusal should come before the work.
    with writing(out), tempfile.TemporaryDirectory(prefix=".", dir=out.resolve().parent) as folder:
        fz.save(model, Path(folder, out.name), **options)
    x, y, left_out = _read(model, data, target, settings)

    def fit(system: fz.Mamdani, rows: np.ndarray, progress: Progress) -> None:
        places = [place - 1 for place in plan.freeze_rules]
        tune(
            system, x[rows], y[rows], plan.method, freeze=freeze, freeze_rules=places, seed=plan.seed, progress=progress
        )

    score: dict[str, Any] | None = None
    with progress_bar("Tuning") as report:
        first, second = two_fits(report)
        fit(model, np.arange(len(x)), first)
        if len(x) >= MIN_ROWS_TO_SCORE:
            train, test = split(pd.Series(y[:, 0].numpy()), False, plan.seed)
            trial = fz.load(source)
            before = _score(trial, x[test], y[test])
            fit(trial, train, second)
            score = {"rows": len(test), "before": before, "after": _score(trial, x[test], y[test])}
    save(model, out, options)
    if as_json:
        result = {"tune": plan.method, "seed": plan.seed, "out": str(out), "rows": len(x), "rows_left_out": left_out}
        say(json.dumps(result | {"held_out": score} | summary(model), indent=2))
        return
    lines = [str(model), "", *([f"Rows left out for a missing cell: {listed(left_out)}"] if left_out else [])]
    if score is None:
        lines.append(NO_SCORE)
    else:
        lines += [_score_line(when, score[when]) for when in ("before", "after")]
        lines[-1] += f" (on {counted(score['rows'], 'row')}, from tuning on the other 80%)"
    say("\n".join([*lines, f"Saved {counted(len(model.rules), 'rule')}, tuned on all {len(x):,} rows, to {out}"]))
