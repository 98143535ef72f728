"""Results with no closed form: from the faces under curves, from samples, or by a search along the output set."""

import math
from collections.abc import Sequence

import torch
from torch.nn.functional import pad

from torchfuzzy.deploy.c.faces import by_faces
from torchfuzzy.deploy.c.source import Block, Row
from torchfuzzy.deploy.c.terms import by_family, term_table
from torchfuzzy.deploy.expressions import Value, clamped, symbol
from torchfuzzy.deploy.formulas import frame, framed_range, numbers_of
from torchfuzzy.deploy.levels import Levels
from torchfuzzy.deploy.results import Pair, quotient
from torchfuzzy.deploy.tracing import traced
from torchfuzzy.errors import FuzzyError
from torchfuzzy.functional.alpha_cuts import alpha_cut
from torchfuzzy.functional.families import family_named
from torchfuzzy.functional.norms import NORMS
from torchfuzzy.inference.defuzzifiers.adaptive import Adaptive
from torchfuzzy.inference.defuzzifiers.faces import Faces
from torchfuzzy.inference.defuzzifiers.maxima import MAXIMA, AlphaCuts, has_alpha_cuts
from torchfuzzy.inference.defuzzifiers.quadrature import Quadrature, Samples
from torchfuzzy.inference.defuzzifiers.sampled import Sampled
from torchfuzzy.inference.parameters.axes import axis
from torchfuzzy.inference.parameters.bank import family
from torchfuzzy.limits import MAX_EXPORTED_SAMPLES
from torchfuzzy.spec import Polygon
from torchfuzzy.spec.operators import FIRST_MAXIMUM, INTEGRATING

_ORDER = 12
"""Nodes in each cell, for an output that the module integrates exactly."""

_BLOCK = 16
"""Samples that are worked on together, which a compiler can turn into vector instructions."""


def needs_double(own: Levels) -> bool:
    """Whether the result can jump when a level is rounded, or is found by a search."""
    method = own.output.method
    return method.integrates and (method.defuzzifier != "centroid" or isinstance(own.form, Adaptive))


def _samples(own: Levels) -> tuple[Samples, list[int]]:
    """The engine's samples of each concluded term or complement, and which of them each level has."""
    quadrature = own.form.quadrature if isinstance(own.form, Sampled) else Quadrature(own.output, _ORDER)
    samples = quadrature(own.values, skip_empty=True)
    curves = dict(zip((term for _, term in own.output.rules_of), samples.curves, strict=True))
    sets = list(dict.fromkeys((c.term, c.negated) for c in own.conclusions))
    rank = {entry: place for place, entry in enumerate(sets)}
    stacked = torch.stack([1 - curves[term] if negated else curves[term] for term, negated in sets])
    return samples._replace(curves=stacked), [rank[c.term, c.negated] for c in own.conclusions]


def _joined(body: Block, own: Levels, height: str, degree: Value, level: str) -> Value:
    """``height``, with one more implied term."""
    implication, aggregation, _ = own.output.method
    return body.source.joined(aggregation, [symbol(height), body.source.joined(implication, [degree, symbol(level)])])


