"""The whole C file, put together from its parts."""

import math
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch

from torchfuzzy.deploy.c.header import Interface
from torchfuzzy.deploy.c.output_sets import needs_double, of_output_set
from torchfuzzy.deploy.c.rules import Slots, fire_grid, fire_rules, grid_of
from torchfuzzy.deploy.c.source import INDENT, Block, Entry, Row, Source
from torchfuzzy.deploy.c.terms import Truths
from torchfuzzy.deploy.c.text import Names, comment, function_name, wrapped
from torchfuzzy.deploy.expressions import Expression, Value, make, symbol
from torchfuzzy.deploy.firing import can_underflow, framed
from torchfuzzy.deploy.levels import Levels, levels_of
from torchfuzzy.deploy.results import Pair, Results, Sum
from torchfuzzy.errors import FuzzyError, check_choice
from torchfuzzy.inference.firing.dense import Scaling
from torchfuzzy.inference.parameters.axes import axis
from torchfuzzy.limits import MAX_EXPORTED_CONDITIONS, MAX_EXPORTED_TERMS
from torchfuzzy.spec import Linear, System, Variable

_MAKER = "written by torchfuzzy"
_JUMPING = ("drastic_product", "drastic_sum", "nilpotent_min", "nilpotent_max")


class Program(NamedTuple):
    """The text of ``header`` and ``source``, whose function takes and gives arrays of the C type ``real``.

    ``has_long_loops`` is true where an output set is sampled or searched.
    """

    real: str
    has_long_loops: bool
    header: str
    source: str


