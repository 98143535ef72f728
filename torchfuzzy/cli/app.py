"""The commands' arguments. Each command imports its work when it runs, so that ``--help`` is quick."""

import atexit
import gc
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

import torchfuzzy as fz
from torchfuzzy.cli.learner_options import LearnerOptions
from torchfuzzy.cli.methods import DEFAULT_METHOD, METHODS, TASKS, check_options
from torchfuzzy.cli.options import (
    AsJson,
    Data,
    Dialect,
    Keep,
    Model,
    NoFallback,
    NoFill,
    Resolution,
    Seed,
    Table,
    reads_table,
)
from torchfuzzy.cli.outputs import check_output, check_text_output, writer_options
from torchfuzzy.cli.stopping import stopped_by_signals
from torchfuzzy.cli.terminal import say
from torchfuzzy.data.settings import ReadSettings
from torchfuzzy.data.wording import TableWarning
from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.files import READ_SUFFIXES

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_TUNERS = ("auto", "gradient", "annealing", "both")
_LOSSES = ("auto", "squared_error", "poisson", "gamma", "quantile")
_METHODS = "; ".join(f"{name}: {method.summary}" for name, method in METHODS.items())


def _version(asked: bool) -> None:
    if asked:
        say(f"torchfuzzy {fz.__version__}")
        raise typer.Exit


def _refuse(reason: str, **flags: object) -> None:
    for name, value in flags.items():
        if value is not None:
            raise FuzzyError(f"--{name.replace('_', '-')} {reason}.")


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Learn readable fuzzy rules from a table, and predict with them."""


@app.command()
@reads_table
def fit(
    data: Data,
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column to predict.")],
    out: Annotated[Path, typer.Option(metavar="MODEL.json", help="Where to save it: .json, or an export.")],
    method: Annotated[str | None, typer.Option(metavar="|".join(METHODS), help=f"{_METHODS}.")] = None,
    task: Annotated[str | None, typer.Option(metavar="|".join(TASKS), help="By default, told from the target.")] = None,
    max_rules: Annotated[int | None, typer.Option(min=1, metavar="N", help="The most rules (auto: 20+).")] = None,
    max_conditions: Annotated[int | None, typer.Option(min=1, metavar="N", help="The most per rule (auto: 3).")] = None,
    loss: Annotated[str | None, typer.Option(metavar="NAME", help=f"One of {', '.join(_LOSSES)}.")] = None,
    quantile: Annotated[float | None, typer.Option(metavar="SHARE", help="Predict this quantile, such as 0.9.")] = None,
    class_weight: Annotated[
        list[str] | None, typer.Option(metavar="balanced|CLASS=N", help="How much a class counts. Repeatable.")
    ] = None,
    increasing: Annotated[list[str] | None, typer.Option(metavar="A,B", help="These never lower the result.")] = None,
    decreasing: Annotated[list[str] | None, typer.Option(metavar="A,B", help="These never raise the result.")] = None,
    ordered: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=A,B", help="A column's categories, lowest first. Repeatable.")
    ] = None,
    refit: Annotated[bool, typer.Option("--refit", help="Solve ssf's conclusions by least squares.")] = False,
    seed: Seed = 0,
    columns: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Use only these inputs.")] = None,
    drop: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Leave these columns out.")] = None,
    categorical: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Read these as categories.")] = None,
    source: Annotated[Path | None, typer.Option("--from", metavar="MODEL", help="Tune this system instead.")] = None,
    tune: Annotated[str | None, typer.Option(metavar="|".join(_TUNERS), help="How to tune it (auto).")] = None,
    freeze: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Keep VARIABLE or VARIABLE.TERM. Repeatable.")
    ] = None,
    freeze_rule: Annotated[list[int] | None, typer.Option(metavar="N", help="Keep rule N, from 1. Repeatable.")] = None,
    no_fill: NoFill = False,
    no_fallback: NoFallback = False,
    dialect: Dialect = None,
    resolution: Resolution = None,
    table: Table = None,
    keep: Keep = None,
    as_json: AsJson = False,
    *,
    settings: ReadSettings,
) -> None:
    """Learn or tune rules, print them with a held-out score, and save them."""
    check_output(out, data, *([source] if source else []))
    options = writer_options(
        out, no_fill=no_fill, no_fallback=no_fallback, dialect=dialect, resolution=resolution, table=table, keep=keep
    )
    learner = LearnerOptions(
        max_rules, max_conditions, loss, quantile, class_weight, increasing, decreasing, ordered, refit or None
    )
    if source is not None:
        _refuse("does not go with --from", method=method, task=task, **learner.given())
        _refuse("does not go with --from", columns=columns, drop=drop, categorical=categorical)
        check_choice("way to tune", tune or _TUNERS[0], _TUNERS)

        from torchfuzzy.cli.commands import tune as tuning

        plan = tuning.Plan(tune or _TUNERS[0], freeze or (), freeze_rule or (), seed)
        tuning.run(source, data, target, plan, settings, out, options, as_json=as_json)
        return
    _refuse("needs --from, the system to tune", tune=tune, freeze=freeze, freeze_rule=freeze_rule)
    method = DEFAULT_METHOD if method is None else method
    check_options(method, task, learner.given(), bool(categorical))
    if loss is not None:
        check_choice("loss", loss, _LOSSES)
    if out.suffix.lower() in (".fis", ".fll", ".fcl"):
        options["fill"] = False  # the learner chose the fills unasked, and the notes list them
        if method == "rough" and not no_fallback:
            raise FuzzyError(f"{out} cannot hold the fallback of --method rough. Give --no-fallback, or save as .json.")

    from torchfuzzy.cli.commands.fit import run
    from torchfuzzy.cli.scores import file_dates
    from torchfuzzy.data.training import load

    chosen = METHODS[method]
    training = load(
        data,
        target,
        columns or (),
        drop or (),
        settings,
        tasks=chosen.tasks,
        text_inputs=chosen.text_inputs,
        task=learner.task(task),
        categorical=[*(categorical or ()), *learner.orders()],
    )
    dates = file_dates(data, [target], settings, training.rows_left_out) if columns or drop else None
    run(training, method, learner, seed, out, options, as_json=as_json, dates=dates)


@app.command()
@reads_table
def predict(
    model: Model,
    data: Data,
    out: Annotated[Path, typer.Option(metavar="TABLE.csv", help="Where to write the rows and predictions.")],
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Add a column for each class.")] = False,
    as_json: AsJson = False,
    *,
    settings: ReadSettings,
) -> None:
    """Copy a table, with the prediction as its last column."""
    check_output(out, model, data)
    check_text_output(out)

    from torchfuzzy.cli.commands.predict import run

    run(model, data, out, settings, probabilities=probabilities, as_json=as_json)


@app.command()
@reads_table
def score(
    model: Model,
    data: Data,
    target: Annotated[str | None, typer.Option(metavar="COLUMN", help="The true values (the model's output).")] = None,
    as_json: AsJson = False,
    *,
    settings: ReadSettings,
) -> None:
    """Print a saved model's own scores on a table, beside those of a constant guess."""
    from torchfuzzy.cli.commands.score import run

    run(model, data, target, settings, as_json=as_json)