def _by_samples(body: Block, own: Levels, levels: str) -> Pair:
    source = body.source
    stem = own.variable.name
    samples, sets = _samples(own)
    padding = (0, -len(samples.nodes) % _BLOCK)
    blocks: list[list[float]] = []
    spans = []
    for curve in pad(samples.curves, padding).unflatten(1, (-1, _BLOCK)):
        first, last = (curve.any(1).nonzero()[:, 0].tolist() or [0])[:1] + (
            curve.any(1).nonzero()[-1:, 0].tolist() or [0]
        )
        spans.append([first, last, len(blocks) - first])
        blocks += curve[first : last + 1].tolist()
    if len(blocks) * _BLOCK > MAX_EXPORTED_SAMPLES:
        raise FuzzyError(
            f"{stem!r} needs {len(blocks) * _BLOCK:,} samples of its terms, and the limit in C is "
            f"{MAX_EXPORTED_SAMPLES:,}. Give it a lower resolution."
        )
    curves = source.table(
        source.names.new(stem, "samples"), f"The terms of {stem}, at the nodes that they reach.", blocks
    )
    note = "For each level: the first and last block of nodes that its term reaches, and where block 0 would stand."
    notes = list(map(str, own.conclusions))
    spans_name = source.table(source.names.new(stem, "spans"), note, [spans[each] for each in sets], notes, "long")
    nodes, weights = (pad(row, padding).view(-1, _BLOCK).tolist() for row in (samples.nodes, samples.measure[0]))
    inner = Block(source)
    inner.indent *= 3
    inner.statement("heights[i] = {};", _joined(inner, own, "heights[i]", symbol("curve[i]"), "w"))
    name = source.names.new(stem, "from samples")
    source.template(
        "samples",
        name,
        heights=source.names.new(stem, "heights"),
        curves=curves,
        spans=spans_name,
        nodes=source.table(source.names.new(stem, "nodes"), f"Where {stem} is sampled, on its inner axis.", nodes),
        weights=source.table(source.names.new(stem, "weights"), "The length that each node stands for.", weights),
        join="\n".join(inner.lines),
        count=len(sets),
        blocks=len(nodes),
        size=_BLOCK,
        defuzzifier=own.output.method.defuzzifier,
        is_nearest=own.variable.sampling == "midpoints",
        tie=8 * torch.finfo(source.dtype).eps,
    )
    return _call(body, name, levels)


def _call(body: Block, function: str, levels: str) -> Pair:
    sums = body.fresh("sums")
    body.line(f"{body.source.real} {sums}[2];")
    body.line(f"{function}({levels}, {sums});")
    return symbol(f"{sums}[0]"), symbol(f"{sums}[1]")


def _cut(body: Block, own: Levels, place: int, level: Value) -> list[Value]:
    """The ends, within the range, of where a conclusion's term is at least ``level``."""
    term = own.variable.terms[own.conclusions[place].term]
    numbers = numbers_of(term, own.variable)
    found = traced(lambda p, w: list(alpha_cut(family(term), p, w)), body.source.dtype, numbers, level)
    return [clamped(end, *framed_range(own.variable)) for end in found]


def _of_maximum(body: Block, own: Levels) -> str:
    name = f"fz_{own.output.method.defuzzifier}"
    low, high = framed_range(own.variable)
    least = 1e-6 * (high - low)
    body.source.template("maximum", name, defuzzifier=own.output.method.defuzzifier)
    return f"{name}({{}}, stretches, {body.source.number(least)}, {{}})"


def _by_alpha_cuts(body: Block, own: Levels, levels: Sequence[Value]) -> Pair:
    """Under max aggregation, the set is highest on the alpha-cuts of the highest terms."""
    source = body.source
    implication = NORMS[own.output.method.implication]
    body.line(f"double stretches[{len(levels)}][3], sums[2];")
    for place, (conclusion, level) in enumerate(zip(own.conclusions, levels, strict=True)):
        term = own.variable.terms[conclusion.term]
        core = torch.tensor(_cut(body, own, place, 1.0), dtype=torch.float64).mean()
        peak = float(family_named(family(term)).membership(core, core.new_tensor(numbers_of(term, own.variable))))
        height = source.joined(own.output.method.implication, [1.0 if peak > 1 - 1e-3 else peak, level])
        plateau = traced(implication.plateau, source.dtype, level)
        body.note(f"Where {conclusion} is highest, and how high.")
        for column, text in enumerate(body.texts([*_cut(body, own, place, plateau), height])):
            body.line(f"stretches[{place}][{column}] = {text};")
    body.line(_of_maximum(body, own).format(len(levels), "sums") + ";")
    return symbol("sums[0]"), symbol("sums[1]")


def _height_function(body: Block, own: Levels) -> str:
    source = body.source
    inner = Block(source)
    inner.line("double height = 0;")
    rows: dict[str, Row] = {}
    for names in by_family(own.variable, list(dict.fromkeys(c.term for c in own.conclusions))):
        table, size = term_table(source, own.variable, names)
        rows |= {name: Row(f"{table}[{place}]", size) for place, name in enumerate(names)}
    degrees = {name: source.membership(own.variable.terms[name], symbol("y"), row) for name, row in rows.items()}
    for place, conclusion in enumerate(own.conclusions):
        degree = 1.0 - degrees[conclusion.term] if conclusion.negated else degrees[conclusion.term]
        inner.open(f"if (w[{place}] > 0)")
        inner.statement("height = {};", _joined(inner, own, "height", degree, f"w[{place}]"))
        inner.close()
    inner.line("return height;")
    name = source.names.new(own.variable.name, "height")
    source.function(name, "The output set at y.", ["const double w[]", "double y"], inner.lines, "double")
    return name