def _check_count(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise FuzzyError(
            f"The model has {count:,} {what}, and the limit in C is {limit:,}. Prune it, or save it as .onnx."
        )


def _working_dtype(system: System, outputs: Sequence[Levels], dtype: torch.dtype) -> torch.dtype:
    """``dtype``, or float64 where float32 would lose the result."""
    is_extreme = any(not 1e-30 < axis(variable)[1] < 1e30 for variable in system.inputs + system.outputs)
    if is_extreme and dtype == torch.float32:
        raise FuzzyError("A variable's range does not fit in a float. Change its unit, or pass dtype='float64'.")
    has_lines = any(isinstance(term, Linear) for output in system.outputs for term in output.terms.values())
    can_cancel = has_lines and any(axis(variable)[0] for variable in system.inputs)
    norms = {system.conjunction, system.s_norm, *(own.output.method.aggregation for own in outputs)}
    can_jump = not norms.isdisjoint(_JUMPING)
    can_cancel |= any(own.output.method.defuzzifier == "tsukamoto" for own in outputs)  # In 1 - w.
    return torch.float64 if can_cancel or can_jump or any(map(needs_double, outputs)) else dtype


def _in_a_loop(body: Block, variable: Variable, part: Sum) -> Pair:
    """The :type:`Adder` that keeps the rows in a table."""
    source = body.source
    if not part.rows:
        return 0.0, 0.0
    levels = body.array("w", part.levels)
    note = f"For {variable.name}, each row is {part.meaning}."
    table = source.table(source.names.new(variable.name, part.kind), note, part.rows, part.notes)
    terms = part.formula(symbol(f"{levels}[i]"), Row(f"{table}[i]", len(part.rows[0])))
    sums = {body.fresh(stem): term for stem, term in zip(("area", "moment"), terms, strict=True)}
    counted = {name: term for name, term in sums.items() if isinstance(term, Expression)}
    body.line(f"{source.real} {', '.join(f'{name} = 0' for name in counted)};")
    body.open(f"for (int i = 0; i < {len(part.rows)}; i++)")
    for name, text in zip(counted, body.texts(list(counted.values())), strict=True):
        body.line(f"{name} += {text};")
    body.close()
    area, moment = (symbol(name) if name in counted else 0.0 for name in sums)
    return area, moment


def _finished_levels(body: Block, own: Levels, levels: Sequence[Value]) -> list[Value]:
    source = body.source
    if own.logs and levels:
        shift = own.shift(levels, source.dtype)
        body.statement(f"const {source.real} shift = {{}};", shift)
        levels = [make("exp", level - symbol("shift")) for level in levels]
    finished = [own.finished(place, level, source) for place, level in enumerate(levels)]
    if all(isinstance(level, Expression) and level.operation == "symbol" for level in finished):
        return finished
    name = body.array("w", finished)
    return [symbol(Entry(name, place, str(place))) for place in range(len(finished))]


def _defuzzify(
    own: Levels, levels: Sequence[Value], x: Sequence[Value], truths: Truths, names: list[str], io: str
) -> str:
    """Define the function that writes one output's columns, at the places called ``names``. Returns its call."""
    source = truths.source
    body = Block(source)
    levels = _finished_levels(body, own, levels)
    columns = Results(own, levels, x, truths, partial(_in_a_loop, body)).columns() or [of_output_set(body, own, levels)]
    for name, text in zip(names, body.texts(columns), strict=True):
        body.line(f"outputs[{name}] = {text if io == source.real else f'({io})({text})'};")
    implication, aggregation, defuzzifier = own.output.method
    note = f"{own.variable.name}: {defuzzifier.replace('_', ' ')}"
    note += f", with {implication} implication and {aggregation} aggregation" * own.output.method.integrates
    parameters = [*(f"const {source.real} {name}[]" for name in ("x", "truth", "level")), f"{io} outputs[]"]
    return source.function(source.names.new("defuzzify", own.variable.name), f"{note}.", parameters, body.lines)


def _read_inputs(body: Block, interface: Interface, io: str) -> None:
    real = body.source.real
    inputs = list(zip(interface.system.inputs, interface.inputs, strict=True))
    body.line(f"{real} x[{interface.counts[0]}];")
    for variable, name in inputs:
        given = f"({real})" * (io != real) + f"inputs[{name}]"
        if variable.default is not None:
            body.line(f"x[{name}] = isnan(inputs[{name}]) ? {body.source.number(variable.default)} : {given};")
            given = f"x[{name}]"
        body.statement(f"x[{name}] = {{}};", framed(variable, symbol(given)))


def _mark_missing(body: Block, interface: Interface) -> None:
    """This comes last, and has no early return, so that a compiler can work on several rows at once."""
    inputs = zip(interface.system.inputs, interface.inputs, strict=True)
    if needed := [f"isnan(inputs[{name}])" for variable, name in inputs if variable.default is None]:
        body.lines.append("")
        body.open(f"for (int i = 0; i < {interface.counts[1]}; i++)")
        body.line("outputs[i] = is_missing ? NAN : outputs[i];")
        body.close()
        body.lines.insert(0, wrapped(f"const int is_missing = {' || '.join(needed)};", INDENT))


def generate(system: System, name: str, header_file: str, dtype: str = "float32") -> Program:
    """The C of ``system``, as the function ``name`` or the nearest that C allows. It includes ``header_file``."""
    check_choice("dtype", dtype, ("float32", "float64"))
    _check_count(sum(len(variable.terms) for variable in system.inputs), MAX_EXPORTED_TERMS, "input terms")
    io = "float" if dtype == "float32" else "double"
    function = function_name(name)
    outputs = levels_of(system)
    source = Source(_working_dtype(system, outputs, getattr(torch, dtype)), Names(function))
    interface = Interface(system, function, source.names)
    logs = any(own.form.scaling is not Scaling.DEPENDENT for own in outputs) and can_underflow(system, source.dtype)
    for own in outputs:
        own.group(logs=logs)
    slots = Slots(source, system, outputs)
    grid = None if logs or system.fallback or system.chained else grid_of(system, slots)
    in_grid = set(grid.rule_at.values() if grid else ())
    others = [index for index in range(len(system.rules)) if index not in in_grid]
    size = sum(system.rules[index].size for index in others)
    _check_count(size, MAX_EXPORTED_CONDITIONS, "conditions and conclusions")
    x = [symbol(f"x[{place}]") for place in interface.inputs]
    truths = Truths(system, source, x, [c for index in others for c in system.rules[index].conditions], logs=logs)
    calls = []
    if truths.names:
        parameters = [f"const {source.real} x[]", f"{source.real} truth[]"]
        calls.append(
            source.function(source.names.new("fuzzify"), "How true each condition is.", parameters, truths.body.lines)
        )
    calls += [fire_grid(source, system, x, slots, grid)] if grid else []
    calls += fire_rules(source, truths, slots, others)
    for own, levels, names in zip(outputs, slots.of_output, interface.outputs, strict=True):
        calls.append(_defuzzify(own, levels, x, truths, names, io))
    source.enumerate("Places in the array truth: how true each condition is.", truths.names)
    source.enumerate("Places in the array level: how strongly the rules draw each conclusion.", slots.names)

    body = Block(source)
    _read_inputs(body, interface, io)
    if not any("(x" in call for call in calls):
        body.line("(void)x;")
    body.lines.append("")
    if truths.names:
        body.line(f"{source.real} truth[{len(truths.names)}];")
    if slots.names:
        body.line(f"{source.real} level[{len(slots.names)}];")
        body.open(f"for (int i = 0; i < {len(slots.names)}; i++)")
        body.statement("level[i] = {};", -math.inf if logs else 0.0)
        body.close()
    for call in calls:
        body.line(f"{call};")
    _mark_missing(body, interface)
    entry = "\n".join([f"void {function}(const {io} inputs[], {io} outputs[])", "{", *body.lines, "}\n"])
    title = comment(f"A fuzzy system of {len(system.rules):,} rule{'s' * (len(system.rules) != 1)}, {_MAKER}.")
    code = f'{title}\n\n#include "{header_file}"\n\n#include <math.h>\n\n{source.text(entry)}'
    return Program(io, bool(source.templates - {"fill"}), f"{title}\n\n{interface.header(io)}", code)


def header_of(path: Path) -> Path:
    """Where the header of the source at ``path`` goes. Refuses a name that C cannot include, and another's file."""
    header = path.with_suffix(".h")
    if not re.fullmatch(r"[\w .,+=@()-]+", header.name):
        raise FuzzyError(f"C cannot include a header called {header.name!r}. Name the file with letters and digits.")
    if header.is_file():
        with header.open("rb") as file:
            is_ours = _MAKER.encode() in file.read(200)
        if not is_ours:
            raise FuzzyError(f"{header} exists, and torchfuzzy did not write it. Move it, or choose another name.")
    return header


def dumps(system: System, path: Path, name: str | None = None, dtype: str = "float32") -> dict[Path, str]:
    """The text of the source at ``path``, and of its header. By default the function is named after the file."""
    header = header_of(path)
    if name is not None and function_name(str(name)) != name:
        raise FuzzyError(f"A function in C cannot be called {name!r}. Try {function_name(str(name))!r}.")
    program = generate(system, name or path.stem, header.name, dtype)
    return {path: program.source, header: program.header}
