"""What the writers do first: restate a system with numbers alone, under names that the format can hold."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NoReturn

import torch
from torch import Tensor

from torchfuzzy.errors import FuzzyError
from torchfuzzy.formats.dialects import FLL_CUTOFF
from torchfuzzy.formats.draft import NO_CUTOFF, has_linear_terms
from torchfuzzy.formats.runs import OTHER_CODE, RunRewriter, code_term
from torchfuzzy.functional.families import family_named
from torchfuzzy.spec.names import number_text
from torchfuzzy.spec.rules import Clause, Condition, Rule
from torchfuzzy.spec.shapes import Linear
from torchfuzzy.spec.system import System
from torchfuzzy.spec.terms import Constant, Factor, Polygon, Term, Triangle
from torchfuzzy.spec.variable import Variable

ALWAYS = Clause("and", ())
_TIE_BREAK = 1e-9
_SEEN = 0.05  # the share of a term's height that some sample must reach


def number(value: float) -> str:
    """The shortest text that reads back as ``value``, with no sign on a zero."""
    return number_text(float(value) + 0.0)


class Namer:
    """Hands out names that differ in more than letter case from each other, and from those ``taken``."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.counts = dict.fromkeys(map(str.casefold, taken), 1)

    def claim(self, name: str) -> str:
        """``name``, numbered if it is taken."""
        found = name
        key = name.casefold()
        while found.casefold() in self.counts:
            self.counts[key] += 1
            found = f"{name}_{self.counts[key]}"
        self.counts[found.casefold()] = 1
        return found


def with_term(variable: Variable, name: str, term: Term) -> tuple[Variable, str]:
    """The variable with one more term, and the name that the term got."""
    name = Namer(variable.terms).claim(name)
    return replace(variable, terms={**variable.terms, name: term}), name


def membership(term: Term, x: Tensor) -> Tensor:
    """The membership of each value of a float64 vector."""
    if isinstance(term, Polygon):
        a, b, c, d = term.corners
        rise = torch.where(x >= b, 1.0, (x - a) / (b - a))
        fall = torch.where(x <= c, 1.0, (d - x) / (d - c))
        return torch.minimum(rise, fall).clamp(0, 1)
    numbers = x.new_tensor(term.parameters).reshape(-1, 1, 1)
    return family_named(type(term).__name__).membership(x.unsqueeze(0), numbers).flatten().clamp(0, 1)


def degrees(term: Term, places: Iterable[float]) -> list[float]:
    """The membership of each place."""
    return membership(term, torch.tensor(list(places), dtype=torch.float64, device="cpu")).tolist()


def check_samples(system: System, output: Variable, count: int, sampling: str, fix: str) -> None:
    """Refuse a concluded term that falls between the file's samples of an output, if the model has other ones."""
    if (output.resolution, output.sampling) == (count, sampling):
        return
    low, high = output.range
    step = output.span / (count - 1 if sampling == "ends" else count)
    first = low + step / 2 if sampling == "midpoints" else low
    used = {c.term for rule in system.rules for c in rule.conclusions if c.variable == output.name and not c.negated}
    for name, term in output.terms.items():
        peak = min(max(term.middle, low), high)
        before = min(max(math.floor((peak - first) / step), 0), count - 2)
        height, *samples = degrees(term, (peak, first + before * step, first + (before + 1) * step))
        if name in used and max(samples) < _SEEN * height:
            raise FuzzyError(
                f"{name!r} of {output.name!r} is so narrow that it falls between the file's {count:,} samples. {fix}"
            )


