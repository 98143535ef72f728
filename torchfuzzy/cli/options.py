"""The arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from torchfuzzy.data.settings import ReadSettings

Data = Annotated[Path, typer.Argument(help="A table with a header row: CSV, TSV, xlsx or Parquet.")]
Model = Annotated[Path, typer.Argument(help="A model file: .json, .fis, .fll or .fcl.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
NoFill = Annotated[bool, typer.Option("--no-fill", help="Export without the values that fill missing inputs.")]
NoFallback = Annotated[bool, typer.Option("--no-fallback", help="Export without the fallback to the nearest rule.")]
Dialect = Annotated[
    str | None,
    typer.Option(metavar="TOOL", help="matlab, octave or fuzzylite for .fis; sqlite, duckdb or postgres for .sql."),
]
Table = Annotated[str | None, typer.Option(metavar="NAME", help="The table that a .sql file reads (cases).")]
Keep = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="A .sql file selects only these. Repeatable.")]
Resolution = Annotated[int | None, typer.Option(min=2, metavar="N", help="Samples of an exact output in .fll (2000).")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Seeds split and learner.")]

_TABLE_OPTIONS = {
    "encoding": Annotated[str | None, typer.Option(metavar="NAME", help="The table's encoding, such as cp1251.")],
    "separator": Annotated[str | None, typer.Option(metavar="CHAR", help="What separates columns: ';', tab, ...")],
    "decimal": Annotated[str | None, typer.Option(metavar="point|comma", help="The table's decimal mark.")],
    "header_row": Annotated[int | None, typer.Option(min=1, metavar="N", help="The row with the column names.")],
    "missing": Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="Another mark for a missing cell. Repeatable.")
    ],
    "sheet": Annotated[str | None, typer.Option(metavar="NAME|N", help="The workbook's sheet, by name or from 1.")],
    "dates": Annotated[str | None, typer.Option(metavar="dmy|mdy", help="Whether a date's day or month comes first.")],
}


def reads_table(command: Callable[..., None]) -> Callable[..., None]:
    """Offer an option for each field of ``ReadSettings``, and pass them to ``command`` as its ``settings``."""

    @functools.wraps(command)
    def with_settings(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in _TABLE_OPTIONS}
        given["missing"] = tuple(given["missing"] or ())
        command(**arguments, settings=ReadSettings(**given))

    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "settings"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in _TABLE_OPTIONS.items()
    ]
    vars(with_settings)["__signature__"] = inspect.Signature([*own, *added])
    return with_settings
