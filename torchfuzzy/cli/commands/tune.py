"""``torchfuzzy fit --from``: tune an existing system on a table."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import torchfuzzy as fz
from torchfuzzy.analysis.holdout import MIN_ROWS_TO_SCORE, split_table
from torchfuzzy.analysis.scores import output_scores
from torchfuzzy.cli.commands.convert import save
from torchfuzzy.cli.commands.show import summary
from torchfuzzy.cli.outputs import writing
from torchfuzzy.cli.scores import NO_SCORE, file_dates, scope_text, score_text, two_fits
from torchfuzzy.cli.terminal import note, progress_bar, say
from torchfuzzy.data.encoding import needed_columns
from torchfuzzy.data.settings import ReadSettings
from torchfuzzy.data.tuning import read_tuning_data
from torchfuzzy.data.wording import counted, listed
from torchfuzzy.errors import FuzzyError, suggest
from torchfuzzy.learn import tune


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
    x, y, left_out, notes = read_tuning_data(model.system, data, target, settings)
    for text in notes:
        note(text)
    places = [place - 1 for place in plan.freeze_rules]
    fit = partial(tune, method=plan.method, freeze=freeze, freeze_rules=places, seed=plan.seed)
    score: dict[str, Any] | None = None
    with progress_bar("Tuning") as report:
        first, second = two_fits(report)
        fit(model, x, y, progress=first)
        if len(x) >= MIN_ROWS_TO_SCORE:
            targets = target.split(",") if len(model.outputs) > 1 else [target]
            dates = file_dates(data, [*needed_columns(model.system), *targets], settings, left_out)
            train, test, latest_by = split_table(dates, pd.Series(y[:, 0].numpy()), False, plan.seed)
            trial = fz.load(source)
            before = output_scores(trial, x[test], y[test])
            fit(trial, x[train], y[train], progress=second)
            after = output_scores(trial, x[test], y[test])
            score = {"rows": len(test), "latest_by": latest_by, "before": before, "after": after}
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
        lines[-1] += f" ({scope_text(score, 'tuning')})"
    say("\n".join([*lines, f"Saved {counted(len(model.rules), 'rule')}, tuned on all {len(x):,} rows, to {out}"]))