def lowered(system: System, notes: list[str], *, fill: bool, fallback: bool) -> System:
    """The system with no categories, runs or effects, and with each output's operators on the output itself.

    Terms under a weighted average or sum become constants. ``notes`` gains what a user of the file must know.
    """
    fills = [v for v in system.inputs if v.default is not None and v.terms]
    problems = []
    if fills and fill:
        problems.append(
            f"The format has no value that stands in for a missing input, as {fills[0].name!r} has. "
            "To export without it, give fill=False (--no-fill); the file then lists the values to fill in."
        )
    if system.fallback is not None and any(system.method(v).defuzzifier == "vote" for v in system.outputs):
        where = f"rows that no rule matches at {system.fallback:g}"
        notes.append(f"The fallback to the nearest rule is left out, so {where} may get another class.")
        if fallback:
            problems.append(
                f"The format cannot express the fallback to the nearest rule, which decides {where}. "
                "To export without it, give fallback=False (--no-fallback)."
            )
    for output in system.outputs:
        if output.cutoff > FLL_CUTOFF:
            problems.append(f"The format has no cutoff, as {output.name!r} has. Set it to 0 to export the model.")
        if any(isinstance(term, Factor) for term in output.terms.values()):
            problems.append(
                f"The format has no rules that multiply, as those of {output.name!r} do. "
                'Fit with loss="squared_error" (--loss squared_error) for rules that add.'
            )
    if problems:
        raise FuzzyError("\n".join(problems))
    notes += (f"Fill a missing {v.name!r} with {number(v.default or 0)} beforehand." for v in fills)
    notes += [NO_CUTOFF] * any(has_linear_terms(output) and not output.cutoff for output in system.outputs)
    rewriter = RunRewriter(system.inputs, [_numeric_input(variable, notes) for variable in system.inputs])
    rules = [part for rule in system.rules for part in rewriter.rules(rule)]
    inputs = rewriter.inputs()
    outputs: list[Variable] = []
    for output in system.outputs:
        output = replace(output, **system.method(output)._asdict())  # type: ignore[arg-type]
        if output.is_categorical:
            taken = [variable.name for variable in (*inputs, *system.outputs, *outputs)]
            scores, rules = _scores(output, rules, taken, notes)
            outputs += scores
        elif output.defuzzifier == "additive":
            outputs.append(_weighted_sum(output, system.rules))
        elif output.defuzzifier in ("center_average", "singleton_centroid", "weighted_sum"):
            terms = {name: t if isinstance(t, Linear) else Constant(t.middle) for name, t in output.terms.items()}
            outputs.append(replace(output, terms=terms))
        else:
            outputs.append(output)
    if any(conclusion.relation for rule in rules for conclusion in rule.conclusions):
        rules = [rule.map(lambda condition: replace(condition, relation="")) for rule in rules]
    return replace(system, inputs=inputs, outputs=tuple(outputs), rules=tuple(rules), fallback=None)


def _bounds(output: Variable, rules: Iterable[Rule]) -> tuple[float, float]:
    """What the start and the effects of an additive output cannot fall below, or rise above."""
    low = high = 0.0
    for rule in rules:
        effect = rule.weight * sum(output.terms[c.term].middle for c in rule.conclusions if c.variable == output.name)
        low += min(effect, 0) if rule.conditions else effect
        high += max(effect, 0) if rule.conditions else effect
    return low, high


def _weighted_sum(output: Variable, rules: Iterable[Rule]) -> Variable:
    """An additive output as a weighted sum of constants. A floor that it may reach is the low end of a locked range."""
    terms = {name: Constant(term.middle) for name, term in output.terms.items()}
    low, high = _bounds(output, rules)
    summed = replace(output, terms=terms, defuzzifier="weighted_sum", default=0, lock=False, floor=None)
    if output.floor is None or low >= output.floor:
        return summed
    return replace(summed, range=(output.floor, max(high, output.floor + output.span)), lock=True)


def _numeric_input(variable: Variable, notes: list[str]) -> Variable:
    if not variable.is_categorical:
        return replace(variable, default=None)
    codes = {name: term.middle for name, term in variable.terms.items()}
    listed = ", ".join(f"{number(code)} = {name!r}" for name, code in codes.items())
    notes.append(f"Give {variable.name!r} as a code: {listed}, {OTHER_CODE} = any other.")
    terms = {name: code_term(code) for name, code in codes.items()}
    return Variable(variable.name, (min(OTHER_CODE, *codes.values()), max(codes.values()) + 1), terms, clamp=False)