def _landmarks(own: Levels) -> list[float]:
    """The places where a term has a corner or changes fast, and a few more."""
    low, high = framed_range(own.variable)
    count = 200 if own.output.method.aggregation == "nilpotent_max" else 8  # It can jump to 1 on a short stretch.
    found = {low, high, *(low + (high - low) * (step + 0.4142) / count for step in range(count))}
    for name in {conclusion.term for conclusion in own.conclusions}:
        term = own.variable.terms[name]
        numbers = torch.tensor(numbers_of(term, own.variable), dtype=torch.float64)
        marks = numbers if isinstance(term, Polygon) else family_named(family(term)).landmarks(numbers)
        found.update(marks.flatten().clamp(low, high).tolist())
    return sorted(found)


def _by_search(body: Block, own: Levels, levels: str) -> Pair:
    """Cuts the range at the landmarks and where each level meets its term, and works on each cell until it is exact."""
    source = body.source
    implication = NORMS[own.output.method.implication]
    inner = Block(source)
    knees = 0
    for place, conclusion in enumerate(own.conclusions):
        breaks = traced(implication.breaks, source.dtype, symbol(f"w[{place}]"))
        if breaks and has_alpha_cuts(own.variable.terms[conclusion.term]):
            inner.open(f"if (w[{place}] > 0)")
            cuts = [
                end for level in breaks for end in _cut(body, own, place, 1 - level if conclusion.negated else level)
            ]
            for text in inner.texts(cuts):
                inner.line(f"fz_insert(cuts, count++, {text});")
            inner.close()
            knees += len(cuts)
    landmarks = _landmarks(own)
    note = f"Where the terms of {own.variable.name} have a corner or change fast."
    is_maximum = own.output.method.defuzzifier in MAXIMA
    nudge = 8 * math.ulp(max(map(abs, framed_range(own.variable))))
    if own.output.method.implication == "drastic_product" and not is_maximum:
        nudge += 1e-7 * (landmarks[-1] - landmarks[0])  # A smooth peak rounds to 1 over a stretch, but has no top.
    source.template("insert", "fz_insert")
    name = source.names.new(own.variable.name, "by search")
    source.template(
        "search",
        name,
        height=_height_function(body, own),
        cell=source.names.new(own.variable.name, "cell"),
        landmarks=source.table(source.names.new(own.variable.name, "landmarks"), note, landmarks),
        fixed=len(landmarks),
        most=len(landmarks) + knees,
        knees="\n".join(inner.lines),
        count=len(own.conclusions),
        floor=torch.finfo(source.dtype).eps ** 0.6 if implication.is_abrupt else 0.0,
        defuzzifier=own.output.method.defuzzifier,
        of_maximum=_of_maximum(body, own).format("found", "sums") if is_maximum else "",
        nudge=nudge,
    )
    return _call(body, name, levels)


def of_output_set(body: Block, own: Levels, levels: Sequence[Value]) -> Value:
    """The result for the finished ``levels``, after the statements that it needs."""
    variable = own.variable
    defuzzifier = own.output.method.defuzzifier
    if defuzzifier not in (*INTEGRATING, FIRST_MAXIMUM):
        raise FuzzyError(f"The defuzzifier {defuzzifier!r} of {variable.name!r} has no form in C.")
    units = axis(variable)
    if isinstance(own.form, Faces):
        pair = by_faces(body, own, levels, *_samples(own))
    elif variable.resolution or not needs_double(own):
        pair = _by_samples(body, own, body.array("w", levels))
    elif type(own.form) is AlphaCuts:
        pair = _by_alpha_cuts(body, own, levels)
        units = frame(variable)
    else:
        pair = _by_search(body, own, body.array("w", levels))
        units = frame(variable)
    return quotient(variable, pair, units, body.source.dtype)