@app.command()
@reads_table
def explain(
    model: Model,
    data: Data,
    row: Annotated[
        list[int] | None, typer.Option(min=1, metavar="N", help="A row, as a spreadsheet numbers it. Repeatable.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="TABLE.csv", help="Write all rows, a column per rule.")] = None,
    output: Annotated[str | None, typer.Option(metavar="NAME", help="Which output, if there are several.")] = None,
    as_json: AsJson = False,
    *,
    settings: ReadSettings,
) -> None:
    """Show each rule's part in each prediction, for the first few rows or those asked for."""
    if out is not None:
        check_output(out, model, data)
        check_text_output(out)

    from torchfuzzy.cli.commands.explain import run

    run(model, data, row or (), out, output, settings, as_json=as_json)


@app.command()
@reads_table
def report(
    files: Annotated[list[Path], typer.Argument(metavar="[MODEL] DATA", help="A model and a table, or a table alone.")],
    out: Annotated[Path, typer.Option(metavar="REPORT.html", help="Where to write the page.")],
    target: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column to predict.")] = None,
    seed: Seed = 0,
    *,
    settings: ReadSettings,
) -> None:
    """Write one HTML page on a model's rules and scores. With no model, learn one from the table."""
    *models, data = files
    if len(models) > 1:
        raise FuzzyError(f"report takes a model and a table, or a table alone, not {len(files)} files.")
    if data.suffix.lower() in READ_SUFFIXES:
        raise FuzzyError(f"{data} is a model. Give a table after it: report MODEL DATA --out {out}")
    check_output(out, *files)
    if out.suffix.lower() not in (".html", ".htm"):
        raise FuzzyError(f"--out {out}: the report is a web page, so end the name with .html.")

    from torchfuzzy.cli.commands.report import run

    run(models[0] if models else None, data, out, target, seed, settings)


@app.command()
def show(model: Model, as_json: AsJson = False) -> None:
    """Print a model's terms and rules, and any gaps or conflicts."""
    from torchfuzzy.cli.commands.show import run

    run(model, as_json=as_json)


@app.command()
def convert(
    model: Model,
    out: Annotated[Path, typer.Argument(help="The file to write. Its suffix picks the format.")],
    exact: Annotated[bool, typer.Option("--exact", help="Integrate exactly, not on the home tool's samples.")] = False,
    no_fill: NoFill = False,
    no_fallback: NoFallback = False,
    dialect: Dialect = None,
    resolution: Resolution = None,
    table: Table = None,
    keep: Keep = None,
) -> None:
    """Write a model in another format: .json, .fis, .fll, .fcl, .c, .sql or .onnx."""
    check_output(out, model)
    options = writer_options(
        out, no_fill=no_fill, no_fallback=no_fallback, dialect=dialect, resolution=resolution, table=table, keep=keep
    )

    from torchfuzzy.cli.commands.convert import run

    run(model, out, options, exact=exact)


def _skip_last_collection() -> None:
    """Triton, which torch's optimisers and exporters load, would report each object that is left as a leak."""
    if "triton" not in sys.modules:
        gc.freeze()


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line and exit. Bad input gives a short message and status 1, bad usage status 2."""
    if arguments is None:
        # The libraries load a million lasting objects, which the collector would walk again and again.
        gc.set_threshold(200_000)
        atexit.register(_skip_last_collection)
    try:
        # The commands count these cases, and report them as notes.
        with stopped_by_signals(), warnings.catch_warnings(action="ignore", category=TableWarning):
            app(args=arguments, prog_name="torchfuzzy")
    except (FuzzyError, OSError) as error:
        cause = str(error)
        if isinstance(error, OSError) and error.filename:
            cause = f"{error.filename}: {error.strerror}."
        say(f"Error: {cause}", aside=True)
        sys.exit(1)