def _scores(
    output: Variable, rules: list[Rule], taken: list[str], notes: list[str]
) -> tuple[list[Variable], list[Rule]]:
    """One output for each class, largest for the predicted one, and the rules that conclude them.

    Summed votes are weighted sums. The strongest vote ``w`` is the centroid of a triangle at 0 that always
    fires and one at 1 that is scaled by ``w``, which is ``w / (1 + w)``.
    """
    namer = Namer(taken)
    names = {label: namer.claim(f"{output.name}_{label}") for label in output.terms}
    weights = [rule.weight for rule in rules for c in rule.conclusions if c.variable == output.name]
    is_max = output.aggregation == "max"
    scale = max([1.0, *weights]) if is_max else 1.0
    restated = []
    for rule in rules:
        own = [c for c in rule.conclusions if c.variable == output.name]
        if others := tuple(c for c in rule.conclusions if c.variable != output.name):
            restated.append(replace(rule, conclusions=others))
        if votes := tuple(Condition(names[c.term], "against" if c.negated else "for") for c in own):
            restated.append(Rule(rule.premise, votes, rule.weight / scale))
    terms: dict[str, Term]
    if is_max:
        terms = {"anchor": Triangle(-0.4, 0, 0.4), "for": Triangle(0.6, 1, 1.4)}
        score = Variable("score", (-0.5, 1.5), terms, resolution=101, sampling="ends", defuzzifier="centroid")
        score = replace(score, implication="product", aggregation="max")
        restated.append(Rule(ALWAYS, tuple(Condition(name, "anchor") for name in names.values())))
    else:
        terms = {"against": Constant(-1), "for": Constant(1)}
        reach = max(1.0, sum(weights))
        score = Variable("score", (-reach, reach), terms, default=0, defuzzifier="weighted_sum")
        score = replace(score, implication="product", aggregation="sum")
    if output.default is not None and output.defuzzifier == "vote":
        name = list(names.values())[int(output.default)]
        restated.append(Rule(ALWAYS, (Condition(name, "for"),), _TIE_BREAK))
    listed = ", ".join(f"{name!r} for {label!r}" for label, name in names.items())
    notes.append(f"The predicted {output.name!r} is the class with the largest output: {listed}.")
    if output.defuzzifier == "softmax":
        notes.append("The softmax of those outputs gives the probabilities.")
    return [replace(score, name=name) for name in names.values()], restated


def _new_names(names: Iterable[str], spell: Callable[[str], str]) -> dict[str, str]:
    """From each name to a distinct one that ``spell`` allows."""
    namer = Namer()
    spelled = {name: spell(name) for name in names}
    unchanged_first = sorted(spelled, key=lambda name: spelled[name] != name)
    return {name: namer.claim(spelled[name]) for name in unchanged_first}


def renamed(system: System, spell: Callable[[str], str], notes: list[str]) -> System:
    """The system under the names that ``spell`` gives. Names that it leaves alone have first choice."""
    variables = _new_names([variable.name for variable in system.inputs + system.outputs], spell)
    terms = {variable.name: _new_names(variable.terms, spell) for variable in system.inputs + system.outputs}
    notes += (f"{old!r} is called {new} here." for old, new in variables.items() if old != new)
    if all(old == new for names in (variables, *terms.values()) for old, new in names.items()):
        return system

    def variable(old: Variable) -> Variable:
        return replace(old, name=variables[old.name], terms={terms[old.name][n]: t for n, t in old.terms.items()})

    def condition(old: Condition) -> Condition:
        return Condition(variables[old.variable], terms[old.variable][old.term], old.negated, old.hedges)

    return replace(
        system,
        inputs=tuple(map(variable, system.inputs)),
        outputs=tuple(map(variable, system.outputs)),
        rules=tuple(rule.map(condition) for rule in system.rules),
    )


def separated(rule: Rule) -> list[Rule]:
    """The rule, or one for each conclusion if it names an output twice or has a hedge that would carry on."""
    conclusions = rule.conclusions
    if len({c.variable for c in conclusions}) == len(conclusions) and not any(c.hedges for c in conclusions[:-1]):
        return [rule]
    return [replace(rule, conclusions=(conclusion,)) for conclusion in conclusions]


class OperatorNames(dict[str, str]):
    """From our name of an operator to a format's. An operator that the format lacks is refused.

    Args:
        title: The format, as a message calls it.
        table: From the format's names to ours. Of two names for one operator, the first is taken.
        own: Further entries, from our name to the format's.
    """

    def __init__(self, title: str, table: Mapping[str, str], **own: str) -> None:
        super().__init__({ours: theirs for theirs, ours in reversed(list(table.items()))} | own)
        self.title = title

    def __missing__(self, operator: str) -> NoReturn:
        raise FuzzyError(
            f"{self.title} has no name for the operator {operator!r}. Save the model as .json, or use one of: "
            f"{', '.join(sorted(self))}."
        )
